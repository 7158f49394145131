"""Caches of short clips."""
