"""Straight lines over a grid of blocked cells. Inside the kernels, lengths are in cells."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shard.arrays import Flags, Ints
from shard.compiled import inlined, kernel

SKIN = 1e-3
"""A walk stops this far short of a wall. A point this far inside one counts as outside it, since
rounding can put a walker there."""


class Ground(NamedTuple):
    blocked: Flags
    cell: float
    x: float
    y: float
    cost: NDArray[np.float32]
    """A search's notes for each cell, which it puts back to 0."""
    came_by: NDArray[np.uint8]
    work: Ints
    """One number, to which each search adds a count of its work, in about microseconds."""

    @classmethod
    def of(cls, blocked: Flags, cell: float, x: float, y: float) -> "Ground":
        notes = np.zeros(blocked.size, np.float32), np.zeros(blocked.size, np.uint8)
        return cls(blocked, cell, x, y, *notes, np.zeros(1, np.int64))


@inlined
def is_blocked(blocked: Flags, column: int, row: int) -> bool:
    inside = 0 <= row < blocked.shape[0] and 0 <= column < blocked.shape[1]
    return not inside or bool(blocked[row, column])


@kernel
def foothold(ground: Ground, x: float, y: float) -> tuple[float, float, bool]:
    """The point in cells, moved out of a wall that it only touches, and whether it is free."""
    u, v = (x - ground.x) / ground.cell, (y - ground.y) / ground.cell
    rows, columns = ground.blocked.shape
    if -1 < u < columns + 1 and -1 < v < rows + 1:
        for du in (0.0, -SKIN, SKIN):
            for dv in (0.0, -SKIN, SKIN):
                if not is_blocked(ground.blocked, math.floor(u + du), math.floor(v + dv)):
                    return u + du, v + dv, True
    return u, v, False


@inlined
def _first_crossing(start: float, cell: int, delta: float) -> float:
    return math.inf if delta == 0 else (cell + (delta > 0) - start) / delta


@kernel
def free_share(blocked: Flags, u: float, v: float, to_u: float, to_v: float) -> float:
    """How much of the line from a free point comes before a blocked cell; infinity for all."""
    du, dv = to_u - u, to_v - v
    column, row = math.floor(u), math.floor(v)
    across, along = 1 if du > 0 else -1, 1 if dv > 0 else -1
    while True:
        at_u, at_v = _first_crossing(u, column, du), _first_crossing(v, row, dv)
        share = min(at_u, at_v)
        if share >= 1:
            return math.inf
        corner = abs(at_u - at_v) < 1e-12
        if corner and (
            is_blocked(blocked, column + across, row) or is_blocked(blocked, column, row + along)
        ):
            return share
        column += across if corner or at_u < at_v else 0
        row += along if corner or at_v < at_u else 0
        if is_blocked(blocked, column, row):
            return share


@kernel
def cast(ground: Ground, x: float, y: float, to_x: float, to_y: float) -> tuple[float, float, bool]:
    """Where a straight walk stops, in map units, and whether that is its goal."""
    u, v, free = foothold(ground, x, y)
    if not free:
        return x, y, False
    to_u, to_v, _ = foothold(ground, to_x, to_y)
    share = free_share(ground.blocked, u, v, to_u, to_v)
    if share == math.inf:
        return to_x, to_y, True
    share -= 2 * SKIN / math.hypot(to_u - u, to_v - v)
    if share <= 0:
        return x, y, False
    u, v = u + (to_u - u) * share, v + (to_v - v) * share
    return ground.x + u * ground.cell, ground.y + v * ground.cell, False
