"""The grid index: square cells, each with its entities and the watchers that look into it."""
