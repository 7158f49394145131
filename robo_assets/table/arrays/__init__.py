"""What RLDS and Zarr share: an episode is some named arrays, each with a row for every step."""
