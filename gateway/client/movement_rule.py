"""Where one step takes a player: the rule of the protocol's page, as a region's kernel has it."""

import math
import struct

from gateway.client.terrain import KnownTerrain
from shard.messages.steering import WALL_MARGIN

Point = tuple[float, float]

_FLOAT32 = struct.Struct("<2f")


def after_step(
    start: Point,
    direction: tuple[int, int],
    speed: float,
    tick_rate: float,
    map_size: Point,
    terrain: KnownTerrain | None,
) -> Point:
    (x, y), (dx, dy) = start, direction
    if not (dx or dy) or (terrain and _is_blocked(terrain, *_cell_of(terrain, start))):
        return start
    length = math.sqrt(dx * dx + dy * dy)
    vx, vy = _FLOAT32.unpack(_FLOAT32.pack(dx / length * speed, dy / length * speed))
    to_x = min(max(x + vx / tick_rate, 0.0), map_size[0])
    to_y = min(max(y + vy / tick_rate, 0.0), map_size[1])
    if terrain is None:
        return to_x, to_y
    x = _slide(terrain, (x, y), 0, to_x)
    return x, _slide(terrain, (x, y), 1, to_y)


def _slide(terrain: KnownTerrain, start: Point, axis: int, to: float) -> float:
    at, origin, cell = start[axis], terrain.bounds[axis], _cell_of(terrain, start)
    if to == at:
        return at
    way = 1 if to > at else -1
    last = math.floor((to - origin) / terrain.cell + way * WALL_MARGIN)
    for place in range(cell[axis] + way, last + way, way):
        cell[axis] = place
        if _is_blocked(terrain, *cell):
            if way > 0:
                return max(at, origin + (place - WALL_MARGIN) * terrain.cell)
            return min(at, origin + (place + 1 + WALL_MARGIN) * terrain.cell)
    return to


def _cell_of(terrain: KnownTerrain, point: Point) -> list[int]:
    return [math.floor((point[axis] - terrain.bounds[axis]) / terrain.cell) for axis in (0, 1)]


def _is_blocked(terrain: KnownTerrain, column: int, row: int) -> bool:
    """A cell that has not been sent counts as free."""
    return terrain.is_cell_free(column, row) is False
