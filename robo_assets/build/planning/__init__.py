"""Which partitions there are, which of them are stale, and why."""
