"""The files of a LeRobot dataset."""
