# Defaults for pgx's one-player games, whose steps are cheap beside an update.
num_envs: 64
replay:
  ratio: 3
evaluation:
  episodes: 64
