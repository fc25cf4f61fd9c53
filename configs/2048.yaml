# 2048 with Stochastic MuZero, in half an hour on a laptop.
env: "2048"
algorithm: gumbel_stochastic_muzero
env_steps: 6000000
num_envs: 64
reward_clip: 8              # Or the rare large merges drown what each move changes.
discount: 0.99
network:
  torso: mlp
  width: 128
  bins: 61
  max_return: 600
  codes: 16
search:
  simulations: 8
  gumbel_scale: 0.3
  min_q_range: 0.01
  draws: 32
targets:
  unroll: 1
  n: 5
  td_lambda: 0.5
  bootstrap: search
replay:
  capacity: 100000
  ratio: 4
  symmetries: false         # A small network does better with one corner than with all four.
loss:
  consistency: 0
  entropy: 0.02
evaluation:
  episodes: 64
