"""One package for each format that a trainer reads."""
