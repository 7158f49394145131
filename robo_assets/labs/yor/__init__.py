"""YOR recordings, which have a robot's log and three videos each, and their patch datasets."""
