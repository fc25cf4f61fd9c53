"""The representation, dynamics and prediction networks, in Flax Linen."""
