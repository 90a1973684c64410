"""The part of the entity API that moves it."""

import math
from collections.abc import Callable, Sequence, Sized
from inspect import isfunction
from numbers import Real
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import Field

from shard.entities.course import Course, Pursuit, Roam, RoamType, Route, WalkType
from shard.entities.leg import Leg
from shard.entities.owned import OFF_MAP, OwnedEntity
from shard.game.api_base import entity_id
from shard.game.context import ShardContext
from shard.game.stored_object import StoredObject
from shard.game.transaction import EntityTransaction
from shard.game.walls import edit_walls
from shard.maps import MapSettings, checked_altitude, checked_facing
from shard.schema.class_caches import class_cache
from shard.schema.errors import GameError
from shard.schema.handlers import own_function, parameters_of
from shard.schema.kinds import Kind
from shard.schema.migrations import gives_way
from shard.schema.properties import server
from shard.terrain import Point, Terrain

F = TypeVar("F", bound=Callable[..., Any])

MAX_PATROL = 256

_RELOCATION = "_worldshard_relocation"
_STRAIGHT = WalkType.STRAIGHT


def _facing(entity: StoredObject) -> float:
    """In radians from -pi to pi: 0 along +x, and counter-clockwise.

    Each new stretch of a walk turns it that way, so set it after `move_to` to walk sideways.
    """
    return entity._current_transaction.facing


def _face(entity: StoredObject, angle: float) -> None:
    transaction = entity._current_transaction
    transaction.motion = transaction.leg.turned(checked_facing(angle)), transaction.course


class Walker(StoredObject):
    speed: Annotated[float, Field(ge=0)] = server(5.0)
    """Walking speed in units a second, also for a walk under way that was not given its own."""

    @property
    def position(self) -> tuple[float, float]:
        """Where it stood on the previous tick, or where it has just teleported."""
        return self._current_transaction.place[:2]

    if TYPE_CHECKING:  # a checker takes no decorator on top of `property`

        @property
        def map(self) -> str: ...

        @property
        def instance(self) -> str | None: ...

        @property
        def facing(self) -> float: ...

        @facing.setter
        def facing(self, angle: float) -> None: ...

    else:

        @gives_way
        @property
        def map(self):
            """The name of its map, or of the one that it has just teleported to."""
            return self._current_transaction.zone.map

        @gives_way
        @property
        def instance(self):
            """The name of its instance of that map, if that is instanced."""
            return self._current_transaction.zone.instance

        facing = gives_way(property(_facing, _face))

    @property
    def altitude(self) -> float:
        """Its height, which views with height take into account. Walking keeps it."""
        return self._current_transaction.place[2]

    @altitude.setter
    def altitude(self, altitude: float) -> None:
        transaction = self._current_transaction
        leg = transaction.leg._replace(z=checked_altitude(altitude))
        transaction.motion = leg, transaction.course

    @property
    def velocity(self) -> tuple[float, float]:
        return self._current_transaction.velocity

    @property
    def following(self) -> int | None:
        course = self._current_transaction.course
        return course.target if isinstance(course, Pursuit) else None

    @property
    def terrain(self) -> Terrain | None:
        """The terrain of its layer, with the walls as they are on this tick."""
        return _terrain(self._current_transaction)

    def distance_to(self, other: "Walker | Sequence[float]") -> float:
        """On the map's plane, to an entity or a point."""
        return math.dist(point_of(self), point_of(other))

    def has_line_of_sight(self, other: "Walker | Sequence[float]") -> bool:
        """Whether no blocked cell of the terrain lies between it and an entity or a point."""
        terrain, end = _terrain(self._current_transaction), point_of(other)
        return terrain is None or terrain.line_of_sight(point_of(self), end)

    @gives_way
    def set_walls(
        self, corner: Sequence[float], other_corner: Sequence[float], *, blocked: bool = True
    ) -> None:
        """Block or free the cells of its terrain that a rectangle overlaps, three ticks later."""
        transaction = self._current_transaction
        edit_walls(transaction, transaction.read("layer"), corner, other_corner, blocked)

    def move_to(self, x: float, y: float, speed: float | None = None) -> None:
        """Walk in a straight line until `on_arrive` or, at a wall, `on_blocked`."""
        transaction = self._current_transaction
        goal = _nearest_on_map(x, y, transaction.map)
        _start_walk(transaction, goal, _STRAIGHT, speed)

    def navigate_to(self, x: float, y: float, speed: float | None = None) -> bool:
        """Walk there around the walls. If there is no way, change nothing and return False."""
        transaction = self._current_transaction
        planner, goal = transaction.context.planner, _nearest_on_map(x, y, transaction.map)
        if not planner.can_reach(transaction.layer, transaction.place[:2], goal):
            return False
        _start_walk(transaction, goal, WalkType.AROUND_WALLS, speed)
        return True

    def set_velocity(self, vx: float, vy: float) -> None:
        """Keep going, in units a second, until `on_blocked` at a wall or the map's edge."""
        transaction, speed = self._current_transaction, math.hypot(vx, vy)
        if not speed < math.inf:
            raise ValueError(f"a velocity must be finite, not ({vx}, {vy})")
        (x, y, _), size = transaction.place, transaction.map
        dx, dy = (vx / speed, vy / speed) if speed else (0.0, 0.0)
        axes = (x, dx, size.width), (y, dy, size.height)
        far = min((((d > 0) * side - at) / d for at, d, side in axes if d), default=0.0)
        edge = _nearest_on_map(x + dx * far, y + dy * far, size)
        _start_walk(transaction, edge, WalkType.UNTIL_BLOCKED, speed)

    def follow(
        self,
        target: "int | Walker",
        distance: float = 0.0,
        speed: float | None = None,
        *,
        lose_hidden: bool = False,
        no_way: Callable[[int], object] | None = None,
    ) -> None:
        """Keep within `distance` of an entity, around the walls, until told otherwise.

        If that is gone, on another layer or past the reach of its queries, `on_lost` runs.

        Args:
            lose_hidden: Also lose a target that hides from this entity, by stealth or `seen`.
            no_way: One of its own methods, to run with the target's id when walls have cut that
                off. The follower then stands, and goes on as soon as there is a way.
        """
        transaction = self._current_transaction
        if not 0 <= distance < math.inf:
            raise ValueError(f"cannot follow at a distance of {distance}")
        if no_way is not None and len(parameters_of(own_function(type(self), no_way))) != 1:
            raise TypeError(f"{no_way.__name__} must take one argument, the target's id")
        options = speed is not None, bool(lose_hidden), no_way.__name__ if no_way else None
        pursuit = Pursuit(entity_id(target), float(distance), _speed(transaction, speed), *options)
        transaction.motion = transaction.leg, pursuit

    @gives_way
    def wander(
        self,
        radius: float | tuple[float, float],
        *,
        around: "Walker | Sequence[float] | None" = None,
        speed: float | None = None,
        pause: float | tuple[float, float] = 0.0,
    ) -> None:
        """Walk from one random point of an area to the next, until told otherwise.

        Args:
            radius: Of a circle, or the (half_width, half_depth) of a rectangle.
            around: The area's centre, which stays where it is. By default, where this stands.
            pause: The seconds to stand at each point, or the (least, most) to choose from.
        """
        transaction = self._current_transaction
        centre = _roam_point(transaction, self if around is None else around)
        area = RoamType.RECTANGLE if isinstance(radius, Sequence) else RoamType.CIRCLE
        half_size = _two_amounts(radius, "a radius to wander in")
        _start_roam(transaction, area, (centre, half_size), speed, pause)

    @gives_way
    def patrol(
        self,
        points: "Sequence[Walker | Sequence[float]]",
        *,
        loop: bool = True,
        speed: float | None = None,
        pause: float | tuple[float, float] = 0.0,
    ) -> None:
        """Walk to each point in turn, around the walls, until told otherwise.

        Args:
            loop: Whether the first point follows the last. If not, it goes back and forth.
            pause: The seconds to stand at each point, or the (least, most) to choose from.
        """
        transaction = self._current_transaction
        if not 2 <= len(points) <= MAX_PATROL:
            raise ValueError(f"a patrol has 2 to {MAX_PATROL} points, not {len(points)}")
        on_map = tuple(_roam_point(transaction, point) for point in points)
        order = RoamType.LOOP if loop else RoamType.BACK_AND_FORTH
        _start_roam(transaction, order, on_map, speed, pause)

    def stop(self) -> None:
        transaction = self._current_transaction
        transaction.motion = transaction.leg.stopped(transaction.context.time.before), None

    def teleport(
        self,
        x: float,
        y: float,
        altitude: float | None = None,
        *,
        map: str | None = None,
        instance: str | None = None,
    ) -> None:
        """Stand at (x, y) from the next tick on, however far away that is, or on another map.

        A change of `layer`, `seen`, `stealth` or reveals in the same tick takes effect with it.
        The first entity to enter an instance opens it.
        """
        transaction = self._current_transaction
        time, maps, zone = (
            transaction.context.time,
            transaction.context.maps,
            transaction.latest.zone,
        )
        entered = zone if map is None and instance is None else maps.zone(zone, map, instance)
        start = time.before if transaction.owned.row == OFF_MAP else time.after
        place = x, y, transaction.leg.z if altitude is None else altitude
        landing = maps[entered.map].on_map(place)
        transaction.motion = Leg.standing(*landing, start, transaction.facing), None
        if entered is not zone:
            staged = transaction.stage()
            staged.zone, staged.camera = entered, staged.camera if entered == zone else None

    def on_arrive(self) -> None:
        """It has reached the end of a `move_to` or a `navigate_to`."""

    def on_blocked(self) -> None:
        """A wall has ended its walk, or the map's edge its `set_velocity`."""

    def on_lost(self, target: int) -> None:
        """It can no longer follow `target`, and has stopped."""


def relocation(method: F) -> F:
    """Mark the method that says where an entity goes when its place is gone. It should teleport.

    That is when its instance has closed, or its map has been removed or has shrunk.
    """
    if len(parameters_of(method)) != 0:
        raise GameError(f"{method.__qualname__} is marked @relocation, so it takes only `self`")
    setattr(method, _RELOCATION, True)
    return method


@class_cache
def relocation_of(cls: type) -> str | None:
    """The name of the marked method. A subclass's comes first."""
    members = (item for parent in cls.__mro__ for item in vars(parent).items())
    return next((name for name, m in members if isfunction(m) and hasattr(m, _RELOCATION)), None)


def moves_by_default(kind: Kind) -> bool:
    """Whether none of the game's code runs when a client of this kind asks to move."""
    return "on_move" not in kind.hooks and kind.cls.move_to is Walker.move_to


def default_move(
    context: ShardContext, owned: OwnedEntity, x: float, y: float
) -> tuple[Leg, Course | None]:
    """What `Player.on_move` would do, without a transaction."""
    goal = _nearest_on_map(x, y, context.maps[owned.zone.map])
    speed, planner = min(owned.prop("speed"), context.settings.max_speed), context.planner
    order = Route((), float(speed), None, goal, _STRAIGHT, False, True)
    return planner.plan(owned, planner.layers.of(owned), owned.leg, order, context.time.before)


def revise_walk(transaction: EntityTransaction) -> None:
    """At the end of a handler, bring its entity's walk into line with its `speed` and `layer`."""
    owned, writes, context = transaction.owned, transaction.writes, transaction.context
    planner, time = context.planner, context.time.before
    motion = before = transaction.leg, transaction.course
    layer = transaction.layer
    if "speed" in writes:
        motion = planner.at_speed(owned, layer, motion, _speed(transaction, None), time)
    # A walk that this handler started may have been planned on a layer that it has left again.
    if "layer" in writes and (transaction.motion is not None or layer != planner.layers.of(owned)):
        motion = planner.on_layer(owned, layer, motion, time)
    if motion is not before:
        transaction.motion = motion


def point_of(other: Walker | Sequence[float]) -> Point:
    """Where an entity stands, or the x and y of a point."""
    place = other._current_transaction.place if isinstance(other, Walker) else other
    try:
        x, y, *_ = place
    except (TypeError, ValueError):
        hint = "; get the entity of an id with self.find(Class, id)" * isinstance(other, int)
        raise TypeError(f"{other!r:.80} is not an entity or a point (x, y){hint}") from None
    return x, y


def _nearest_on_map(x: float, y: float, size: MapSettings) -> Point:
    if 0 < x <= size.width and 0 < y <= size.height:
        return float(x), float(y)
    if x != x or y != y:
        raise ValueError(f"cannot walk to ({x}, {y})")
    return float(min(max(x, 0.0), size.width)), float(min(max(y, 0.0), size.height))


def _speed(transaction: EntityTransaction, speed: float | None) -> float:
    speed = transaction.read("speed") if speed is None else speed
    if not speed >= 0:
        raise ValueError(f"cannot walk at speed {speed}")
    limit = transaction.context.settings.max_speed
    return float(speed if speed < limit else limit)


def _terrain(transaction: EntityTransaction) -> Terrain | None:
    return transaction.context.planner.terrain(transaction.layer)


def _start_walk(
    transaction: EntityTransaction, goal: Point, walk_type: WalkType, speed: float | None
) -> None:
    context, fixed_speed = transaction.context, speed is not None
    order = Route((), _speed(transaction, speed), None, goal, walk_type, fixed_speed, True)
    owned, layer, leg = transaction.owned, transaction.layer, transaction.leg
    transaction.motion = context.planner.plan(owned, layer, leg, order, context.time.before)


def _start_roam(
    transaction: EntityTransaction,
    roam_type: RoamType,
    points: tuple[Point, ...],
    speed: float | None,
    pause: float | tuple[float, float],
) -> None:
    least, most = _two_amounts(pause, "a pause")
    if least > most:
        raise ValueError(f"a pause is (least, most), not {pause}")
    pace, seed = (_speed(transaction, speed), speed is not None), transaction.random.getrandbits(62)
    standing = transaction.leg.stopped(transaction.context.time.before)
    transaction.motion = standing, Roam(roam_type, points, *pace, (least, most), seed)


def _roam_point(transaction: EntityTransaction, given: Walker | Sequence[float]) -> Point:
    if not (isinstance(given, Walker) or (isinstance(given, Sized) and len(given) in (2, 3))):
        raise ValueError(f"a place to walk to is an entity or a point (x, y), not {given!r:.80}")
    return transaction.map.on_map(point_of(given))[:2]


def _two_amounts(given: float | Sequence[float], what: str) -> tuple[float, float]:
    amounts = given if isinstance(given, Sequence) else (given, given)
    if len(amounts) != 2 or not all(isinstance(n, Real) and 0 <= n <= 1e9 for n in amounts):
        raise ValueError(f"{what} is a number from 0, or a pair of them, not {given!r:.80}")
    return float(amounts[0]), float(amounts[1])
