"""The world file: its keys (schema.py), how it is read, and the game and files that it names."""

from cluster.config.world import WorldConfig, find_world, parse_world

__all__ = ["WorldConfig", "find_world", "parse_world"]
