"""Frame shards from PNG strips. Strips hold no episodes, so this package reads them too."""
