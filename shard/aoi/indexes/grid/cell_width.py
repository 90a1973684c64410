"""Chooses how wide the finest cells of the `grid` index are. The choice affects only speed.

Cells are as wide as the usual reach, with two exceptions. They are widened if nearly empty, since
upkeep would outweigh the tests, and narrowed if crowded with watchers of a much shorter reach.
"""

import math

import numpy as np

from shard.aoi.containers.arrays import Floats, Ids, Records, Slots
from shard.aoi.visibility.geometry import LAST_CELL, LIMIT, MIN_CELL_WIDTH

_SPARSE, _IDEAL = 4, 10  # entities sharing a cell: widen from under the first towards the second
_MAX_WASTED = 256  # tests for each entity that finer cells would spare
_MAX_STEPS = 6
_MIXERS = 0x2545_F491_4F6C_DD1D, 0x1B87_3593_CC9E_2D51


def cell_width(rows: Records, slots: Slots) -> float:
    """The width that suits these entities, which are all that are present."""
    x, y, layers, reaches = (rows[name][slots] for name in ("x", "y", "layer", "reach"))
    usual = reaches[(reaches > 0) & (reaches <= LIMIT)]
    width = max(float(np.median(usual)), MIN_CELL_WIDTH) if len(usual) else 1.0
    if not len(slots):
        return width
    occupancy = _occupancy(x, y, layers, width)
    for _ in range(_MAX_STEPS):
        if occupancy.mean() >= _SPARSE:
            break
        width *= math.sqrt(_IDEAL / occupancy.mean())
        occupancy = _occupancy(x, y, layers, width)
    for _ in range(_MAX_STEPS):
        short = (reaches >= 0) & (reaches <= width / 4)
        wasted = occupancy[short].sum()
        if wasted <= _MAX_WASTED * len(slots):
            break
        finer = max(width * math.sqrt(_IDEAL / occupancy[short].mean()), MIN_CELL_WIDTH)
        occupancy = _occupancy(x, y, layers, finer)
        if occupancy[short].sum() > wasted / 2:  # they stand on one spot
            break
        width = finer
    return width


def _occupancy(x: Floats, y: Floats, layers: Ids, width: float) -> Ids:
    """For each entity, how many are in its cell."""
    column, row = (
        np.floor(values / width).clip(-LAST_CELL, LAST_CELL).astype(np.int64) for values in (x, y)
    )
    keys = column + row * _MIXERS[0] + layers.astype(np.int64) * _MIXERS[1]
    _, cells, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[cells]
