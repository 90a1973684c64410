"""Finds which of many rectangles and polygons holds a point.

Cuts along both axes, at quantiles of the areas' edges, divide the plane into tiles.

Invariant: `listed[starts[tile]:starts[tile + 1]]` names, in ascending order, every area whose
bounding box touches that tile. An area with no corners is its bounding box.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shard.aoi.containers.arrays import Floats, Ids, Records
from shard.compiled import in_place, inlined

Point = tuple[float, float]

AREA = np.dtype(
    [(side, "f8") for side in ("x0", "y0", "x1", "y1")]
    + [(number, "i8") for number in ("layer", "first", "last")]
)
EVERY_LAYER = -1
_MAX_CUTS = 48  # on each axis


class Areas(NamedTuple):
    areas: Records
    corners: Floats  # those of an area are the rows from its `first` to before its `last`
    x_cuts: Floats
    y_cuts: Floats
    starts: Ids
    listed: NDArray[np.int32]


def lay_out(outlines: Sequence[Sequence[Point]], layers: Sequence[int]) -> Areas:
    """An outline of two points is a rectangle, and a longer one a polygon."""
    areas = np.empty(len(outlines), AREA)
    corners: list[Point] = []
    for number, (outline, layer) in enumerate(zip(outlines, layers, strict=True)):
        first = len(corners)
        if len(outline) > 2:
            corners += outline
        areas[number] = (*np.min(outline, 0), *np.max(outline, 0), layer, first, len(corners))
    x_cuts, y_cuts = _cuts(areas["x0"], areas["x1"]), _cuts(areas["y0"], areas["y1"])
    columns = np.arange(len(x_cuts) + 1)[:, np.newaxis]
    rows = np.arange(len(y_cuts) + 1)[:, np.newaxis]
    left, right = (np.searchsorted(x_cuts, areas[side], "right") for side in ("x0", "x1"))
    low, high = (np.searchsorted(y_cuts, areas[side], "right") for side in ("y0", "y1"))
    touches = ((left <= columns) & (columns <= right))[:, np.newaxis] & (
        (low <= rows) & (rows <= high)
    )
    starts = np.concatenate([[0], touches.sum(2).cumsum()])
    listed = (np.flatnonzero(touches) % max(len(areas), 1)).astype(np.int32)
    return Areas(areas, np.array(corners, float).reshape(-1, 2), x_cuts, y_cuts, starts, listed)


def _cuts(lows: Floats, highs: Floats) -> Floats:
    edges = np.unique(np.concatenate([lows, highs]))
    return edges[:: math.ceil(len(edges) / _MAX_CUTS) or 1].copy()


@inlined
def _cuts_passed(cuts: Floats, value: float) -> int:
    count = 0
    for i in range(len(cuts)):
        count += cuts[i] <= value
    return count


@inlined
def _in_polygon(corners: Floats, first: int, last: int, x: float, y: float) -> bool:
    """Whether a point is on an edge, or has an odd number of edges to its right."""
    inside = False
    ax, ay = corners[last - 1, 0], corners[last - 1, 1]
    for i in range(first, last):
        bx, by = corners[i, 0], corners[i, 1]
        if (ay <= y or by <= y) and (ay >= y or by >= y):
            turn = (ax - x) * (by - y) - (bx - x) * (ay - y)  # the same from either end, negated
            if turn == 0 and (ax <= x or bx <= x) and (ax >= x or bx >= x):
                return True
            inside ^= (ay > y) != (by > y) and (turn > 0) == (by > ay)
        ax, ay = bx, by
    return inside


@in_place
def locate(plan: Areas, positions: Floats, layers: Ids, numbers: NDArray[np.int32]) -> None:
    """Number each position by the first area that holds it, counting from 1, or else 0."""
    for i in range(len(positions)):
        x, y = positions[i, 0], positions[i, 1]
        tile = _cuts_passed(plan.x_cuts, x) * (len(plan.y_cuts) + 1) + _cuts_passed(plan.y_cuts, y)
        numbers[i] = 0
        for at in range(plan.starts[tile], plan.starts[tile + 1]):
            area = plan.areas[plan.listed[at]]
            if not (area.x0 <= x <= area.x1 and area.y0 <= y <= area.y1):
                continue
            if area.layer != EVERY_LAYER and area.layer != layers[i]:
                continue
            if area.first == area.last or _in_polygon(plan.corners, area.first, area.last, x, y):
                numbers[i] = plan.listed[at] + 1
                break
