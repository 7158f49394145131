"""What every source describes and every set takes: an episode, and its streams."""
