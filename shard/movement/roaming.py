"""Wandering and patrolling: a kernel starts each leg, so they cost no Python while they last.

A `Roam` goes from goal to goal. Each goal and each pause follows from its number and the roam's
seed, so the leg and `Roam.progress` are all that a handoff or a commit has to carry.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec.structs import replace

from shard.arrays import Flags, Floats, Ints, Records, padded
from shard.clock import GameTime
from shard.compiled import inlined, kernel
from shard.entities.course import Roam, RoamType, pack_without_progress
from shard.entities.layers import Layers
from shard.entities.leg import LEG, Leg
from shard.entities.next_commit import WALK_SAVED_WITHIN, NextCommit
from shard.entities.owned import OwnedEntity
from shard.entities.table import Table
from shard.hashing import mixed
from shard.movement.grounds import by_ground
from shard.movement.searches import Searcher, Searches, delayed_first
from shard.terrain import Terrain, search_arrays
from shard.terrain.nav_grid import NavGrid
from shard.terrain.paths import NO_TERRAIN, SHORT_HORIZON, find_path, reachable
from shard.terrain.rays import cast

ROAMER = np.dtype(
    [
        *((name, "f8") for name in ("speed", "least_pause", "most_pause")),
        *((name, "i8") for name in ("seed", "progress")),
        *((name, "i4") for name in ("type", "first_point", "point_count", "layer")),
    ],
    align=True,
)

TRIES = 8
"""How many goals one tick tries, if they cannot be reached."""

MIN_SPEED = 1e-100
"""A slower one stands, since the time at which its leg ends might not fit a float."""

_CIRCLE, _RECTANGLE, _LOOP = map(int, (RoamType.CIRCLE, RoamType.RECTANGLE, RoamType.LOOP))


class Roamers:
    def __init__(self, table: Table, searches: Searches, layers: Layers) -> None:
        self._table, self._searches, self._layers = table, searches, layers
        self._states: Records = np.empty(0, ROAMER)
        self._turn_at: Floats = np.empty(0)
        """By row: when its next leg is due, or infinity."""
        self._save_at: Floats = np.empty(0)
        self._packed: dict[int, bytes] = {}
        """By row: its course as it is stored, without the progress."""
        self._points: Floats = np.empty((0, 2))
        self._points_used = 0
        self._delayed: Ints = np.empty(0, np.int64)
        """The rows whose searches had to wait, and which go first on the next tick."""

    def start(self, owned: OwnedEntity, roam: Roam) -> None:
        row, rows, count = owned.row, len(self._table.id), len(roam.points)
        if row >= len(self._states):
            self._states = padded(self._states, rows)
            self._turn_at = padded(self._turn_at, rows, math.inf)
            self._save_at = padded(self._save_at, rows, math.inf)
        if self._points_used + count > len(self._points):
            self._compact_points(count)
        first, self._points_used = self._points_used, self._points_used + count
        self._points[first : first + count] = roam.points
        self._states[row] = (
            *(roam.speed, *roam.pause, roam.seed, roam.progress),
            *(roam.roam_type, first, count, self._layers.of(owned)),
        )
        self._turn_at[row] = -math.inf
        self._packed[row], owned.steered_by = pack_without_progress(roam), self

    def end(self, row: int) -> None:
        if self._packed.pop(row, None):
            self._turn_at[row] = self._save_at[row] = math.inf

    def end_all(self, rows: list[int]) -> list[int]:
        """Return those that have taken a turn which is not stored yet."""
        roaming = [*filter(self._packed.__contains__, rows)]
        unsaved = [row for row in roaming if self._save_at[row] < math.inf]
        for row in roaming:
            self.end(row)
        return unsaved

    def leg(self, row: int) -> Leg:
        return self._table.leg(row)

    def with_progress(self, row: int, course: Any) -> Roam:
        roam: Roam = replace(course, progress=self._states["progress"].item(row))
        return roam

    def saved(self, row: int) -> None:
        self._save_at[row] = math.inf

    def steer(self, terrain_of: Callable[[int], Terrain | None], time: GameTime) -> None:
        """Start the legs that are due. Call it once game code has run, and before the walk."""
        if not self._packed:
            return
        table, searches, layer_of_row = self._table, self._searches, self._states["layer"]
        due = np.flatnonzero(self._turn_at <= time.now)
        due = due[np.argsort(self._turn_at[due], kind="stable")]
        due = delayed_first(due, self._delayed, layer_of_row, self._layers)
        is_delayed = np.zeros(len(due), np.bool_)
        for terrain, size, is_here in by_ground(layer_of_row[due], self._layers, terrain_of):
            nav = NO_TERRAIN if terrain is None else search_arrays(terrain)
            work = int(nav.work[0])
            is_delayed[is_here] = _turn(
                due[is_here],
                (self._states, self._points, self._turn_at, self._save_at),
                (table.legs, table.leg_changed),
                (nav, work + searches.work_left(Searcher.ROAMER)),
                (float(size.width), float(size.height)),
                (time.before, time.now),
            )
            searches.charge(Searcher.ROAMER, int(nav.work[0]) - work)
        self._delayed = due[is_delayed]
        searches.delayed_followers += len(self._delayed)

    def store_walks(self, commit: NextCommit, now: float) -> None:
        if not self._packed:
            return
        until = now + WALK_SAVED_WITHIN * commit.stores_every_walk
        rows = np.flatnonzero(self._save_at <= until)
        self._save_at[rows] = math.inf
        legs = self._table.legs[rows].view(f"V{LEG.itemsize}").tolist()
        progress = self._states["progress"][rows].astype(">u8").view("V8").tolist()
        courses = map(self._packed.__getitem__, rows.tolist())
        packed = map(b"".join, zip(legs, courses, progress, strict=True))
        commit.store_packed_walks(zip(self._table.id[rows].tolist(), packed, strict=True))

    def _compact_points(self, room: int) -> None:
        rows = np.fromiter(self._packed, np.int64)
        starts, counts = self._states["first_point"][rows], self._states["point_count"][rows]
        firsts, self._points_used = np.cumsum(counts) - counts, int(counts.sum())
        kept = self._points[np.arange(self._points_used) + np.repeat(starts - firsts, counts)]
        self._points = padded(kept, 2 * (self._points_used + room))
        self._states["first_point"][rows] = firsts


def warm_up() -> None:
    table, times = Table(), np.empty(0)
    roamers = np.empty(0, ROAMER), np.empty((0, 2)), times, times
    _turn(table.id, roamers, (table.legs, table.moved), (NO_TERRAIN, 0), (0.0, 0.0), (0.0, 0.0))


@kernel
def _turn(
    rows: Ints,
    roamers: tuple[Records, Floats, Floats, Floats],
    motion: tuple[Records, Flags],
    walls: tuple[NavGrid, int],
    size: tuple[float, float],
    tick: tuple[float, float],
) -> Flags:
    """Return which have to wait, since `nav.work` has reached its limit."""
    (states, points, turn_at, save_at), (legs, leg_changed) = roamers, motion
    (nav, last_work), (before, now), delayed = walls, tick, np.zeros(len(rows), np.bool_)
    for i, row in enumerate(rows):
        state, leg = states[row], legs[row]
        if turn_at[row] == -math.inf:
            turn_at[row] = _next_turn(state, leg)
        if turn_at[row] > now:
            continue
        x, y, start = leg.to_x, leg.to_y, max(turn_at[row], before)
        for _ in range(TRIES):
            state.progress += state.progress & 1  # on from a goal that it has reached
            goal_x, goal_y = _goal(state, points, size)
            to_x, to_y, in_sight = goal_x, goal_y, True
            if nav.blocked.size:
                to_x, to_y, in_sight = cast(nav, x, y, goal_x, goal_y)
            if not in_sight:
                if _is_in_area(state, points, x, y) or not reachable(nav, x, y, goal_x, goal_y):
                    state.progress += 2
                    continue
                if nav.work[0] >= last_work:
                    delayed[i] = True
                    break
                path = find_path(nav, x, y, goal_x, goal_y, SHORT_HORIZON)
                to_x, to_y = path[0, 0], path[0, 1]
            state.progress += in_sight
            length = math.hypot(to_x - x, to_y - y)
            if length == 0 and leg.until == math.inf and state.most_pause == 0:
                break  # it stands there already, so there is nothing to send or to store
            leg.x, leg.y, leg.start, leg.vx, leg.vy, leg.until = x, y, start, 0.0, 0.0, math.inf
            if length > 0:
                leg.vx = np.float32((to_x - x) / length * state.speed)
                leg.vy = np.float32((to_y - y) / length * state.speed)
                leg.facing = np.float32(math.atan2(to_y - y, to_x - x))
                leg.until, leg.to_x, leg.to_y = start + length / state.speed, to_x, to_y
            leg_changed[row], turn_at[row] = True, _next_turn(state, leg)
            save_at[row] = min(save_at[row], now + WALK_SAVED_WITHIN)
            break
    return delayed


@inlined
def _next_turn(state: Any, leg: Any) -> float:
    if state.speed < MIN_SPEED:
        return math.inf
    span = state.most_pause - state.least_pause
    pause = (state.least_pause + span * _chance(state, 2)) * (state.progress & 1)
    return float((leg.until if leg.until < math.inf else leg.start) + pause)


@inlined
def _goal(state: Any, points: Floats, size: tuple[float, float]) -> tuple[float, float]:
    first, count, number = state.first_point, state.point_count, state.progress >> 1
    if state.type != _CIRCLE and state.type != _RECTANGLE:
        place = number % (count if state.type == _LOOP else max(2 * count - 2, 1))
        at = first + (place if place < count else 2 * count - 2 - place)
        return points[at, 0], points[at, 1]
    across, up = 2 * _chance(state, 0) - 1, 2 * _chance(state, 1) - 1
    if state.type == _CIRCLE:
        distance, angle = math.sqrt(_chance(state, 0)), math.pi * up
        across, up = distance * math.cos(angle), distance * math.sin(angle)
    x = points[first, 0] + across * points[first + 1, 0]
    y = points[first, 1] + up * points[first + 1, 1]
    return min(max(x, 0.0), size[0]), min(max(y, 0.0), size[1])


@inlined
def _is_in_area(state: Any, points: Floats, x: float, y: float) -> bool:
    """A wanderer that is in its area takes only straight ways, since another might lead out."""
    if state.type != _CIRCLE and state.type != _RECTANGLE:
        return False
    dx, dy = abs(x - points[state.first_point, 0]), abs(y - points[state.first_point, 1])
    half_width, half_depth = points[state.first_point + 1, 0], points[state.first_point + 1, 1]
    if state.type == _CIRCLE:
        return bool(math.hypot(dx, dy) <= half_width + 1e-6)
    return bool(dx <= half_width + 1e-6 and dy <= half_depth + 1e-6)


@inlined
def _chance(state: Any, which: int) -> float:
    """One of the present goal's three numbers from 0 to 1."""
    return float(mixed(3 * (state.progress >> 1) + which, state.seed) >> np.uint64(11)) * 2.0**-53
