"""The one training loop, its two collection drivers, and the run folder."""
