# MuZero with the paper's own settings, sized for CartPole. Choose another task with env=.
env: CartPole-v1
algorithm: paper_muzero     # muzero/algorithms/paper.py lists what this name sets.
env_steps: 60000
num_envs: 8
network:
  width: 64
  bins: 41                  # The middle of the paper's 601, which CartPole's returns stay within.
  max_return: 422.9
search:
  simulations: 16
  dirichlet_alpha: 5        # 10 / actions, as the paper's are for its board games.
targets:
  n: 50
replay:
  capacity: 20000
  batch_size: 64
optimizer:
  learning_rate: 0.2
evaluation:
  episodes: 8
