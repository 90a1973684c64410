"""Built-in games, which a world file names by their module."""
