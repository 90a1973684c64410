"""The simulation as a game's tests use it."""
