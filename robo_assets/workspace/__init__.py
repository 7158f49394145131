"""One home in Dagster: our definitions with the user's own, and the runs that commands launch."""
