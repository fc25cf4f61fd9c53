# Backgammon by self-play with Stochastic MuZero, sized for one GPU.
env: backgammon
algorithm: gumbel_stochastic_muzero
env_steps: 200000000
num_envs: 2048
opening_moves: 0            # The dice vary the games.
discount: 1.0
network:
  width: 256
  blocks: 4
  bins: 41
  max_return: 3             # A backgammon counts three times.
search:
  simulations: 64
  draws: 32
targets:
  n: 20
  td_lambda: 0.9
  bootstrap: search
replay:
  capacity: 2000000
  batch_size: 1024
  ratio: 2
optimizer:
  learning_rate: 1e-3
loss:
  consistency: 1            # It makes the codes stand for the dice.
evaluation:
  count: 10
