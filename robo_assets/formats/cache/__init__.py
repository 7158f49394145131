"""The files of a frame cache."""
