"""The exact tests of who is in range, in float64.

An entity without a view has a negative reach, and a removed one lies at NaN, so both fail every
test.
"""

from typing import Any

import numpy as np

from shard.compiled import inlined

CIRCLE, SQUARE, ALL, RECTANGLE, SPHERE, CUBE, CYLINDER = range(7)  # the last three have a height
SHAPES = {
    "circle": CIRCLE,
    "square": SQUARE,
    "rectangle": RECTANGLE,
    "sphere": SPHERE,
    "cube": CUBE,
    "cylinder": CYLINDER,
    "all": ALL,
}

NO_VIEW = -1.0
LIMIT = 1e150  # of coordinates and radii: the sum of three squared distances stays finite
EVERYWHERE = 4 * LIMIT  # the radius and the reach of the shape ALL
ROUND_UP = 1 + 2.0**-50  # a factor that outweighs the rounding of a sum
MIN_CELL_WIDTH = 1e-100
LAST_CELL = float(2**30)  # whatever lies further out shares the outermost cells of a grid

_EXPONENT = 0x7FF << 52


@inlined
def box_distance(one: Any, other: Any) -> float:
    """The half-width of the least box around one entity that holds the other."""
    dx, dy = abs(other.x - one.x), abs(other.y - one.y)
    return pick(dx > dy, dx, dy)


@inlined
def old_box_distance(one: Any, other: Any) -> float:
    """Their `box_distance` at the last update, if neither is reindexed."""
    dx, dy = abs(other.old_x - one.old_x), abs(other.old_y - one.old_y)
    return pick(dx > dy, dx, dy)


@inlined
def in_shape(shape: int, dx: float, dy: float, dz: float, first: float, second: float) -> bool:
    """Whether distances along the axes lie in a shape. For one size, pass it twice."""
    depth = pick(shape == RECTANGLE, second, first)
    rise = pick(shape == SPHERE, dz, 0.0)
    is_round = (shape == CIRCLE) | (shape == SPHERE) | (shape == CYLINDER)
    squared = pick(is_round, dx * dx + dy * dy + rise * rise, 0.0)
    level = (shape < SPHERE) | (dz <= second)
    return (dx <= first) & (dy <= depth) & level & (squared <= first * first)


@inlined
def fills_box(watcher: Any) -> bool:
    """Whether a view is its whole box, so that a move inside the box changes nothing."""
    is_box = (watcher.shape == SQUARE) | (watcher.shape == ALL)
    return bool(is_box & (watcher.radius == watcher.reach))


@inlined
def high_edge(centre: float, reach: float) -> float:
    """The greatest float p with `p - centre <= reach`, which `centre + reach` need not be.

    The difference rounds down to `reach` from up to half a unit in the last place above it. That
    bound, summed without losing the low bits, rounds to the answer or to the float after it.
    """
    total = centre + reach
    part = total - centre
    lost = (centre - (total - part)) + (reach - part)
    half_unit = from_bits(bits(reach) & _EXPONENT) * 2.0**-53
    edge = total + (lost + half_unit)
    negated = bits(0.0 - edge)  # never minus zero, so that adding one always steps away from it
    before = -from_bits(negated + (1 | (negated >> 63)))
    return pick(edge - centre <= reach, edge, before)


@inlined
def low_edge(centre: float, reach: float) -> float:
    """The least float p with `centre - p <= reach`."""
    return -high_edge(-centre, reach)


@inlined
def cell_of(coordinate: float, scale: float) -> int:
    """The column or row in a grid of `scale` cells per unit. Never falls as `coordinate` grows."""
    scaled = pick(coordinate * scale < LAST_CELL, coordinate * scale, LAST_CELL)
    return int(np.floor(pick(scaled > -LAST_CELL, scaled, -LAST_CELL)))


@inlined
def pick(condition: bool, yes: float, no: float) -> float:
    """`yes if condition else no`, with both already computed, so that it needs no branch."""
    return yes if condition else no


@inlined
def bits(value: float) -> int:
    return np.float64(value).view(np.int64)  # type: ignore[return-value]


@inlined
def from_bits(value: int) -> float:
    return np.int64(value).view(np.float64)
