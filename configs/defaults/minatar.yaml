# The one set of hyper-parameters for the five MinAtar games.
env_steps: 1000000
num_envs: 32
discount: 0.99
network:
  torso: mlp
  view_radius: 6            # The grid is seen from the player's cell, so a lesson holds everywhere.
  width: 128
  bins: 101                 # Freeway's values differ by less than a coarser bin.
  max_return: 50
search:
  gumbel_scale: 1
  simulations: 8
  min_q_range: 0.2
targets:
  unroll: 2
  n: 5
  td_lambda: 0.6
  bootstrap: search         # Saves the target network's pass over the frames.
replay:
  capacity: 100000
  batch_size: 128
  ratio: 4
  reanalyse: 0.5
  priority_exponent: 0.5
loss:
  turn: 2                   # The model learns directly which moves end the game.
  consistency: 0
  entropy: 0.08
evaluation:
  episodes: 64
