"""Reading and changing the stored region map. The store answers each with `CurrentMap`."""

from shard.machine import Message
from shard.region_map import RegionMap


class AskMap(Message):
    pass


class SetMap(Message):
    """Taken only if it is the next version and every region has settled into the current one."""

    regions: RegionMap


class SetGoal(Message):
    goal: bytes


class CurrentMap(Message):
    regions: RegionMap
    settled: bool = False
    goal: bytes = b""
    """What the coordinator is working towards. Opaque to the store."""
    generation: int = 0
    """It rises when the store has lost commits. The map and the goal may then be older ones."""
