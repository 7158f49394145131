"""One package for each kind of recording: it finds, checks and describes episodes."""
