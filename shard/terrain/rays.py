"""Straight lines over a grid of blocked cells. Inside the kernels, lengths are in cells."""

import math

from shard.arrays import Flags
from shard.compiled import brief, inlined_subroutine, subroutine
from shard.terrain.nav_grid import Grid, NavGrid

CLEARANCE = 1e-3
"""A walk stops this far short of a wall. A point this far inside one counts as outside it, since
rounding can put a walker there."""


@inlined_subroutine
def is_blocked(blocked: Flags, column: int, row: int) -> bool:
    inside = 0 <= row < blocked.shape[0] and 0 <= column < blocked.shape[1]
    return not inside or bool(blocked[row, column])


@subroutine
def _beside_gap(blocked: Flags, u: float, v: float) -> tuple[float, float, bool]:
    """Whether a point is at a diagonal gap, where two walls touch, and if so a point clear of it.

    Both free sides are within CLEARANCE there, so rounding could take a walker from one to the
    other. The point belongs to the nearer side.
    """
    column, row = math.floor(u + 0.5), math.floor(v + 0.5)
    du, dv = u - column, v - row
    if max(abs(du), abs(dv)) >= 2 * CLEARANCE:
        return u, v, False
    wall = is_blocked(blocked, column, row)
    if (
        is_blocked(blocked, column - 1, row - 1) != wall
        or is_blocked(blocked, column - 1, row) == wall
        or is_blocked(blocked, column, row - 1) == wall
    ):
        return u, v, False
    slope = -1.0 if wall else 1.0  # of the line through both free cells
    side = CLEARANCE if du + slope * dv >= 0 else -CLEARANCE
    return column + side, row + slope * side, True


@subroutine
def to_free_point(nav: Grid | NavGrid, x: float, y: float) -> tuple[float, float, bool]:
    """The point in cells, moved out of a wall that it only touches, and whether it is free."""
    u, v = (x - nav.x) / nav.cell, (y - nav.y) / nav.cell
    rows, columns = nav.blocked.shape
    if -1 < u < columns + 1 and -1 < v < rows + 1:
        u, v, _ = _beside_gap(nav.blocked, u, v)
        for du in (0.0, -CLEARANCE, CLEARANCE):
            for dv in (0.0, -CLEARANCE, CLEARANCE):
                if not is_blocked(nav.blocked, math.floor(u + du), math.floor(v + dv)):
                    return u + du, v + dv, True
    return u, v, False


@inlined_subroutine
def _first_crossing(start: float, cell: int, delta: float) -> float:
    return math.inf if delta == 0 else (cell + (delta > 0) - start) / delta


@subroutine
def free_fraction(blocked: Flags, u: float, v: float, to_u: float, to_v: float) -> float:
    """The fraction of a line from a free point before its first wall, or infinity if none."""
    du, dv = to_u - u, to_v - v
    column, row = math.floor(u), math.floor(v)
    across, along = 1 if du > 0 else -1, 1 if dv > 0 else -1
    rounding = 1e-10 / (abs(du) + abs(dv))
    while True:
        at_u, at_v = _first_crossing(u, column, du), _first_crossing(v, row, dv)
        fraction = min(at_u, at_v)
        if fraction >= 1:
            return math.inf
        corner = abs(at_u - at_v) < rounding
        if corner and (
            is_blocked(blocked, column + across, row) or is_blocked(blocked, column, row + along)
        ):
            return fraction
        column += across if corner or at_u < at_v else 0
        row += along if corner or at_v < at_u else 0
        if is_blocked(blocked, column, row):
            return fraction


@brief
def cast(
    nav: Grid | NavGrid, x: float, y: float, to_x: float, to_y: float
) -> tuple[float, float, bool]:
    """Where a straight walk stops, in map units, and whether it got to its goal.

    One that gets to a goal at a diagonal gap stops CLEARANCE away from the gap.
    """
    u, v, free = to_free_point(nav, x, y)
    if not free:
        return x, y, False
    to_u, to_v, _ = to_free_point(nav, to_x, to_y)
    fraction = free_fraction(nav.blocked, u, v, to_u, to_v)
    arrived = fraction == math.inf
    if not arrived:
        fraction -= 2 * CLEARANCE / math.hypot(to_u - u, to_v - v)
        if fraction <= 0:
            return x, y, False
        to_u, to_v = u + (to_u - u) * fraction, v + (to_v - v) * fraction
    to_u, to_v, moved = _beside_gap(nav.blocked, to_u, to_v)
    if arrived and not moved:
        return to_x, to_y, True
    return nav.x + to_u * nav.cell, nav.y + to_v * nav.cell, arrived
