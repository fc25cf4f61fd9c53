# Defaults for actions that are too many to list: Box, MultiDiscrete, or over 5,000 Discrete ones.
algorithm: gumbel_sampled_muzero
discount: 0.99
search:
  gumbel_scale: 1
  min_q_range: 0.03
targets:
  unroll: 3
  n: 5
replay:
  ratio: 16
  reanalyse: 0.5
loss:
  entropy: 0.05
