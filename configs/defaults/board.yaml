# Defaults for pgx's two-player games, whose returns are -1, 0 or 1.
discount: 1.0
opening_moves: 4
network:
  bins: 21
  max_return: 1.0
search:
  min_q_range: 1.0          # The scale is known, so no small gap in Q needs stretching.
replay:
  ratio: 4
loss:
  consistency: 0
evaluation:
  episodes: 128
