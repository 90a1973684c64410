"""The classes that games derive from, which `worldshard` exports. `rules` loads a game."""
