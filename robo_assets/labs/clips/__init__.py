"""Caches of short clips, from folders of PNG frames."""
