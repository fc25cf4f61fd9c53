# MuZero with the paper's own settings, sized for CartPole. Choose another task with env=.
env: CartPole-v1
algorithm: paper_muzero     # muzero/algorithms/paper.py lists what this name sets.
env_steps: 100000
num_envs: 8
network:
  width: 64
search:
  simulations: 50
replay:
  capacity: 20000
  batch_size: 64
  ratio: 8
evaluation:
  episodes: 8
