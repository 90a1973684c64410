"""Interest management in a region: keeps a `Space` in step with its entities' views and traps."""
