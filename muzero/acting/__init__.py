"""What an `Agent` is made of: reading observations, the compiled search, and the anytime search."""
