# 2048 with Stochastic MuZero, sized for a laptop.
env: "2048"
algorithm: stochastic_muzero
env_steps: 2000000
num_envs: 64
discount: 0.995
network:
  torso: mlp
  width: 128
  bins: 61
  max_return: 10000
  codes: 16
search:
  rule: gumbel
  simulations: 4
  gumbel_scale: 1
  min_q_range: 0.01
  draws: 32
targets:
  unroll: 1
  n: 10
  td_lambda: 0.8
  bootstrap: search
replay:
  capacity: 100000
  ratio: 4
  symmetries: true
loss:
  entropy: 0.02
evaluation:
  episodes: 64
