"""`worldshard dev`: every role of a world on one event loop, with no Ray."""
