"""Frames: the message that each client gets for each tick."""
