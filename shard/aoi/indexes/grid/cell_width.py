"""Chooses how wide the finest cells of the `grid` index are. The choice affects only speed.

They are as wide as the usual reach, unless that leaves them nearly empty, so that upkeep outweighs
the tests, or packs many short-sighted watchers into crowded ones.
"""

import math

import numpy as np

from shard.aoi.containers.memory import Floats, Ids, Records, Slots
from shard.aoi.visibility.geometry import LIMIT

_FINEST = 1e-100
_SPARSE, _ROOMY = 4, 10  # entities sharing a cell: widen from under the first towards the second
_MOST_WASTED = 256  # tests for each entity that finer cells would spare
_MOST_STEPS = 6
_LAST_CELL = 2**30
_MIXERS = 0x2545_F491_4F6C_DD1D, 0x1B87_3593_CC9E_2D51


def cell_width(rows: Records, slots: Slots) -> float:
    """The width that suits these entities, which are all that are present."""
    x, y, layers, reaches = (rows[name][slots] for name in ("x", "y", "layer", "reach"))
    usual = reaches[(reaches > 0) & (reaches <= LIMIT)]
    width = max(float(np.median(usual)), _FINEST) if len(usual) else 1.0
    if not len(slots):
        return width
    company = _company(x, y, layers, width)
    for _ in range(_MOST_STEPS):
        if company.mean() >= _SPARSE:
            break
        width *= math.sqrt(_ROOMY / company.mean())
        company = _company(x, y, layers, width)
    for _ in range(_MOST_STEPS):
        short = (reaches >= 0) & (reaches <= width / 4)
        wasted = company[short].sum()
        if wasted <= _MOST_WASTED * len(slots):
            break
        finer = max(width * math.sqrt(_ROOMY / company[short].mean()), _FINEST)
        company = _company(x, y, layers, finer)
        if company[short].sum() > wasted / 2:  # they stand on one spot
            break
        width = finer
    return width


def _company(x: Floats, y: Floats, layers: Ids, width: float) -> Ids:
    """For each entity, how many are in its cell."""
    column, row = (
        np.floor(values / width).clip(-_LAST_CELL, _LAST_CELL).astype(np.int64) for values in (x, y)
    )
    keys = column + row * _MIXERS[0] + layers.astype(np.int64) * _MIXERS[1]
    _, cells, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[cells]
