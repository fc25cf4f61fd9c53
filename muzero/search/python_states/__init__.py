"""Search over ordinary Python states, which cannot be jitted."""
