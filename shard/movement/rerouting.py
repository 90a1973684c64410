"""Has the walks under way take notice of walls that have changed.

Whether a walk is planned again depends only on it and on the change, and so not on which region has
it. The arrays here only narrow down the walks that are looked at.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from shard.arrays import Flags, Floats, Ints, padded
from shard.clock import GameTime
from shard.entities.course import Pursuit, Roam, Route
from shard.entities.next_commit import NextCommit
from shard.entities.owned import EntitiesById, OwnedEntity
from shard.entities.parts import Adoption, EntityPart
from shard.entities.table import OWNED, Table
from shard.movement.movement import Movement
from shard.movement.planner import WalkPlanner
from shard.movement.pursuits import Pursuits
from shard.movement.walls import Change, cell_size
from shard.movement.way_out import RADII
from shard.terrain import Point, Terrain
from shard.terrain.changing import are_in_walls


@dataclass
class Rerouting(EntityPart):
    _entities: EntitiesById
    _table: Table
    _planner: WalkPlanner
    _movement: Movement
    _pursuits: Pursuits
    _next_commit: NextCommit
    _time: GameTime

    def __post_init__(self) -> None:
        self._walls, self._layers = self._planner.walls, self._planner.layers
        self._adopted: dict[int, OwnedEntity] = {}
        self._route_boxes: Floats = np.empty((0, 4))
        """By row: (x0, y0, x1, y1) around the last route with corners that it had."""

    def place(self, owned: OwnedEntity, adoption: Adoption) -> None:
        if self._walls.are_edited:
            self._adopted[owned.id] = owned

    def release(self, owned: OwnedEntity) -> None:
        self._adopted.pop(owned.id, None)

    def run(self, last_tick: int) -> None:
        """Call it when the tick's arrivals have been placed, and before its game code.

        Walks have gone on unchecked through any ticks that were skipped since `last_tick`.
        """
        if not self._walls.are_edited:
            return
        adopted, self._adopted = self._adopted, {}
        if changes := self._walls.changes():
            self._note_routes()
            near = adopted | self._movement.changed  # the table does not have these right yet
            for layer, its_changes in changes.items():
                self._pursuits.change_terrain(layer, self._walls.terrain)
                near |= self._near(layer, its_changes)
            for _, owned in sorted(near.items()):
                gap = owned.id not in adopted and self._movement.gap_before_wall(owned, last_tick)
                if gap:
                    self._movement.set_motion(owned, owned.leg.delayed(gap), owned.course)
                    self._plan_again(owned)
                    continue
                self._take_notice(owned, changes.get(self._layers.of(owned), []))
            for layer, its_changes in changes.items():
                self._let_out(layer, [change for change in its_changes if change.opens])
        for owned in adopted.values():
            if self._has_missed_a_wall(owned):
                self._plan_again(owned)

    def _note_routes(self) -> None:
        self._route_boxes = padded(self._route_boxes, len(self._table.id), math.nan)
        for owned in self._movement.new_routes.values():
            self._route_boxes[owned.row] = _box(self._way(owned))
        self._movement.new_routes.clear()

    def _near(self, layer: int, changes: list[Change]) -> dict[int, OwnedEntity]:
        table, rows = self._table, self._own_rows(layer)
        if not (len(rows) and changes):
            return {}
        here, routes = table.positions[rows, :2], self._route_boxes[rows]
        ends = np.column_stack((table.legs["to_x"][rows], table.legs["to_y"][rows]))
        points = np.stack((here, ends, routes[:, :2], routes[:, 2:], self._pursuits.aims(rows)))
        boxes = np.hstack((np.fmin.reduce(points), np.fmax.reduce(points)))
        is_near = np.logical_or.reduce([_touch(boxes, change) for change in changes])
        return {entity: self._entities[entity] for entity in table.id[rows[is_near]].tolist()}

    def _let_out(self, layer: int, openings: list[Change]) -> None:
        """Followers and roamers that are shut in a built wall may have a way out now."""
        table = self._table
        if not openings or not len(rows := self._own_rows(layer)):
            return
        if (terrain := self._walls.terrain(layer)) is None:
            return
        rows = rows[are_in_walls(terrain, table.positions[rows, :2])]
        if not len(rows):
            return
        here, reach = table.positions[rows, :2], RADII[-1] * cell_size(terrain)
        boxes = np.hstack((here - reach, here + reach))
        is_near = np.logical_or.reduce([_touch(boxes, change) for change in openings])
        for entity in sorted(set(table.id[rows[is_near]].tolist()) - self._movement.changed.keys()):
            owned = self._entities[entity]  # `Movement` leads out those whose walk has changed
            is_steered = isinstance(owned.own_course, Pursuit | Roam)
            if is_steered and (motion := self._planner.out_of_wall(owned, self._time.before)):
                self._movement.set_motion(owned, *motion)
                self._next_commit.store(owned)

    def _own_rows(self, layer: int) -> Ints:
        return np.flatnonzero((self._table.layer == layer) & (self._table.role == OWNED))

    def _take_notice(self, owned: OwnedEntity, changes: list[Change]) -> None:
        if not changes or (owned.own_course is None and owned.leg.until == math.inf):
            return
        way, course = self._way(owned), owned.course
        if isinstance(course, Pursuit) and course.progress.aim_x < math.inf:
            way.append((course.progress.aim_x, course.progress.aim_y))
        x0, y0, x1, y1 = _box(way)
        near = [
            opens
            for (left, low, right, high), opens, _ in changes
            if x0 <= right and left <= x1 and y0 <= high and low <= y1
        ]
        if not near or (terrain := self._walls.terrain(self._layers.of(owned))) is None:
            return
        if isinstance(course, Pursuit) or not _is_clear(terrain, self._planned(owned)):
            self._plan_again(owned)
        elif any(near) and isinstance(course, Route) and (course.waypoints or course.goal):
            self._plan_again(owned)  # it may get further now, or there sooner

    def _has_missed_a_wall(self, owned: OwnedEntity) -> bool:
        """In a fault, its last region may not have known of an edit, or not have stored a turn."""
        if (leg := owned.leg).until == math.inf:
            return False
        terrain = self._walls.terrain(self._layers.of(owned))
        if terrain is None or _is_clear(terrain, way := self._planned(owned)):
            return False
        # Only from its start is a leg exactly the line that was planned. One from within a wall is
        # the way out.
        return terrain.is_free(leg[:2]) and not _is_clear(terrain, [leg[:2], *way[1:]])

    def _plan_again(self, owned: OwnedEntity) -> None:
        motion, layer = (owned.leg, owned.course), self._layers.of(owned)
        again = self._planner.on_layer(owned, layer, motion, self._time.before)
        if again is not motion or isinstance(motion[1], Roam):
            self._movement.set_motion(owned, *again)
            self._next_commit.store(owned)

    def _way(self, owned: OwnedEntity) -> list[Point]:
        """Where it is, and the ends of the legs that it has left."""
        leg, course = owned.leg, owned.own_course
        corners = course.waypoints if isinstance(course, Route) else ()
        return [leg.at(self._time.before), (leg.to_x, leg.to_y), *corners]

    def _planned(self, owned: OwnedEntity) -> list[Point]:
        """Its way, without a last stretch that has yet to be searched."""
        way, course = self._way(owned), owned.own_course
        return way[:-1] if isinstance(course, Route) and course.waypoints and course.goal else way


def _box(points: list[Point]) -> tuple[float, float, float, float]:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def _touch(boxes: Floats, change: Change) -> Flags:
    (x0, y0, x1, y1), (left, low, right, high) = boxes.T, change.area
    touches: Flags = (x0 <= right) & (left <= x1) & (y0 <= high) & (low <= y1)
    return touches


def _is_clear(terrain: Terrain, way: list[Point]) -> bool:
    return all(terrain.line_of_sight(start, end) for start, end in pairwise(way))
