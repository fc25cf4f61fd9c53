"""Scores for an agent. Evaluation never explores."""
