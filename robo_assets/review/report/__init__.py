"""Opening an episode and picturing it, for the player and for the summaries."""
