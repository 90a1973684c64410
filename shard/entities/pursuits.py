"""Following: a kernel re-aims each follower's leg when its target has moved enough to matter."""

import math
from typing import Any

import numpy as np

from shard.arrays import Flags, Floats, Ints, Records, padded
from shard.clock import Moment
from shard.compiled import inlined, kernel
from shard.entities.course import Pursuit
from shard.entities.journal import WALK_SAVED_WITHIN
from shard.entities.movement import stand
from shard.entities.resident import Resident
from shard.entities.table import Table
from shard.terrain import Terrain
from shard.terrain.paths import OPEN, find_path
from shard.terrain.rays import Ground

TOLERANCE = 0.1
"""A follower under way keeps its leg until its target has moved by this share of their distance."""

PATIENCE = 5
"""Ticks for which a target may be missing: it may be on its way here, or its ghost may."""

CHASE = np.dtype(
    [
        ("target", "i8"),
        ("target_row", "i8"),
        ("missed", "i8"),  # ticks in a row
        ("distance", "f8"),
        ("speed", "f8"),
        ("aim_x", "f8"),  # where the target was at the last aim
        ("aim_y", "f8"),
        ("noted", "f8"),  # when the journal was last told of a new leg
        ("detour", "?"),  # the leg ends at a corner of the way
    ],
    align=True,
)

STEADY, UNSAVED, MISSING = 0, 1, 2


class Pursuits:
    def __init__(self, table: Table, reach: float) -> None:
        self._table = table
        self._reach = reach
        self._chases: Records = np.empty(0, CHASE)
        self._terrain_of: dict[int, Terrain | None] = {}
        self._followers: dict[Terrain | None, set[int]] = {}
        self._rows: dict[Terrain | None, Ints] = {}

    def start(self, resident: Resident, pursuit: Pursuit, terrain: Terrain | None) -> None:
        row = resident.row
        self.end(row)
        self._chases = padded(self._chases, len(self._table.id))
        target = pursuit.target, self._table.last_row_of(pursuit.target), 0
        unaimed = math.inf, math.inf, -math.inf, False
        self._chases[row] = *target, pursuit.distance, pursuit.speed, *unaimed
        self._terrain_of[row] = terrain
        self._followers.setdefault(terrain, set()).add(row)
        self._rows.pop(terrain, None)
        resident.tether = self._table

    def end(self, row: int) -> None:
        if row in self._terrain_of:
            terrain = self._terrain_of.pop(row)
            self._rows.pop(terrain, None)
            self._followers[terrain].remove(row)
            if not self._followers[terrain]:
                del self._followers[terrain]

    def steer(self, present: Flags, moment: Moment) -> tuple[list[int], list[int]]:
        """Return the ids of those with a new leg to store, and of those that lost their target.

        Call it before the walk, while `present` rows stand where they were on the previous tick.
        """
        table, unsaved, lost = self._table, [], []
        for terrain, followers in self._followers.items():
            if terrain not in self._rows:
                self._rows[terrain] = np.array(sorted(followers))
            rows, ground = self._rows[terrain], OPEN if terrain is None else terrain._ground
            found = _find_targets(rows, self._chases, table.id, table.layer, present)
            columns = table.positions, table.legs, table.turned
            fates = _steer(rows, found, self._chases, columns, ground, self._reach, moment.before)
            unsaved += table.id[rows[fates == UNSAVED]].tolist()
            for row in rows[fates == MISSING].tolist():
                chase = self._chases[row]
                chase["target_row"] = table.last_row_of(int(chase["target"]))
                if chase["missed"] > PATIENCE:
                    lost.append(int(table.id[row]))
        return unsaved, lost


def warm_up() -> None:
    table, rows = Table(), np.empty(0, np.int64)
    chases, columns = np.empty(0, CHASE), (table.positions, table.legs, table.turned)
    found = _find_targets(rows, chases, table.id, table.layer, table.turned)
    _steer(rows, found, chases, columns, OPEN, 0.0, 0.0)


@kernel
def _find_targets(rows: Ints, chases: Records, ids: Ints, layers: Ints, present: Flags) -> Flags:
    found = np.empty(len(rows), np.bool_)
    for i, row in enumerate(rows):
        at = chases[row].target_row
        there = 0 <= at < len(present) and present[at] and ids[at] == chases[row].target
        found[i] = there and layers[at] == layers[row]
    return found


@kernel
def _steer(
    rows: Ints,
    found: Flags,
    chases: Records,
    columns: tuple[Floats, Records, Flags],
    ground: Ground,
    reach: float,
    time: float,
) -> Ints:
    positions, legs, turned = columns
    fates = np.full(len(rows), MISSING)
    for i, row in enumerate(rows):
        chase, leg = chases[row], legs[row]
        x, y = positions[row, 0], positions[row, 1]
        to_x, to_y = positions[chase.target_row, 0], positions[chase.target_row, 1]
        if not found[i] or math.hypot(to_x - x, to_y - y) > reach:
            chase.missed += 1
            continue
        fates[i], chase.missed = STEADY, 0
        if leg.start <= time and _aim(chase, leg, ground, x, y, to_x, to_y, time):
            turned[row] = True
            if time - chase.noted > WALK_SAVED_WITHIN - 1e-6:
                chase.noted, fates[i] = time, UNSAVED
    return fates


@inlined
def _aim(
    chase: Any, leg: Any, ground: Ground, x: float, y: float, to_x: float, to_y: float, time: float
) -> bool:
    """Return whether the leg has changed."""
    gap, walking = math.hypot(to_x - x, to_y - y), leg.until < math.inf
    drift = math.hypot(to_x - chase.aim_x, to_y - chase.aim_y)
    # One that found no way waits as if under way, so that it does not search on every tick.
    patient = walking or (gap > chase.distance + drift + 1e-6 and not chase.detour)
    if drift <= TOLERANCE * gap * patient and (walking or not chase.detour):
        return False
    chase.aim_x, chase.aim_y, chase.detour = to_x, to_y, False
    length = gap - chase.distance
    if ground.blocked.size:
        path = find_path(ground, x, y, to_x, to_y)
        if len(path) > 1:
            to_x, to_y, chase.detour = path[0, 0], path[0, 1], True
            length = gap = math.hypot(to_x - x, to_y - y)
        elif not len(path):
            length = 0.0
    if length <= 1e-9 or chase.speed == 0:
        if walking:
            stand(leg, x, y, time)
        return bool(walking)
    dx, dy = (to_x - x) / gap, (to_y - y) / gap
    leg.x, leg.y, leg.start, leg.until = x, y, time, time + length / chase.speed
    leg.vx, leg.vy = np.float32(dx * chase.speed), np.float32(dy * chase.speed)
    leg.to_x, leg.to_y = to_x - dx * (gap - length), to_y - dy * (gap - length)
    return True
