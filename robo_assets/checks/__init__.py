"""The quality checks, their registry, and the one runner that applies them to every source."""
