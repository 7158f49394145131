"""Episodes that are folders of numbered PNG frames."""
