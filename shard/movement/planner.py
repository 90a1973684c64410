"""Plans walks: turns an order to go somewhere into legs that keep to the walls of a layer.

An *order* is a `Route` that is still waiting. A walk under way can be turned back into its order,
which is how it takes up a new speed or another layer's walls.
"""

import math

from msgspec.structs import replace

from shard.entities.course import Course, Pursuit, Roam, Route, Steered, WalkType
from shard.entities.layers import Layers
from shard.entities.leg import Leg
from shard.entities.owned import OwnedEntity
from shard.movement.roaming import MIN_SPEED
from shard.movement.searches import Searcher, Searches
from shard.movement.walls import Walls
from shard.movement.way_out import way_out
from shard.terrain import Point, Terrain

Motion = tuple[Leg, Course | None]

_UNTIL_BLOCKED = WalkType.UNTIL_BLOCKED


def awaits_search(course: Course | None) -> bool:
    return isinstance(course, Route) and course.waiting and course.speed > 0


def searcher_of(owned: OwnedEntity) -> Searcher:
    return Searcher.PLAYER if owned.kind.is_player else Searcher.OTHER


class WalkPlanner:
    """A `layer` here is one of the numbers of `Layers`."""

    def __init__(self, layers: Layers, walls: Walls, searches: Searches) -> None:
        self.layers, self.walls = layers, walls
        self.terrain = walls.terrain
        self._searches = searches

    def plan(self, owned: OwnedEntity, layer: int, leg: Leg, order: Route, time: float) -> Motion:
        """The walk that turns off `leg` at `time`, or `leg` and the order if that has to wait."""
        if order.speed == 0:
            return leg.stopped(time), None if order.fixed_speed else order
        found = self._find_way(owned, self.terrain(layer), leg, time, order)
        if found is None:
            return leg, order
        corners, unreached, ending = found
        if unreached and corners == [leg.at(time)] and self.walls.are_edited:
            must_reach = order.walk_type == WalkType.AROUND_WALLS
            if out := way_out(self.walls, layer, corners[0], unreached, must_reach):
                rest = replace(order, waypoints=(unreached,), waiting=False, leaves_wall=True)
                return leg.towards(*out, order.speed, time), rest
        x, y = corners[0]
        leg = leg.towards(x, y, order.speed, time)
        hook = ending if ending in owned.kind.hooks else None
        if not (hook or unreached or order.walk_type or order.fixed_speed):
            return leg, None
        ahead = tuple(corners[1:])
        return leg, Route(ahead, order.speed, hook, unreached, order.walk_type, order.fixed_speed)

    def can_reach(self, layer: int, start: Point, goal: Point) -> bool:
        terrain = self.terrain(layer)
        if terrain is None or terrain.is_reachable(start, goal):
            return True
        return way_out(self.walls, layer, start, goal, must_reach=True) is not None

    def out_of_wall(self, owned: OwnedEntity, time: float) -> Motion | None:
        """The first leg of a follower, a wanderer or a patrol that stands in a built wall."""
        leg, course = owned.leg, owned.course
        assert isinstance(course, Pursuit | Roam)
        if time < leg.until < math.inf or course.speed < MIN_SPEED:
            return None
        here = leg.at(time)
        if (out := way_out(self.walls, self.layers.of(owned), here, here, False)) is None:
            return None
        leg = leg.towards(*out, course.speed, time)
        if isinstance(course, Pursuit):
            return leg, _unaimed(course)
        return leg, replace(course, progress=course.progress & ~1)

    def into_the_open(
        self, owned: OwnedEntity, heading: Point, speed: float, time: float
    ) -> Motion | None:
        """The walk out of a built wall for a player that steers this way, if there is one."""
        (x, y), (dx, dy) = owned.leg.at(time), heading
        out = way_out(self.walls, self.layers.of(owned), (x, y), (x + dx, y + dy), False)
        return out and (owned.leg.towards(*out, speed, time), None)

    def _find_way(
        self, owned: OwnedEntity, terrain: Terrain | None, leg: Leg, time: float, order: Route
    ) -> tuple[list[Point], Point | None, str] | None:
        """Its corners, its `Route.goal` and the hook at its end. None if the search has to wait."""
        assert order.goal is not None
        arrival = "on_blocked" if order.walk_type is _UNTIL_BLOCKED else "on_arrive"
        if terrain is None:
            return [order.goal], None, arrival
        end = terrain.furthest(start := leg.at(time), order.goal)
        if end == order.goal:
            return [end], None, arrival
        goal = terrain.furthest(order.goal, order.goal)  # a walk ends just clear of a diagonal gap
        if end == goal:
            return [end], None, arrival
        if order.walk_type != WalkType.AROUND_WALLS:
            return [end], goal, "on_blocked"
        if not terrain.is_reachable(start, goal):
            return [start], goal, "on_blocked"
        path = self._searches.find_path(searcher_of(owned), owned, terrain, start, goal)
        if path is None:
            return None
        return (path, None, arrival) if path[-1] == goal else ([*path, goal], goal, arrival)

    def turn_corner(self, owned: OwnedEntity, route: Route, time: float) -> Motion:
        """The walk on from the end of the present leg, which is reached at `time`."""
        if len(route.waypoints) == 1 and route.goal is not None:
            order = replace(route, waypoints=(), hook=None, waiting=True, leaves_wall=False)
            return self.plan(owned, self.layers.of(owned), owned.leg, order, time)
        leg = owned.leg.towards(*route.waypoints[0], route.speed, time)
        return leg, replace(route, waypoints=route.waypoints[1:])

    def on_layer(self, owned: OwnedEntity, layer: int, motion: Motion, time: float) -> Motion:
        """The same walk or pursuit, among the walls of `layer`."""
        leg, course = motion
        if isinstance(course, Pursuit):
            return leg.stopped(time), _unaimed(course)
        if isinstance(course, Roam):
            return _interrupted(leg, course, time)
        if isinstance(course, Steered):
            return motion
        order = _order_behind(leg, course, time)
        return self.plan(owned, layer, leg.stopped(time), order, time) if order else motion

    def at_speed(
        self, owned: OwnedEntity, layer: int, motion: Motion, speed: float, time: float
    ) -> Motion:
        """The same walk or pursuit at another speed, unless it was given one of its own."""
        leg, course = motion
        keeps_pace = math.isclose(math.hypot(leg.vx, leg.vy), speed, rel_tol=1e-6)
        if isinstance(course, Steered) or (course is not None and course.fixed_speed):
            return motion
        if isinstance(course, Roam):
            is_same = course.speed == speed
            return motion if is_same else _interrupted(leg, replace(course, speed=speed), time)
        if keeps_pace and (course is None or course.speed == speed):
            return motion
        if isinstance(course, Pursuit):
            return leg.stopped(time), replace(_unaimed(course), speed=speed)
        order = _order_behind(leg, course, time)
        if order is None:
            return motion
        if order is course or speed == 0:
            return self.plan(owned, layer, leg.stopped(time), replace(order, speed=speed), time)
        return leg.towards(leg.to_x, leg.to_y, speed, time), course and replace(course, speed=speed)


def _order_behind(leg: Leg, route: Route | None, time: float) -> Route | None:
    """None if the walk is over, though its hook may have yet to run."""
    route = route or Route((), math.hypot(leg.vx, leg.vy), None, fixed_speed=False)
    if route.waiting:
        return route
    if not (route.waypoints or time < leg.until < math.inf):
        return None
    goal, walk_type = route.goal or (leg.to_x, leg.to_y), route.walk_type
    # A route that format 1 stored has no type, so that is worked out from the rest.
    if route.waypoints and not route.leaves_wall:
        goal, walk_type = route.waypoints[-1], WalkType.AROUND_WALLS
    elif route.hook == "on_blocked" and route.goal is None:
        walk_type = WalkType.UNTIL_BLOCKED
    return Route((), route.speed, None, goal, walk_type, route.fixed_speed, waiting=True)


def _interrupted(leg: Leg, roam: Roam, time: float) -> Motion:
    """A leg under way ends here, and the next one heads for the same goal. A pause goes on."""
    if not time < leg.until < math.inf:
        return leg, roam
    return leg.stopped(time), replace(roam, progress=roam.progress & ~1)


def _unaimed(pursuit: Pursuit) -> Pursuit:
    return replace(pursuit, progress=replace(pursuit.progress, aim_x=math.inf, aim_y=math.inf))
