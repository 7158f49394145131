"""Probing and decoding video."""
