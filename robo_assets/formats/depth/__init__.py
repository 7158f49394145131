"""Depth maps: their units, their forms in files, and how they are resized and shown."""
