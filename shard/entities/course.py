"""A course: what an entity is to do about moving, beyond its present leg.

These records are stored, so a new field goes last and has a default.
"""

import math
from enum import IntEnum

import msgspec

Point = tuple[float, float]


class WalkType(IntEnum):
    STRAIGHT = 0
    AROUND_WALLS = 1
    UNTIL_BLOCKED = 2


class Route(msgspec.Struct, tag=0, frozen=True, gc=False, array_like=True):
    """A walk to a point. A leg without a course is a straight walk at the entity's `speed`."""

    waypoints: tuple[Point, ...]
    """The corners after the end of the present leg."""
    speed: float
    hook: str | None
    """The name of the hook to run at the end."""
    goal: Point | None = None
    """The goal, if the planned legs stop short of it. In a route with waypoints it is also the
    last waypoint, and the rest of the path is searched when the one before it is reached."""
    walk_type: WalkType = WalkType.STRAIGHT
    fixed_speed: bool = True
    """If not, the walk follows the entity's `speed` property."""
    waiting: bool = False
    """It has not set off: its speed is 0, or its search for a path has not had its turn."""
    leaves_wall: bool = False
    """The present leg leads out of a wall, and the way to `goal` is planned at its end."""


class PursuitProgress(msgspec.Struct, frozen=True, gc=False, array_like=True):
    """The state of a pursuit, so that another region can go on with it tick for tick."""

    missed: int = 0
    """For how many ticks in a row the target has been missing."""
    aim_x: float = math.inf
    """Where the target was when the present leg was chosen."""
    aim_y: float = math.inf
    detour: bool = False
    """The present leg ends at a corner of the way."""
    cut_off: bool = False
    """No way leads to the target."""


class Pursuit(msgspec.Struct, tag=1, frozen=True, gc=False, array_like=True):
    target: int
    distance: float
    speed: float
    fixed_speed: bool = True
    lose_hidden: bool = False
    no_way: str | None = None
    """The method to run when the target is cut off."""
    progress: PursuitProgress = PursuitProgress()


class RoamType(IntEnum):
    CIRCLE = 0
    RECTANGLE = 1
    LOOP = 2
    BACK_AND_FORTH = 3


class Roam(msgspec.Struct, tag=2, frozen=True, gc=False, array_like=True):
    """Wandering in an area, or a patrol. Unlike the other courses, it keeps `progress` last."""

    roam_type: RoamType
    points: tuple[Point, ...]
    """Those of a patrol, or an area's centre and then its half-width and half-depth."""
    speed: float
    fixed_speed: bool
    pause: tuple[float, float]
    """The least and the most seconds that it stands at each goal."""
    seed: int
    progress: int = 0
    """Twice the number of its present goal, and one more if the present leg ends there."""


def pack_without_progress(roam: Roam) -> bytes:
    """Its encoding, less the eight bytes of a big-endian `progress`."""
    return msgspec.msgpack.encode(msgspec.structs.replace(roam, progress=1 << 62))[:-8]


class Steered(msgspec.Struct, tag=3, frozen=True, gc=False, array_like=True):
    """Its client steers it. The client can only predict from exactly this place."""

    step: int
    """The number of the last step that has run."""
    x: float
    y: float


Course = Route | Pursuit | Roam | Steered
