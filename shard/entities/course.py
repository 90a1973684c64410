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


Course = Route | Pursuit
