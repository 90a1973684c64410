"""Radius, rectangle and nearest-k queries, each answered from the entities of a box."""

import math
import reprlib

import numpy as np
from numpy.typing import ArrayLike

from shard.aoi.arguments import MAX_ID, TRAIT_LIMITS, one_count, one_length, one_position
from shard.aoi.containers.arrays import Floats, Ids
from shard.aoi.own_views import OwnViews

_ROUND_UP = 1 + 2.0**-48
_UNDERFLOW = 1e-150  # the square of any shorter distance may be 0
_WIDENINGS = 12  # times that `nearest` triples its box before it searches the whole layer


class Queries:
    def __init__(self, own_views: OwnViews) -> None:
        self._own_views = own_views
        self._spacing = 1.0  # between entities, as recent searches found it; affects only speed

    def within(self, position: ArrayLike, radius: float, layer: int) -> Ids:
        centre, radius = one_position(position)[0], one_length(radius, "radius")
        return np.sort(self._around(centre, radius, radius, _layer(layer))[0])

    def in_rectangle(self, low: ArrayLike, high: ArrayLike, layer: int) -> Ids:
        least, most = one_position(low)[0].tolist(), one_position(high)[0].tolist()
        if len(least) != len(most) or any(a > b for a, b in zip(least, most, strict=True)):
            raise ValueError(
                f"low {reprlib.repr(low)} and high {reprlib.repr(high)} must have the same axes, "
                "with low <= high on each"
            )
        ids, positions = self._own_views.in_box(least[0], least[1], most[0], most[1], _layer(layer))
        if len(least) == 3:
            ids = ids[(least[2] <= positions[:, 2]) & (positions[:, 2] <= most[2])]
        return np.sort(ids)

    def nearest(self, position: ArrayLike, count: int, radius: float | None, layer: int) -> Ids:
        centre, layer = one_position(position)[0], _layer(layer)
        count = one_count(count, 0, MAX_ID, "count")
        limit = math.inf if radius is None else one_length(radius, "radius")
        if count == 0:
            return np.empty(0, np.int64)
        half, widenings = self._spacing * math.sqrt(count), 0
        while True:
            ids, squares = self._around(centre, min(half, limit), limit, layer)
            if len(ids) >= count:
                last = np.partition(squares, count - 1)[count - 1]
                needed = math.sqrt(last) * _ROUND_UP + _UNDERFLOW
                if needed <= half or half >= limit:
                    self._adjust_spacing(math.sqrt(last / count))
                    ids, squares = ids[squares <= last], squares[squares <= last]
                    break
                half = needed
            elif half >= limit:
                break
            else:
                widenings += 1
                half = 3 * half if widenings <= _WIDENINGS else limit
        return ids[np.lexsort((ids, squares))[:count]]

    def _around(self, centre: Floats, half: float, radius: float, layer: int) -> tuple[Ids, Floats]:
        """Ids and squared distances of those within `radius`, searching `half` along each axis."""
        x, y = centre[:2].tolist()
        half *= _ROUND_UP
        ids, positions = self._own_views.in_box(x - half, y - half, x + half, y + half, layer)
        offsets = np.abs(positions.T[: len(centre)] - centre[:, np.newaxis], order="C")
        squares = (offsets * offsets).sum(axis=0)
        inside = (squares <= radius * radius) & (offsets.max(axis=0) <= radius)
        return ids[inside], squares[inside]

    def _adjust_spacing(self, spacing: float) -> None:
        """Adjust the spacing by a small step, so that one odd search does not slow the next."""
        if spacing:
            self._spacing = min(max(1.5 * spacing, self._spacing / 2), self._spacing * 2)


def _layer(layer: int) -> int:
    return one_count(layer, 0, TRAIT_LIMITS["layer"], "layer")
