"""Runs a world: its processes on Ray, the links between them, its store and its command line.

The layers contract in pyproject.toml lists the sub-packages from the highest to the lowest.
"""
