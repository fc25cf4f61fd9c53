"""What the search plans in."""
