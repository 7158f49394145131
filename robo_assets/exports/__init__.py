"""One package for each format in which a set is written for a trainer."""
