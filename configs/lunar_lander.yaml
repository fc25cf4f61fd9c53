# Gymnasium's LunarLander-v3, in minutes on a laptop.
env: LunarLander-v3
env_steps: 200000
num_envs: 16
discount: 0.99              # Any more, and a landed craft gains too little by stopping its engines.
network:
  bins: 161
search:
  gumbel_scale: 1           # A landing counts only once the engines stay off, which noise prevents.
  simulations: 12
  min_q_range: 0.03
targets:
  unroll: 3
  n: 10
  td_lambda: 0.8
  bootstrap: search
replay:
  capacity: 100000
  ratio: 20
  reanalyse: 0.75
optimizer:
  final_rate_fraction: 0.01
loss:
  entropy: 0.02
evaluation:
  count: 4
  episodes: 32
