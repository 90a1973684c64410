"""Following: a kernel re-aims each follower's leg when its target has moved enough to matter.

All that it decides on is either as of the previous tick or in a `PursuitProgress`, which is
handed off. So a follower takes the same steps on any number of shards.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import astuple, replace

from shard.arrays import Flags, Floats, Ints, Records, padded
from shard.clock import Moment
from shard.compiled import inlined, kernel
from shard.entities.course import Pursuit, PursuitProgress
from shard.entities.leg import Leg
from shard.entities.movement import stand
from shard.entities.resident import Resident
from shard.entities.searches import Searcher, Searches
from shard.entities.sight import Sight
from shard.entities.table import Table
from shard.terrain import Terrain
from shard.terrain.ground import Ground
from shard.terrain.paths import OPEN, SHORT_HORIZON, find_path, reachable
from shard.terrain.rays import cast

TOLERANCE = 0.1
"""A follower under way keeps its leg until its target has moved by this share of their distance."""

PATIENCE = 5
"""Ticks for which a target may be missing: it may be on its way here, or its ghost may."""

CHASE = np.dtype(
    [
        # The fields of `PursuitProgress`.
        ("missed", "i8"),
        ("aim_x", "f8"),
        ("aim_y", "f8"),
        ("detour", "?"),
        ("cut_off", "?"),
        ("lose_hidden", "?"),
        ("hidden", "?"),  # the target hides from a follower that loses hidden ones
        ("unsaved", "?"),  # the journal has been told of a new leg, and has yet to store one
        ("judged", "i8"),  # the digest of the target's visibility, when `hidden` was worked out
        ("target", "i8"),
        ("target_row", "i8"),
        ("layer", "i8"),
        ("distance", "f8"),
        ("speed", "f8"),
    ],
    align=True,
)
_PROGRESS_FIELDS = len(PursuitProgress.__struct_fields__)

STEADY, UNSAVED, LOST, CUT_OFF, DELAYED = range(5)


class Outcomes(NamedTuple):
    """The ids of the followers that need more than the kernel's attention in this tick."""

    unsaved: list[int]
    """They have a new leg to store."""
    lost: list[int]
    cut_off: list[int]
    """They had a way to their target, or have only just started, and have none."""


class _Columns(NamedTuple):
    id: Ints
    layer: Ints
    visibility: Ints
    present: Flags
    """The row was on the map on the previous tick."""
    positions: Floats
    legs: Records
    turned: Flags

    @classmethod
    def of(cls, table: Table, present: Flags) -> "_Columns":
        motion = table.positions, table.legs, table.turned
        return cls(table.id, table.layer, table.visibility, present, *motion)


class Pursuits:
    def __init__(self, table: Table, sight: Sight, searches: Searches, reach: float) -> None:
        self.awaits_ghosts = False
        """Some neighbour has yet to send its first batch, so a missing target may be there."""
        self._table = table
        self._sight = sight
        self._searches = searches
        self._reach = reach
        self._chases: Records = np.empty(0, CHASE)
        self._terrain_of: dict[int, Terrain | None] = {}
        self._followers: dict[Terrain | None, set[int]] = {}
        self._rows: dict[Terrain | None, Ints] = {}
        self._first_delayed: dict[Terrain | None, int] = {}
        """The row whose search had to wait, and which goes first on the next tick."""

    def start(self, resident: Resident, pursuit: Pursuit, terrain: Terrain | None) -> None:
        row = resident.row
        self.end(row)
        self._chases = padded(self._chases, len(self._table.id))
        self._chases[row] = (
            *(*astuple(pursuit.progress), pursuit.lose_hidden, False, False, 0),
            *(pursuit.target, -1, resident.trait("layer"), pursuit.distance, pursuit.speed),
        )
        self._terrain_of[row] = terrain
        self._followers.setdefault(terrain, set()).add(row)
        self._rows.pop(terrain, None)
        resident.steered_by = self

    def end(self, row: int) -> None:
        if row in self._terrain_of:
            terrain = self._terrain_of.pop(row)
            self._rows.pop(terrain, None)
            self._followers[terrain].remove(row)
            if not self._followers[terrain]:
                del self._followers[terrain]
                self._first_delayed.pop(terrain, None)

    def leg(self, row: int) -> Leg:
        return self._table.leg(row)

    def with_progress(self, row: int, pursuit: Pursuit) -> Pursuit:
        return replace(
            pursuit, progress=PursuitProgress(*self._chases[row].item()[:_PROGRESS_FIELDS])
        )

    def saved(self, row: int) -> None:
        """The follower's leg is being stored, so its next turn has to be reported."""
        self._chases[row]["unsaved"] = False

    def look_again(self, row: int) -> None:
        """Call it when what a follower can see through may have changed."""
        if row in self._terrain_of:
            self._chases[row]["target_row"] = -1

    def steer(self, residents: Mapping[int, Resident], moment: Moment) -> Outcomes:
        """Call it before the walk, while everyone stands where they were on the previous tick."""
        outcomes, searches = Outcomes([], [], []), self._searches
        columns = _Columns.of(self._table, self._sight.indexed)
        for terrain in list(self._followers):
            if terrain not in self._rows:
                self._rows[terrain] = np.array(sorted(self._followers[terrain]))
            rows, ground = self._rows[terrain], OPEN if terrain is None else terrain._ground
            if terrain in self._first_delayed:
                rows = np.roll(rows, -rows.searchsorted(self._first_delayed.pop(terrain)))
            for row in _outdated(rows, self._chases, columns).tolist():
                self._look_up_target(residents[int(columns.id[row])])
                if self.awaits_ghosts and self._chases[row]["target_row"] < 0:
                    self._chases[row]["missed"] = 0
            work, left = int(ground.work[0]), searches.work_left(Searcher.FOLLOWER)
            fates = _steer(
                rows, self._chases, columns, ground, work + left, self._reach, moment.before
            )
            searches.charge(Searcher.FOLLOWER, int(ground.work[0]) - work)
            if not fates.any():
                continue
            for fate, ids in zip((UNSAVED, LOST, CUT_OFF), outcomes, strict=True):
                ids += columns.id[rows[fates == fate]].tolist()
            if len(delayed := rows[fates == DELAYED]):
                self._first_delayed[terrain] = delayed[0]
                searches.delayed_followers += len(delayed)
                if left > 0:  # it has had its turn, so other terrains go first
                    self._followers[terrain] = self._followers.pop(terrain)
        return outcomes

    def _look_up_target(self, follower: Resident) -> None:
        chase = self._chases[follower.row]
        row = chase["target_row"] = self._table.last_row_of(int(chase["target"]))
        if chase["lose_hidden"] and row >= 0:
            senses = follower.trait("detection"), follower.trait("team"), follower.groups
            chase["hidden"] = self._sight.visibility_of(row).hides_from(follower.id, *senses)
            chase["judged"] = self._table.visibility[row]


def warm_up() -> None:
    table, rows, chases = Table(), np.empty(0, np.int64), np.empty(0, CHASE)
    columns = _Columns.of(table, table.turned)
    _steer(_outdated(rows, chases, columns), chases, columns, OPEN, 0, 0.0, 0.0)


@inlined
def _has_target(chase: Any, columns: _Columns) -> bool:
    at = chase.target_row
    return bool(
        0 <= at < len(columns.present) and columns.present[at] and columns.id[at] == chase.target
    )


@kernel
def _outdated(rows: Ints, chases: Records, columns: _Columns) -> Ints:
    """The followers whose target has to be looked up again."""
    found, count = np.empty(len(rows), np.int64), 0
    for row in rows:
        chase = chases[row]
        if not _has_target(chase, columns) or (
            chase.lose_hidden and chase.judged != columns.visibility[chase.target_row]
        ):
            found[count] = row
            count += 1
    return found[:count]


@kernel
def _steer(
    rows: Ints,
    chases: Records,
    columns: _Columns,
    ground: Ground,
    last_work: int,
    reach: float,
    time: float,
) -> Ints:
    """Return each follower's fate. No search starts once `ground.work` has reached `last_work`."""
    fates = np.full(len(rows), STEADY)
    for i, row in enumerate(rows):
        chase, leg, at = chases[row], columns.legs[row], chases[row].target_row
        walked = max(time - leg.start, 0.0)
        x, y = leg.x + leg.vx * walked, leg.y + leg.vy * walked
        if time >= leg.until:
            x, y = leg.to_x, leg.to_y
        found = _has_target(chase, columns) and columns.layer[at] == chase.layer
        to_x, to_y = (columns.positions[at, 0], columns.positions[at, 1]) if found else (x, y)
        if not found or chase.hidden or math.hypot(to_x - x, to_y - y) > reach:
            chase.missed += 1
            fates[i] = LOST if chase.missed > PATIENCE else STEADY
            continue
        chase.missed = 0
        if leg.start > time or _is_on_course(chase, leg, x, y, to_x, to_y, time):
            continue
        was_cut_off, chase.cut_off = chase.cut_off, False
        corner_x, corner_y, detour = to_x, to_y, False
        may_search = ground.work[0] < last_work
        if ground.blocked.size and not reachable(ground, x, y, to_x, to_y):
            corner_x, corner_y, chase.cut_off = x, y, True
        elif ground.blocked.size:
            corner_x, corner_y, in_sight = cast(ground, x, y, to_x, to_y)
            if not (in_sight or may_search):
                chase.aim_x, fates[i] = math.inf, DELAYED
                continue
            if not in_sight:
                path = find_path(ground, x, y, to_x, to_y, SHORT_HORIZON)
                corner_x, corner_y, detour = path[0, 0], path[0, 1], True
        chase.aim_x, chase.aim_y, chase.detour = to_x, to_y, detour
        if _set_off(chase, leg, x, y, corner_x, corner_y, time):
            columns.turned[row] = True
            if not chase.unsaved:
                chase.unsaved, fates[i] = True, UNSAVED
        if chase.cut_off and not was_cut_off:
            fates[i] = CUT_OFF
    return fates


@inlined
def _is_on_course(
    chase: Any, leg: Any, x: float, y: float, to_x: float, to_y: float, time: float
) -> bool:
    """One that is cut off never is: it asks on every tick whether there is a way."""
    drift = math.hypot(to_x - chase.aim_x, to_y - chase.aim_y)
    if time < leg.until < math.inf:
        return bool(drift <= TOLERANCE * math.hypot(to_x - x, to_y - y))
    return bool(drift == 0 and not (chase.cut_off or (chase.detour and chase.speed > 0)))


@inlined
def _set_off(
    chase: Any, leg: Any, x: float, y: float, to_x: float, to_y: float, time: float
) -> bool:
    """Head for a corner or for the target. Return whether the leg has changed."""
    gap = math.hypot(to_x - x, to_y - y)
    length = gap if chase.detour else gap - chase.distance
    if length <= 1e-9 or chase.speed == 0:
        walking = bool(leg.until < math.inf)
        if walking:
            stand(leg, x, y, time)
        return walking
    dx, dy = (to_x - x) / gap, (to_y - y) / gap
    leg.x, leg.y, leg.start, leg.until = x, y, time, time + length / chase.speed
    leg.vx, leg.vy = np.float32(dx * chase.speed), np.float32(dy * chase.speed)
    leg.to_x, leg.to_y = to_x - dx * (gap - length), to_y - dy * (gap - length)
    return True
