"""From stored experience to gradient steps."""
