"""Training sets: which episodes are in one, and their statistics."""
