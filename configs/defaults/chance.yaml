# Defaults for 2048 and backgammon.
loss:
  turn: 1                   # The model learns which moves end the game.
