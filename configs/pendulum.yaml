# Gymnasium's Pendulum-v1, whose torque is continuous, in a minute on a laptop.
env: Pendulum-v1
algorithm: gumbel_sampled_muzero
env_steps: 20000
num_envs: 8
discount: 0.97
network:
  width: 64
  bins: 161
search:
  samples: 6
  simulations: 12
replay:
  batch_size: 64
  ratio: 24
  reanalyse: 0.75
optimizer:
  learning_rate: 3e-3
evaluation:
  count: 2
