"""A set as a LeRobot dataset of its own: v3.0, or v2.1 with GR00T's and openpi's files."""
