"""The kernel behind queries along a ray and in a cone. A ray is a cone of no width."""

import math
from typing import NamedTuple

import numpy as np

from shard.aoi.containers.arrays import Slots
from shard.aoi.indexes.spatial_hash import HashCells, find_in_box
from shard.arrays import Flags, Floats, Records
from shard.compiled import brief, subroutine
from shard.entities.history import position_at
from shard.interest.search import Columns, describe_first
from shard.terrain.nav_grid import NavGrid
from shard.terrain.rays import free_fraction, to_free_point

NOW = -1.0
"""The tick of a query that does not rewind."""

_TOUCH = 1e-7
"""A line that passes this close touches, so that rounding does not miss a point."""


class Cone(NamedTuple):
    x: float
    y: float
    heading: float
    half_angle: float
    length: float
    reach: float
    """Only those whose centre is within this of (x, y) count, since others may have no ghost."""
    tick: float
    most_moved: float
    """Nobody is further than this from where it stood on `tick`."""
    largest_radius: float


@brief
def search_cone(
    index: tuple[Records, HashCells, Slots],
    table: Columns,
    bodies: tuple[Flags, Floats, Floats, Floats],
    nav: NavGrid,
    shape: tuple[float, ...],
    asker: int,
    layer: int,
    heap: Floats,
    found: Records,
) -> int:
    """Fill `found` like `search`, in the order in which a shot would reach them.

    `shape` is a `Cone`. `bodies` are whether each kind is wanted, the radius of each kind, that of
    each row if it has its own, and the trails.
    """
    (entities, cells, slots), (wanted, kind_radii, own_radii, trails) = index, bodies
    x, y, heading, half_angle, length, reach, tick, most_moved, largest_radius = shape
    ids, kinds, positions = table[0], table[1], table[2]
    x0, y0, x1, y1 = x - length, y - length, x + length, y + length
    if half_angle < 0.5:
        to_x, to_y = x + length * math.cos(heading), y + length * math.sin(heading)
        wide = length * half_angle
        x0, y0 = min(x, to_x - wide), min(y, to_y - wide)
        x1, y1 = max(x, to_x + wide), max(y, to_y + wide)
    margin = largest_radius + most_moved + 2 * _TOUCH
    box = x0 - margin, y0 - margin, x1 + margin, y1 + margin

    size = 0
    for at in range(find_in_box(entities, cells, box, layer, slots)):
        row = entities[slots[at]].id
        if not wanted[kinds[row]] or ids[row] == asker:
            continue
        at_x, at_y, is_known = positions[row, 0], positions[row, 1], True
        if tick != NOW:
            at_x, at_y, is_known = position_at(trails, row, tick)
        moved = max(abs(at_x - positions[row, 0]), abs(at_y - positions[row, 1]))
        dx, dy = at_x - x, at_y - y
        if not (is_known and moved <= most_moved and dx * dx + dy * dy <= reach * reach):
            continue
        has_own = row < len(own_radii) and own_radii[row] >= 0
        radius = (own_radii[row] if has_own else kind_radii[kinds[row]]) + _TOUCH
        distance = _distance_to_hit(nav, x, y, heading, half_angle, length, dx, dy, radius)
        if distance < math.inf:
            heap[size, 0], heap[size, 1], heap[size, 2] = distance, ids[row], row
            size += 1
    describe_first(table, heap, size, size, found)
    for at in range(size if tick != NOW else 0):
        row = int(heap[size - 1 - at, 2])
        found[at].x, found[at].y, _ = position_at(trails, row, tick)
    return size


@subroutine
def _distance_to_hit(
    nav: NavGrid,
    x: float,
    y: float,
    heading: float,
    half_angle: float,
    length: float,
    dx: float,
    dy: float,
    radius: float,
) -> float:
    """How far off a circle at (dx, dy) is met by the cone's line that aims best at it, if it is."""
    distance = math.sqrt(dx * dx + dy * dy)
    turn = (math.atan2(dy, dx) - heading + math.pi) % (2 * math.pi) - math.pi
    aimed = min(max(turn, -half_angle), half_angle)
    along, aside = distance * math.cos(turn - aimed), distance * math.sin(turn - aimed)
    entry = 0.0
    if distance > radius:
        if abs(aside) > radius or along < 0:
            return math.inf
        entry = along - math.sqrt(radius * radius - aside * aside)
    if entry > length:
        return math.inf
    if nav.blocked.size:
        hit_x, hit_y = x + entry * math.cos(heading + aimed), y + entry * math.sin(heading + aimed)
        # A circle can reach through a thin wall. One whose centre is in a wall, as a door's is, can
        # be hit wherever it sticks out.
        is_in_a_wall = not to_free_point(nav, x + dx, y + dy)[2]
        if not _is_clear(nav, x, y, hit_x, hit_y):
            return math.inf
        if not (is_in_a_wall or _is_clear(nav, hit_x, hit_y, x + dx, y + dy)):
            return math.inf
    return entry


@subroutine
def _is_clear(nav: NavGrid, x: float, y: float, to_x: float, to_y: float) -> bool:
    u, v, starts_free = to_free_point(nav, x, y)
    to_u, to_v, ends_free = to_free_point(nav, to_x, to_y)
    is_free = starts_free and ends_free
    return is_free and free_fraction(nav.blocked, u, v, to_u, to_v) == np.inf
