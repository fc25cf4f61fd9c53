"""Run folders: settings, checkpoints and logs, and the agents that are loaded from them."""
