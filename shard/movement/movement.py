"""Moves a region's own entities: puts their walks into the table, and takes them round corners.

Game code changes an entity's walk at once, but the table only gets it in `apply_changes`. So until
the tick's game code has run, queries show everyone as of the previous tick.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from shard.budget import TickBudget
from shard.clock import GameTime
from shard.entities import positions
from shard.entities.course import Course, Pursuit, Roam, Route, Steered
from shard.entities.leg import Leg
from shard.entities.next_commit import NextCommit
from shard.entities.owned import OFF_MAP, EntitiesById, OwnedEntity
from shard.entities.parts import Adoption, EntityPart
from shard.entities.schedule import SLACK, Schedule
from shard.entities.table import OWNED, Table
from shard.entities.updates import Updates
from shard.movement.planner import WalkPlanner, awaits_search, searcher_of
from shard.movement.pursuits import Pursuits
from shard.movement.roaming import Roamers
from shard.movement.searches import Searches
from shard.movement.steering import PlayerSteering

Hooks = Iterator[tuple[OwnedEntity, str, tuple[int, ...]]]
"""Hooks that are due: entity, name and arguments. The caller runs each before it takes the next."""


@dataclass
class Movement(EntityPart):
    _entities: EntitiesById
    _table: Table
    _updates: Updates
    _planner: WalkPlanner
    _searches: Searches
    _pursuits: Pursuits
    _roamers: Roamers
    steering: PlayerSteering
    _next_commit: NextCommit
    _budget: TickBudget
    _time: GameTime

    def __post_init__(self) -> None:
        self.teleporting: dict[int, OwnedEntity] = {}
        """The entities that teleported in this tick, and are still shown where they were."""
        self.changed: dict[int, OwnedEntity] = {}
        """Those whose walk the table does not have yet."""
        self.new_routes: dict[int, OwnedEntity] = {}
        """Those that have had a route with corners since `Rerouting` last looked."""
        self._turned: dict[int, list[tuple[float, float, float]]] = {}
        """By entity: its `Updates.corners` so far. A new one has no row yet."""
        self._shown = self._time.now
        """The time of the last tick that this region has run."""
        self._hook_due = partial(_hook_due, delay=self._time.of(1))
        self._corners = Schedule(self._entities, _corner_due)
        self._arrivals = Schedule(self._entities, self._hook_due)

    def begin_tick(self, last_tick: int) -> list[OwnedEntity]:
        """Land the previous tick's teleports, and return those entities."""
        self._shown = min(self._time.of(last_tick), self._time.before)
        self._searches.begin_tick()
        landed = list(self.teleporting.values())
        for owned in landed:
            self._table.set_leg(owned.row, owned.leg)
        self.changed |= self.teleporting
        self.teleporting.clear()
        return landed

    def set_motion(self, owned: OwnedEntity, leg: Leg, course: Course | None) -> None:
        owned.set_motion(leg, course)
        self.changed[owned.id] = owned
        if course is not None:
            self._schedule(owned)
        if leg.start > self._time.now:
            self.teleporting[owned.id] = owned
            self._next_commit.store(owned)
        else:
            self._next_commit.store_walk(owned)

    def follow_routes(self) -> Hooks:
        """Run the searches whose turn has come, turn corners, and end the walks that are over."""
        time, planner = self._time, self._planner
        for entity in self._searches.next_in_line():
            owned = self._entities.get(entity)
            if owned and isinstance(order := owned.own_course, Route) and awaits_search(order):
                layer = planner.layers.of(owned)
                self.set_motion(owned, *planner.plan(owned, layer, owned.leg, order, time.before))
        self.turn_due_corners()
        # After skipped ticks too, a walk's last stretch meets the traps before its hook runs.
        for owned in self._arrivals.run_due(self._shown + time.of(1) + SLACK, self._budget):
            route = owned.own_course
            assert isinstance(route, Route)
            owned.set_motion(owned.leg.as_of(self._hook_due(owned)), None)
            self._next_commit.store(owned)
            yield owned, str(route.hook), ()
            if owned.id in self._entities:
                self._turn_corners(owned)

    def turn_due_corners(self) -> None:
        for owned in self._corners.take_due(self._time.now + SLACK):
            self._turn_corners(owned)

    def steer_followers(self) -> Hooks:
        """Call it after `apply_changes`."""
        outcomes = self._pursuits.steer(self._entities, self._time)
        for entity in outcomes.unsaved:
            self._next_commit.store_walk(self._entities[entity])
        for entity in outcomes.lost:
            if self._budget.is_spent():
                break  # the next tick finds the others lost again
            owned = self._entities[entity]
            pursuit = owned.own_course
            assert isinstance(pursuit, Pursuit)
            self.set_motion(owned, owned.leg.stopped(self._time.before), None)
            self._next_commit.store(owned)
            yield owned, "on_lost", (pursuit.target,)
        for entity in outcomes.cut_off:
            owned = self._entities[entity]
            pursuit = owned.own_course
            assert isinstance(pursuit, Pursuit)
            self._next_commit.store(owned)
            if pursuit.no_way:
                method = owned.kind.renamed_methods.get(pursuit.no_way, pursuit.no_way)
                yield owned, method, (pursuit.target,)

    def apply_changes(self) -> None:
        """Put the changed walks into the table. Every entity must have been placed."""
        if not self.changed:
            return
        if self._planner.walls.are_edited:
            self._lead_out_of_walls()
        changed, self.changed = self.changed, {}
        self._pursuits.end_all(rows := [owned.row for owned in changed.values()])
        self.steering.end_all(rows)
        for row in self._roamers.end_all(rows):  # that turn cannot wait as long as the new walk
            self._next_commit.store(changed[self._table.id.item(row)])
        walkers = [owned for owned in changed.values() if owned.id not in self.teleporting]
        if not walkers:
            return
        legs = b"".join([o.leg.pack() if o.steered_by else o.packed_leg for o in walkers])
        positions.set_legs(self._table, [owned.row for owned in walkers], legs, self._time.before)
        for owned in walkers:
            if owned.own_course is None:
                continue
            if isinstance(course := owned.course, Pursuit):
                layer = self._planner.layers.of(owned)
                self._pursuits.start(owned, course, layer, self._planner.terrain(layer))
            elif isinstance(course, Roam):
                self._roamers.start(owned, course)
            elif isinstance(course, Steered):
                self.steering.start(owned, course)
            elif awaits_search(course):
                self._searches.wait(searcher_of(owned), owned)

    def walk(self) -> None:
        """Put everyone where they are on this tick. Call it after `apply_changes`."""
        self._roamers.steer(self._planner.terrain, self._time)
        self._let_players_steer()
        self._note_corners()
        positions.walk(self._table, OWNED, self._time.now)
        self.steering.store_walks(self._next_commit)
        self._roamers.store_walks(self._next_commit, self._time.now)

    def save(self, owned: OwnedEntity, new_owner: int | None) -> None:
        if new_owner is None:
            before = self._time.before
            owned.set_motion(owned.leg.stopped(before)._replace(start=before), None)

    def restore(self, owned: OwnedEntity, adoption: Adoption) -> None:
        if pause := adoption.pause or self.gap_before_wall(owned, adoption.last_tick):
            # It goes on from where it was last seen.
            owned.set_motion(owned.leg.delayed(pause), owned.course)
            self._next_commit.store_walk(owned)
            self._next_commit.stores_every_walk = True
        self._schedule(owned)

    def place(self, owned: OwnedEntity, adoption: Adoption) -> None:
        if isinstance(owned.course, Pursuit | Roam | Steered) or awaits_search(owned.course):
            self.changed[owned.id] = owned

    def release(self, owned: OwnedEntity) -> None:
        self.changed.pop(owned.id, None)
        self.new_routes.pop(owned.id, None)
        self.teleporting.pop(owned.id, None)
        if owned.steered_by:
            owned.set_motion(owned.leg, owned.course)
        self._pursuits.end(owned.row)
        self._roamers.end(owned.row)

    def gap_before_wall(self, owned: OwnedEntity, last_tick: int) -> float:
        """The seconds that it has walked unseen since `last_tick` if that met a wall, or else 0."""
        planner, time, leg = self._planner, self._time, owned.leg
        if not (planner.walls.are_edited and 0 <= last_tick < time.tick - 1):
            return 0.0
        since = max(time.of(last_tick), leg.start)
        start, end = leg.at(since), leg.at(time.before)
        if start == end or not planner.layers.maps.has(owned.zone):
            return 0.0
        terrain = planner.terrain(planner.layers.of(owned))
        return 0.0 if terrain is None or terrain.line_of_sight(start, end) else time.before - since

    def resume_after(self, pause: float) -> None:
        """Have every walk go on from where it was last shown."""
        table = self._table
        walking = (table.role == OWNED) & (table.legs["until"] < np.inf)
        for entity in table.id[walking].tolist():
            owned = self._entities[entity]
            self.set_motion(owned, owned.leg.delayed(pause), owned.course)
            table.set_leg(owned.row, owned.leg)  # it keeps this one if it now teleports
        self._next_commit.stores_every_walk = True  # as stored, they would run on through the pause

    def check_invariants(self) -> None:
        self._corners.check_invariants()
        self._arrivals.check_invariants()
        places, now = self._table.positions[:, :2].tolist(), self._time.now
        for owned in self._entities.values():
            if owned.row != OFF_MAP and owned.id not in self.teleporting:
                shown = tuple(places[owned.row])
                assert shown == owned.leg.at(now), f"entity {owned.id} is shown off its leg"
                steered = isinstance(owned.own_course, Pursuit | Roam | Steered)
                assert steered == bool(owned.steered_by), f"entity {owned.id} is steered wrongly"

    def _schedule(self, owned: OwnedEntity) -> None:
        if isinstance(route := owned.own_course, Route):
            if route.waypoints:
                self._corners.update(owned)
                self.new_routes[owned.id] = owned
            else:
                self._arrivals.update(owned)

    def _let_players_steer(self) -> None:
        """A step ends any walk of the game's. One that only turns leaves such a walk alone."""
        steering, before = self.steering, self._time.before
        steering.take_in(self.teleporting.values())
        for entity, way, in_wall in steering.asking():
            owned = self._entities[entity]
            leg = owned.leg.as_of(before)
            if way and in_wall:
                speed = steering.speed_of(owned)
                if motion := self._planner.into_the_open(owned, way, speed, before):
                    self.set_motion(owned, *motion)
            elif way or (owned.own_course is None and leg.until == math.inf):
                steering.take_over(owned)
                self.set_motion(owned, leg.stopped(before), Steered(0, *leg.at(before)))
        self.apply_changes()
        steering.run(self._planner.terrain)

    def _note_corners(self) -> None:
        """Keep the starts of the legs that have been replaced, or that the walk will end."""
        table, corners = self._table, self._updates.corners
        for entity, turned in self._turned.items():
            if entity in table.row_of:
                corners[table.row_of[entity]] = turned
        self._turned.clear()
        # A path begins where the last tick showed the entity, so a leg from there adds no corner.
        # Most followers walk such a leg on every tick.
        rows = table.leg_changed.nonzero()[0]
        rows = rows[table.legs["start"][rows] > self._shown]
        if table.added:
            rows = np.union1d(rows, table.added)
        for row in rows[table.legs["until"][rows] <= self._time.now].tolist():
            leg = table.leg(row)
            if leg.start >= self._shown and table.role[row] == OWNED:
                corners.setdefault(row, []).append((leg.start, leg.x, leg.y))

    def _lead_out_of_walls(self) -> None:
        for owned in list(self.changed.values()):
            is_steered = isinstance(owned.own_course, Pursuit | Roam)
            if not is_steered or owned.id in self.teleporting:
                continue
            if motion := self._planner.out_of_wall(owned, self._time.before):
                self.set_motion(owned, *motion)

    def _turn_corners(self, owned: OwnedEntity) -> None:
        while isinstance(route := owned.own_course, Route) and route.waypoints:
            if (reached := _corner_due(owned)) > self._time.now:
                self._corners.update(owned)
                break
            if (leg := owned.leg).start >= self._shown:
                self._turned.setdefault(owned.id, []).append((leg.start, leg.x, leg.y))
            self.set_motion(owned, *self._planner.turn_corner(owned, route, reached))


def _corner_due(owned: OwnedEntity) -> float:
    """A corner is turned within its tick, whatever the budget."""
    route = owned.own_course
    return _end_of(owned.leg) if isinstance(route, Route) and route.waypoints else math.inf


def _hook_due(owned: OwnedEntity, delay: float) -> float:
    """The hook at the end of a route runs a tick later, when `position` is there."""
    route = owned.own_course
    has_hook = isinstance(route, Route) and route.hook and not route.waypoints
    return _end_of(owned.leg) + delay if has_hook else math.inf


def _end_of(leg: Leg) -> float:
    return leg.until if leg.until < math.inf else leg.start
