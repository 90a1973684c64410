"""Authenticated, lossy links between the processes of a world, and the driver that uses them."""
