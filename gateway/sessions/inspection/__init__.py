"""What inspectors ask for beside surveys: an area, an entity to follow, a player by name."""
