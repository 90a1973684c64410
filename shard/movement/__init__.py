"""Movement in a region: planned walks, searches for paths, and following."""
