# Connect Four by self-play, sized for a laptop.
env: connect_four
env_steps: 4000000
num_envs: 128
opening_moves: 16           # So that self-play meets the positions that weaker opponents bring.
network:
  channels: 16              # Convolutions learn threats from far fewer games than an MLP does,
  kernel: 4                 # and the first one sees a whole line of four.
  width: 128
  head_blocks: 1
search:
  simulations: 16
targets:
  unroll: 3
  td_lambda: 0.7            # Mixes the search's values into the outcome, which exploring blurs.
  bootstrap: search
replay:
  capacity: 300000
  batch_size: 256
  ratio: 2
optimizer:
  learning_rate: 3e-3
  final_rate_fraction: 0.02
loss:
  observation: 5            # The model learns where a disc lands long before it sees a win.
