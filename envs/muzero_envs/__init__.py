"""Adapters that give every environment one batched interface. See `muzero_envs.base`."""
