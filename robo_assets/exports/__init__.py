"""What all exports share, and one package for each format in which a set is written."""
