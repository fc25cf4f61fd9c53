"""Variants of a selection rule. Each wraps a rule, or another variant."""
