"""The index and statistics of a training set that is read in place."""
