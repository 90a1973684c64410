"""Movement in a region: planned walks, searches for paths, following, and roaming."""
