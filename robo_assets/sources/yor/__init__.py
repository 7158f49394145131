"""YOR recordings: a robot's log and three videos for each episode."""
