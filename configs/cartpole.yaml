# Gymnasium's CartPole-v1, solved in seconds on a laptop.
env: CartPole-v1
env_steps: 16000
num_envs: 8                 # Few environments, so that new episodes reach the learner soon.
network:
  width: 64
  bins: 51
search:
  simulations: 8
  min_q_range: 0.03         # One push changes the value very little.
  gumbel_scale: 4           # With less noise, a few seeds settle for drifting off the track.
  temperature: 1.3          # These two do the same for algorithm=muzero.
  dirichlet_fraction: 0.5
targets:
  unroll: 3
  n: 15
  update_rate: 0.2
replay:
  batch_size: 64
  ratio: 4
optimizer:
  learning_rate: 5e-3
  final_rate_fraction: 0.01 # Or a late update sometimes undoes a solved policy.
loss:
  consistency: 5
  entropy: 0.8
evaluation:
  count: 2
  episodes: 8
