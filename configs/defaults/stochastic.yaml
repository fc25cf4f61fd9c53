# Defaults for algorithm=stochastic_muzero.
loss:
  turn: 1                   # Or rewards imagined past an ending add up in a deep search.
