"""Following: a kernel re-aims each follower's leg when its target has moved enough to matter.

All that it decides on is either as of the previous tick or in a `PursuitProgress`, which is
handed off. So a follower takes the same steps on any number of shards.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import astuple, replace

from shard.arrays import Flags, Floats, Ints, Records, padded
from shard.clock import GameTime
from shard.compiled import inlined, kernel
from shard.entities.course import Pursuit, PursuitProgress
from shard.entities.leg import Leg
from shard.entities.owned import EntitiesById, OwnedEntity
from shard.entities.positions import set_standing
from shard.entities.table import Table
from shard.interest.area_of_interest import AreaOfInterest
from shard.movement.searches import Searcher, Searches, delayed_first
from shard.terrain import Terrain, search_arrays
from shard.terrain.nav_grid import NavGrid
from shard.terrain.paths import NO_TERRAIN, SHORT_HORIZON, find_path, reachable
from shard.terrain.rays import cast, to_free_point

TOLERANCE = 0.1
"""A follower under way keeps its leg until its target has moved by this share of their distance."""

MISSING_TICKS = 5
"""Ticks for which a target may be missing: it may be on its way here, or its ghost may."""

FOLLOWER_STATE = np.dtype(
    [
        # The fields of `PursuitProgress`.
        ("missed", "i8"),
        ("aim_x", "f8"),
        ("aim_y", "f8"),
        ("detour", "?"),
        ("cut_off", "?"),
        ("lose_hidden", "?"),
        ("hidden", "?"),  # the target hides from a follower that loses hidden ones
        ("unsaved", "?"),  # a new leg has been reported, and is not stored yet
        ("visibility", "i8"),  # the digest of the target's visibility, when `hidden` was worked out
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


class _FollowerColumns(NamedTuple):
    id: Ints
    layer: Ints
    visibility: Ints
    present: Flags
    """The row was on the map on the previous tick."""
    reach: Floats
    positions: Floats
    legs: Records
    leg_changed: Flags

    @classmethod
    def of(cls, table: Table, present: Flags) -> "_FollowerColumns":
        motion = table.positions, table.legs, table.leg_changed
        return cls(table.id, table.layer, table.visibility, present, table.reach, *motion)


class Pursuits:
    def __init__(self, table: Table, aoi: AreaOfInterest, searches: Searches, reach: float) -> None:
        self.awaits_ghosts = False
        """Some neighbour has yet to send its first batch, so a missing target may be there."""
        self._table = table
        self._aoi = aoi
        self._searches = searches
        self._reach = reach
        self._states: Records = np.empty(0, FOLLOWER_STATE)
        self._terrain_of: dict[int, Terrain | None] = {}
        self._followers: dict[Terrain | None, set[int]] = {}
        self._rows: dict[Terrain | None, Ints] = {}
        self._delayed: dict[Terrain | None, Ints] = {}
        """The rows whose searches had to wait, and which go first on the next tick."""

    def start(
        self, owned: OwnedEntity, pursuit: Pursuit, layer: int, terrain: Terrain | None
    ) -> None:
        row = owned.row
        self.end(row)
        self._states = padded(self._states, len(self._table.id))
        self._states[row] = (
            *(*astuple(pursuit.progress), pursuit.lose_hidden, False, False, 0),
            *(pursuit.target, -1, layer, pursuit.distance, pursuit.speed),
        )
        self._add(row, terrain)
        owned.steered_by = self

    def change_terrain(self, layer: int, terrain_of: Callable[[int], Terrain | None]) -> None:
        """Call it when a layer may have been given a copy of its terrain, or have lost that."""
        rows = np.flatnonzero(self._states["layer"] == layer).tolist()
        rows = [*filter(self._terrain_of.__contains__, rows)]
        terrain = terrain_of(layer) if rows else None
        for row in rows:
            if self._terrain_of[row] is not terrain:
                self.end(row)
                self._add(row, terrain)

    def aims(self, rows: Ints) -> Floats:
        """For each row, where the target was when it last chose a leg as a follower, or NaN."""
        self._states = states = padded(self._states, len(self._table.id))
        aims = np.column_stack((states["aim_x"][rows], states["aim_y"][rows]))
        is_known = (states["target"][rows] != 0) & (aims[:, 0] < math.inf)
        return np.where(is_known[:, None], aims, math.nan)

    def _add(self, row: int, terrain: Terrain | None) -> None:
        self._terrain_of[row] = terrain
        self._followers.setdefault(terrain, set()).add(row)
        self._rows.pop(terrain, None)

    def end(self, row: int) -> None:
        if row in self._terrain_of:
            terrain = self._terrain_of.pop(row)
            self._rows.pop(terrain, None)
            self._followers[terrain].remove(row)
            if not self._followers[terrain]:
                del self._followers[terrain]
                self._delayed.pop(terrain, None)

    def end_all(self, rows: list[int]) -> None:
        for row in filter(self._terrain_of.__contains__, rows):
            self.end(row)

    def leg(self, row: int) -> Leg:
        return self._table.leg(row)

    def with_progress(self, row: int, course: Pursuit) -> Pursuit:
        progress = PursuitProgress(*self._states.item(row)[:_PROGRESS_FIELDS])
        return replace(course, progress=progress)

    def saved(self, row: int) -> None:
        """The follower's leg is being stored, so its next turn has to be reported."""
        self._states[row]["unsaved"] = False

    def recheck_target(self, row: int) -> None:
        """Call it when what a follower can see through may have changed."""
        if row in self._terrain_of:
            self._states[row]["target_row"] = -1

    def steer(self, entities: EntitiesById, time: GameTime) -> Outcomes:
        """Call it before the walk, while everyone stands where they were on the previous tick."""
        outcomes, searches = Outcomes([], [], []), self._searches
        if not self._followers:
            return outcomes
        columns = _FollowerColumns.of(self._table, self._aoi.indexed)
        for terrain in list(self._followers):
            if terrain not in self._rows:
                self._rows[terrain] = np.array(sorted(self._followers[terrain]))
            rows = self._rows[terrain]
            nav = NO_TERRAIN if terrain is None else search_arrays(terrain)
            if terrain in self._delayed:
                delayed = self._delayed.pop(terrain)
                rows = delayed_first(rows, delayed, self._states["layer"], self._aoi.layers)
            for row in _outdated(rows, self._states, columns).tolist():
                self._look_up_target(entities[int(columns.id[row])])
                if self.awaits_ghosts and self._states[row]["target_row"] < 0:
                    self._states[row]["missed"] = 0
            work, left = int(nav.work[0]), searches.work_left(Searcher.FOLLOWER)
            results = _steer(
                rows, self._states, columns, nav, work + left, self._reach, time.before
            )
            searches.charge(Searcher.FOLLOWER, int(nav.work[0]) - work)
            if not results.any():
                continue
            for outcome, ids in zip((UNSAVED, LOST, CUT_OFF), outcomes, strict=True):
                ids += columns.id[rows[results == outcome]].tolist()
            if len(delayed := rows[results == DELAYED]):
                self._delayed[terrain] = delayed
                searches.delayed_followers += len(delayed)
                if left > 0:  # it has had its turn, so other terrains go first
                    self._followers[terrain] = self._followers.pop(terrain)
        return outcomes

    def _look_up_target(self, owned: OwnedEntity) -> None:
        state = self._states[owned.row]
        row = state["target_row"] = self._table.last_row_of(int(state["target"]))
        if state["lose_hidden"] and row >= 0:
            senses = owned.prop("detection"), owned.prop("team"), owned.groups
            state["hidden"] = self._aoi.visibility_of(row).hides_from(owned.id, *senses)
            state["visibility"] = self._table.visibility[row]


def warm_up() -> None:
    table, rows, states = Table(), np.empty(0, np.int64), np.empty(0, FOLLOWER_STATE)
    columns = _FollowerColumns.of(table, table.leg_changed)
    _steer(_outdated(rows, states, columns), states, columns, NO_TERRAIN, 0, 0.0, 0.0)


@inlined
def _has_target(state: Any, columns: _FollowerColumns) -> bool:
    at = state.target_row
    return bool(
        0 <= at < len(columns.present) and columns.present[at] and columns.id[at] == state.target
    )


@kernel
def _outdated(rows: Ints, states: Records, columns: _FollowerColumns) -> Ints:
    """The followers whose target has to be looked up again."""
    found, count = np.empty(len(rows), np.int64), 0
    for row in rows:
        state = states[row]
        if not _has_target(state, columns) or (
            state.lose_hidden and state.visibility != columns.visibility[state.target_row]
        ):
            found[count] = row
            count += 1
    return found[:count]


@kernel
def _steer(
    rows: Ints,
    states: Records,
    columns: _FollowerColumns,
    nav: NavGrid,
    last_work: int,
    reach: float,
    time: float,
) -> Ints:
    """Return each follower's outcome. No search starts once `nav.work` is at `last_work`."""
    results = np.full(len(rows), STEADY)
    for i, row in enumerate(rows):
        state, leg, at = states[row], columns.legs[row], states[row].target_row
        walked = max(time - leg.start, 0.0)
        x, y = leg.x + leg.vx * walked, leg.y + leg.vy * walked
        if time >= leg.until:
            x, y = leg.to_x, leg.to_y
        found = _has_target(state, columns) and columns.layer[at] == state.layer
        to_x, to_y = (columns.positions[at, 0], columns.positions[at, 1]) if found else (x, y)
        is_too_far = math.hypot(to_x - x, to_y - y) > max(reach, columns.reach[row])
        if not found or state.hidden or is_too_far:
            state.missed += 1
            results[i] = LOST if state.missed > MISSING_TICKS else STEADY
            continue
        state.missed = 0
        if leg.start > time or _is_on_course(state, leg, x, y, to_x, to_y, time):
            continue
        was_cut_off, state.cut_off = state.cut_off, False
        corner_x, corner_y, detour = to_x, to_y, False
        may_search = nav.work[0] < last_work
        if nav.blocked.size and not reachable(nav, x, y, to_x, to_y):
            if time < leg.until < math.inf and not to_free_point(nav, x, y)[2]:
                state.cut_off = was_cut_off
                continue  # it is on its way out of a wall
            corner_x, corner_y, state.cut_off = x, y, True
        elif nav.blocked.size:
            corner_x, corner_y, in_sight = cast(nav, x, y, to_x, to_y)
            if not (in_sight or may_search):
                state.aim_x, results[i] = math.inf, DELAYED
                continue
            if not in_sight:
                path = find_path(nav, x, y, to_x, to_y, SHORT_HORIZON)
                corner_x, corner_y, detour = path[0, 0], path[0, 1], True
        state.aim_x, state.aim_y, state.detour = to_x, to_y, detour
        if _start_walk(state, leg, x, y, corner_x, corner_y, time):
            columns.leg_changed[row] = True
            if not state.unsaved:
                state.unsaved, results[i] = True, UNSAVED
        if state.cut_off and not was_cut_off:
            results[i] = CUT_OFF
    return results


@inlined
def _is_on_course(
    state: Any, leg: Any, x: float, y: float, to_x: float, to_y: float, time: float
) -> bool:
    """One that is cut off is never on course: it asks on every tick whether there is a way."""
    drift = math.hypot(to_x - state.aim_x, to_y - state.aim_y)
    if time < leg.until < math.inf:
        return bool(drift <= TOLERANCE * math.hypot(to_x - x, to_y - y))
    return bool(drift == 0 and not (state.cut_off or (state.detour and state.speed > 0)))


@inlined
def _start_walk(
    state: Any, leg: Any, x: float, y: float, to_x: float, to_y: float, time: float
) -> bool:
    """Head for a corner or for the target. Return whether the leg has changed."""
    gap = math.hypot(to_x - x, to_y - y)
    length = gap if state.detour else gap - state.distance
    if length <= 1e-9 or state.speed == 0:
        walking = bool(leg.until < math.inf)
        if walking:
            set_standing(leg, x, y, time)
        return walking
    dx, dy = (to_x - x) / gap, (to_y - y) / gap
    leg.x, leg.y, leg.start, leg.until = x, y, time, time + length / state.speed
    leg.vx, leg.vy = np.float32(dx * state.speed), np.float32(dy * state.speed)
    leg.facing = np.float32(math.atan2(dy, dx))
    leg.to_x, leg.to_y = to_x - dx * (gap - length), to_y - dy * (gap - length)
    return True
