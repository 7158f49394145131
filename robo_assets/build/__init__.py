"""What is stale, and carrying plans out, locally or on Dask."""
