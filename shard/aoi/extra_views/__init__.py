"""Cameras, groups and fog of war, which add to what an entity's own view sees."""
