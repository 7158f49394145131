"""Measurements of cameras, clocks and actions."""
