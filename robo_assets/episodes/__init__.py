"""What stands between sources and outputs: the episode record, its reader and its checks."""
