"""Works out positions from legs for whole columns, to exactly the floats that `Leg.at` gives."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shard.arrays import Bytes, Flags, Floats, Ints, Records
from shard.compiled import inlined, kernel
from shard.entities.leg import LEG
from shard.entities.table import GHOST, OWNED, Table
from shard.region_map import Rect


def walk(table: Table, role: int, time: float) -> None:
    """Put each entity of `role` where its leg has it at `time`."""
    motion = table.legs, table.positions, table.velocities, table.facings
    _walk(table.role == role, *motion, table.moved, table.leg_changed, time)


def set_legs(table: Table, rows: list[int], packed: bytes, time: float) -> None:
    """Give each row its leg, as of `time`."""
    legs = np.frombuffer(bytearray(packed), LEG)
    _set_legs(np.array(rows, np.int64), legs, table.legs, table.leg_changed, time)


def halt_ghosts(table: Table, reported_before: int, time: float) -> None:
    """Stop, where they stand, the ghosts whose owner has gone quiet."""
    quiet = (table.role == GHOST) & (table.as_of < reported_before)
    _halt(quiet, table.legs, table.positions, table.leg_changed, time)


def outside(table: Table, points: Floats, area: Rect) -> Ints:
    """The rows of the owned entities whose `points` are outside `area`."""
    return _select(table.role, points, np.array(area), False)


def inside(table: Table, points: Floats, area: Rect) -> Ints:
    return _select(table.role, points, np.array(area), True)


@kernel
def _walk(
    chosen: Flags,
    legs: Records,
    positions: Floats,
    velocities: NDArray[np.float32],
    facings: NDArray[np.float32],
    moved: Flags,
    leg_changed: Flags,
    time: float,
) -> None:
    for row in range(len(chosen)):
        if not chosen[row]:
            continue
        leg = legs[row]
        if time >= leg.until:
            set_standing(leg, leg.to_x, leg.to_y, leg.until)
            leg_changed[row] = True
        velocities[row, 0], velocities[row, 1], facings[row] = leg.vx, leg.vy, leg.facing
        walked = max(time - leg.start, 0.0)
        x, y = leg.x + leg.vx * walked, leg.y + leg.vy * walked
        if x != positions[row, 0] or y != positions[row, 1] or leg.z != positions[row, 2]:
            positions[row, 0], positions[row, 1], positions[row, 2] = x, y, leg.z
            moved[row] = True


@kernel
def _set_legs(rows: Ints, given: Records, legs: Records, leg_changed: Flags, time: float) -> None:
    for place, row in enumerate(rows):
        new, old = given[place], legs[row]
        if time >= new.until:
            set_standing(new, new.to_x, new.to_y, new.until)
        start, end = (new.x, new.y, new.z, new.start), (new.to_x, new.to_y, new.until)
        same = start == (old.x, old.y, old.z, old.start) and end == (old.to_x, old.to_y, old.until)
        if not (same and new.vx == old.vx and new.vy == old.vy and new.facing == old.facing):
            legs[row], leg_changed[row] = new, True


@kernel
def _halt(chosen: Flags, legs: Records, positions: Floats, leg_changed: Flags, time: float) -> None:
    for row in range(len(chosen)):
        if chosen[row] and (legs[row].vx != 0 or legs[row].vy != 0):
            set_standing(legs[row], positions[row, 0], positions[row, 1], time)
            leg_changed[row] = True


@inlined
def set_standing(leg: Any, x: float, y: float, start: float) -> None:
    leg.x = leg.to_x = x
    leg.y = leg.to_y = y
    leg.start = start
    leg.vx = leg.vy = 0.0
    leg.until = math.inf


@kernel
def _select(roles: Bytes, positions: Floats, area: Floats, inside: bool) -> Ints:
    """It has no branches, which rows in no order would mispredict."""
    (x0, y0, x1, y1), rows, count = area, np.empty(len(roles), np.int64), 0
    for row in range(len(roles)):
        x, y = positions[row, 0], positions[row, 1]
        rows[count] = row
        is_inside = (x0 <= x) & (x <= x1) & (y0 <= y) & (y <= y1)
        count += (roles[row] == OWNED) & (is_inside == inside)
    return rows[:count].copy()
