"""The path that each entity has taken since the last tick, for traps to be tested along.

A path runs from where the last tick showed the entity, through the corners that it has turned, to
where it is now, and is walked at an even pace between those points. A ghost's is worked out from
the same facts as its owner's, so a border changes nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from shard.arrays import Bytes, Flags, Floats, Ints, Records, padded
from shard.clock import GameTime
from shard.compiled import inlined_subroutine, kernel, subroutine
from shard.entities.table import Table
from shard.entities.updates import Updates

JUMPED = -1.0
"""The length of the path of one that has teleported. It was nowhere in between."""

_NEW, _LANDED = 1, 2


class Paths(NamedTuple):
    """A row's corners are `corners[first[row] : first[row + 1]]`, each as (time, x, y)."""

    origins: Floats
    ends: Floats
    first: Ints
    corners: Floats
    lengths: Floats
    since: float
    now: float


class TickPaths:
    def __init__(self, table: Table, updates: Updates, time: GameTime, max_speed: float) -> None:
        self._table, self._updates, self._time, self._max_speed = table, updates, time, max_speed
        self._origins: Floats = np.empty((0, 3))
        self._since = time.now

    @property
    def has_corners(self) -> bool:
        return bool(self._updates.corners)

    def trace(self) -> Paths:
        """Call it when owned entities and ghosts have moved."""
        table, updates, time = self._table, self._updates, self._time
        self._origins = padded(self._origins, len(table.id))
        marks = np.zeros(len(table.id), np.uint8)
        marks[table.added] = _NEW
        marks[[*updates.landed, *updates.landed_ghosts]] = _LANDED
        told = [(row, *at) for row in sorted(updates.corners) for at in updates.corners[row]]
        since = min(self._since, time.before)
        # Twice what anyone can walk. A longer way is a ghost being put right after a lost batch.
        longest = 2 * self._max_speed * (time.now - since)
        motion = self._origins, table.positions, table.legs, table.leg_changed
        times = since, time.before, time.now
        traced = _trace(motion, marks, np.array(told, np.float64).reshape(-1, 4), times, longest)
        return Paths(self._origins, table.positions, *traced, since, time.now)

    def resume(self) -> None:
        """Nobody has walked through the pause that has just ended."""
        self._since = self._time.before

    def end_tick(self, *, has_anything_changed: bool) -> None:
        self._since = self._time.now
        if has_anything_changed:
            self._origins = self._table.positions.copy()


@kernel
def _trace(
    motion: tuple[Floats, Floats, Records, Flags],
    marks: Bytes,
    told: Floats,
    times: tuple[float, float, float],
    longest: float,
) -> tuple[Ints, Floats, Floats]:
    """Set the origins of new rows, and return `first`, `corners` and `lengths`.

    `told` has, in order, the (row, time, x, y) of the starts of legs that are over already.
    """
    (origins, ends, legs, leg_changed), (since, before, now) = motion, times
    rows = len(marks)
    first, lengths = np.empty(rows + 1, np.int64), np.empty(rows)
    corners, count, stop = np.empty((len(told) + 2 * rows, 3)), 0, 0
    for row in range(rows):
        first[row], start = count, stop
        while stop < len(told) and told[stop, 0] == row:
            stop += 1
        if marks[row] or leg_changed[row] or stop > start:
            leg, latest = legs[row], since
            if marks[row] == _NEW:
                walked, latest = max(before - leg.start, 0.0), before
                x, y = leg.x + leg.vx * walked, leg.y + leg.vy * walked
                if stop > start:
                    x, y = told[start, 2], told[start, 3]
                origins[row, 0], origins[row, 1] = x, y
                if since < before:
                    count = _add(corners, count, before, x, y)
            for at in range(start, stop):
                if latest < told[at, 1] < now:
                    latest = told[at, 1]
                    count = _add(corners, count, latest, told[at, 2], told[at, 3])
            off_path = abs(leg.x - origins[row, 0]) + abs(leg.y - origins[row, 1]) > 1e-5
            if latest < leg.start < now:
                count = _add(corners, count, leg.start, leg.x, leg.y)
            elif leg.start == latest == since and off_path:  # a player has run two steps
                count = _add(corners, count, (since + now) / 2, leg.x, leg.y)
        x, y, length = origins[row, 0], origins[row, 1], 0.0
        for at in range(first[row], count):
            length += math.sqrt((corners[at, 1] - x) ** 2 + (corners[at, 2] - y) ** 2)
            x, y = corners[at, 1], corners[at, 2]
        length += math.sqrt((ends[row, 0] - x) ** 2 + (ends[row, 1] - y) ** 2)
        lengths[row] = length if length <= longest and marks[row] != _LANDED else JUMPED
    first[rows] = count
    return first, corners, lengths


@inlined_subroutine
def _add(corners: Floats, count: int, time: float, x: float, y: float) -> int:
    corners[count, 0], corners[count, 1], corners[count, 2] = time, x, y
    return count + 1


@subroutine
def first_touch(paths: Paths, one: int, other: int, radius: float, places: Floats) -> float:
    """The time at which two rows that have not jumped first come within `radius`, or infinity.

    If they do, `places` gets the x and y of each: then, and at their closest on that stretch.
    """
    time, own_corner, other_corner = paths.since, paths.first[one], paths.first[other]
    ax, ay = paths.origins[one, 0], paths.origins[one, 1]
    bx, by = paths.origins[other, 0], paths.origins[other, 1]
    while time < paths.now:
        own_next, other_next = _next(paths, one, own_corner), _next(paths, other, other_corner)
        until = min(own_next[0], other_next[0])
        to_ax, to_ay = _towards(time, ax, ay, own_next, until)
        to_bx, to_by = _towards(time, bx, by, other_next, until)
        entry, closest = _touch(bx - ax, by - ay, to_bx - to_ax, to_by - to_ay, radius)
        if entry >= 0:
            for at, share in ((0, entry), (4, closest)):
                places[at], places[at + 1] = ax + (to_ax - ax) * share, ay + (to_ay - ay) * share
                places[at + 2] = bx + (to_bx - bx) * share
                places[at + 3] = by + (to_by - by) * share
            return float(time + (until - time) * entry)
        own_corner += own_next[0] == until
        other_corner += other_next[0] == until
        time, ax, ay, bx, by = until, to_ax, to_ay, to_bx, to_by
    return math.inf


@inlined_subroutine
def _next(paths: Paths, row: int, corner: int) -> tuple[float, float, float]:
    if corner < paths.first[row + 1]:
        return paths.corners[corner, 0], paths.corners[corner, 1], paths.corners[corner, 2]
    return paths.now, paths.ends[row, 0], paths.ends[row, 1]


@inlined_subroutine
def _towards(
    time: float, x: float, y: float, goal: tuple[float, float, float], until: float
) -> tuple[float, float]:
    if until == goal[0]:
        return goal[1], goal[2]
    share = (until - time) / (goal[0] - time)
    return x + (goal[1] - x) * share, y + (goal[2] - y) * share


@inlined_subroutine
def _touch(x: float, y: float, to_x: float, to_y: float, radius: float) -> tuple[float, float]:
    """The shares of a stretch at which it enters a circle around 0, or -1, and is closest to 0.

    Its ends are tested as they are given. Rounding could otherwise have one that ends a tick on the
    circle pass through on this tick, and enter again on the next.
    """
    dx, dy = to_x - x, to_y - y
    squared = dx * dx + dy * dy
    foot = -(x * dx + y * dy) / squared if squared > 0 else 0.0
    closest = min(max(foot, 0.0), 1.0)
    if is_within(x, y, radius):
        return 0.0, closest
    depth = radius * radius - (x + dx * foot) ** 2 - (y + dy * foot) ** 2
    if is_within(to_x, to_y, radius) or (0 < foot < 1 and depth >= 0):
        return min(max(foot - math.sqrt(max(depth, 0.0) / squared), 0.0), 1.0), closest
    return -1.0, closest


@inlined_subroutine
def is_within(dx: float, dy: float, radius: float) -> bool:
    """The second test is for squares that underflow."""
    return bool(dx * dx + dy * dy <= radius * radius and max(abs(dx), abs(dy)) <= radius)
