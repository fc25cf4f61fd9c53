# MuJoCo's HalfCheetah-v5, with six continuous torques, in minutes on a laptop.
env: HalfCheetah-v5
algorithm: gumbel_sampled_muzero
env_steps: 160000
num_envs: 16
discount: 0.97
search:
  samples: 16
  simulations: 16
  min_q_range: 0.01
targets:
  unroll: 2
  n: 3
replay:
  ratio: 24
loss:
  consistency: 5
  entropy: 0.05
evaluation:
  count: 4
  episodes: 16
