"""Parts that any algorithm with a learned model can take. Each adds its networks and losses."""
