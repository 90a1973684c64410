"""The optional limits on what one client is sent."""

from typing import NamedTuple

MIN_BUDGET = 1280
"""Bytes a second. Empty frames take half of it, at the usual tick rate."""


class Bandwidth(NamedTuple):
    """Each is off at 0, and is also the name of a player's property that overrides it."""

    full_rate_radius: float = 0.0
    """An entity at up to n times this distance is updated on at most every nth tick."""
    max_visible: int = 0
    bytes_per_second: int = 0
