"""One run of a world, from `up` to `down`: its lock, its configuration and its code bundle."""
