"""Area of interest: who sees whom, and what changed since the last update."""

from shard.aoi.pairs.events import Changes, PileUpError
from shard.aoi.rooms.floor_plan import Door, Room
from shard.aoi.rooms.rooms import Rooms
from shard.aoi.space import Space
from shard.aoi.warm import warm_up

__all__ = ["Changes", "Door", "PileUpError", "Room", "Rooms", "Space", "warm_up"]
