"""`muzero explore`: a local page that shows the engine's search, one step at a time."""
