"""Compiles the kernels ahead of their first use."""

import numpy as np

from shard.aoi.ranges import Ranges
from shard.aoi.rooms.floor_plan import Room
from shard.aoi.rooms.rooms import Rooms
from shard.aoi.space import Space
from shard.aoi_options import INDEXES


def warm_up() -> None:
    """Compile every kernel of `Space`, or load it from the cache, so that no later call has to."""
    _warm_ranges()
    space = Space(rooms=Rooms([Room("hall", (0, 0, 1, 1))]), fog=True)
    space.add_many([0, 1], [(0, 0), (1, 1)], radius=2, team=1)
    space.set_camera(0, (0, 0), 2)
    space.update()
    space.remove(1)
    space.update()


def _warm_ranges() -> None:
    ids = np.arange(256)
    positions = np.column_stack([ids * 1e-6, ids])
    for index in INDEXES:
        ranges = Ranges(index)
        ranges.add_many(ids, positions, radius=2)
        ranges.update()  # sorts
        ranges.move(0, (0, 0.5))
        ranges.set_view(1, radius=3)
        ranges.remove_many([2])
        ranges.add_many([2], positions[2:3])
        ranges.assume_visible(0, [1])
        ranges.update()  # shifts and inserts
        ranges.move_many(ids, positions * (-1, 1.25))
        ranges.update()  # sweeps, and finds the X list reversed
        ranges.move_many(ids, positions * (-1, 1.25) + 0.1)
        ranges.update()  # sweeps the cells of the grid
        ranges.visible_pairs([0])
        ranges.in_box(0, 0, 1, 1, 0)  # files the walkers
