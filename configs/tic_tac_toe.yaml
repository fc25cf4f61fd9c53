# Tic-tac-toe by self-play, to nearly perfect moves.
env: tic_tac_toe
env_steps: 384000
num_envs: 128
opening_moves: 7            # From the empty board alone, self-play never sees most positions.
network:
  torso: mlp                # Nine cells need no convolutions.
  width: 128
search:
  simulations: 16
  gumbel_scale: 2           # Plays enough bad moves to learn how they are punished.
targets:
  unroll: 3
  n: 9                      # To the end of the game.
replay:
  batch_size: 256
  ratio: 4
optimizer:
  learning_rate: 3e-3
  final_rate_fraction: 0.02
