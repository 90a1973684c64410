"""What a process does as the coordinator, a region, a gateway or the store. Nothing here uses Ray.

Each role runs a state machine, with its links and its metrics, on one event loop.
"""
