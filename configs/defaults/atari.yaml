# Defaults for ALE games, sized for a laptop.
env_steps: 400000
num_envs: 16
steps_per_iteration: 1      # So that every step overlaps learning.
history: 4
reward_clip: 1
discount: 0.99
network:
  torso: conv_mlp
  patch: 4                  # Each 4 x 4 block of pixels becomes one cell, as in a MinAtar grid.
  kernel: 1
  remove_background: true   # Or the ball is lost beside the walls and bricks.
  channels: 16
  width: 128
  bins: 101
  max_return: 50
search:
  gumbel_scale: 1
  simulations: 8
  min_q_range: 0.2
targets:
  unroll: 2
  n: 5
  td_lambda: 0.6
  bootstrap: search
replay:
  capacity: 100000
  batch_size: 64
  ratio: 4
  warmup_steps: 2000
  reanalyse: 0.5
  priority_exponent: 0.5
optimizer:
  learning_rate: 1e-3
loss:
  turn: 1
  consistency: 0
  entropy: 0.05
evaluation:
  count: 4
  episodes: 16
atari:
  screen_size: 64
  life_loss_terminal: true
