"""Paths: A* over eight neighbours without cutting a corner, then pulled straight."""

import heapq
import math

import numpy as np

from shard.arrays import Floats, Ints
from shard.compiled import inlined, kernel
from shard.terrain.rays import Ground, cast, foothold, free_share, is_blocked

MAX_SEARCHED = 65_536
"""A search gives up after this many cells."""

_ACROSS = np.array([1, -1, 0, 0, 1, 1, -1, -1])
_ALONG = np.array([0, 0, 1, -1, 1, -1, 1, -1])
_DIAGONAL = math.sqrt(2)
_SETTLED = 8  # a bit of `came_by`, above the direction

OPEN = Ground.of(np.zeros((0, 0), np.bool_), 1.0, 0.0, 0.0)
"""Stands for no terrain, in kernels that must be given a ground. It has no cells."""


def warm_up() -> None:
    find_path(OPEN, 0.0, 0.0, 0.0, 0.0)
    reachable(OPEN, 0.0, 0.0, 0.0, 0.0)
    cast(OPEN, 0.0, 0.0, 0.0, 0.0)


@kernel
def reachable(ground: Ground, x: float, y: float, to_x: float, to_y: float) -> bool:
    return len(find_path(ground, x, y, to_x, to_y)) > 0


@kernel
def find_path(ground: Ground, x: float, y: float, to_x: float, to_y: float) -> Floats:
    """Rows of (x, y) after the start, the goal last. There are none if there is no way."""
    u, v, free = foothold(ground, x, y)
    to_u, to_v, goal_free = foothold(ground, to_x, to_y)
    if not (free and goal_free):
        return np.empty((0, 2))
    if free_share(ground.blocked, u, v, to_u, to_v) == math.inf:
        return np.array([[to_x, to_y]])
    columns = ground.blocked.shape[1]
    cells = _search(ground, int(v) * columns + int(u), int(to_v) * columns + int(to_u))
    if not len(cells):
        return np.empty((0, 2))
    points = np.empty((len(cells) + 1, 2))
    points[:-1, 0], points[:-1, 1] = cells % columns + 0.5, cells // columns + 0.5
    points[-1, 0], points[-1, 1] = to_u, to_v
    corners = np.empty_like(points)
    count = 0
    for i in range(len(points) - 1):
        if free_share(ground.blocked, u, v, points[i + 1, 0], points[i + 1, 1]) != math.inf:
            u, v = points[i, 0], points[i, 1]
            corners[count, 0], corners[count, 1] = (
                ground.x + u * ground.cell,
                ground.y + v * ground.cell,
            )
            count += 1
    corners[count, 0], corners[count, 1] = to_x, to_y
    return corners[: count + 1].copy()


@inlined
def _least_cost(cell: int, goal: int, columns: int) -> float:
    across, along = abs(cell % columns - goal % columns), abs(cell // columns - goal // columns)
    # A shade over, which breaks ties towards the goal.
    return 1.0001 * (max(across, along) + (_DIAGONAL - 1) * min(across, along))


@kernel
def _search(ground: Ground, start: int, goal: int) -> Ints:
    """The cells from start to goal. Costs count from 1, so that 0 is a cell not yet reached."""
    blocked, cost, came_by = ground.blocked, ground.cost, ground.came_by
    columns = blocked.shape[1]
    cost[start] = 1
    frontier, touched = [(0.0, start)], [start]
    searched = 0
    while frontier and searched < MAX_SEARCHED and not came_by[goal] & _SETTLED:
        cell = heapq.heappop(frontier)[1]
        if came_by[cell] & _SETTLED:
            continue
        came_by[cell] |= _SETTLED
        searched += 1
        column, row = cell % columns, cell // columns
        for way in range(8):
            to_column, to_row = column + _ACROSS[way], row + _ALONG[way]
            if (
                is_blocked(blocked, to_column, to_row)
                or is_blocked(blocked, to_column, row)
                or is_blocked(blocked, column, to_row)
            ):
                continue
            other, reached = (
                to_row * columns + to_column,
                cost[cell] + (_DIAGONAL if way >= 4 else 1.0),
            )
            if cost[other] == 0:
                touched.append(other)
            elif reached >= cost[other] or came_by[other] & _SETTLED:
                continue
            cost[other], came_by[other] = reached, way
            heapq.heappush(frontier, (reached + _least_cost(other, goal, columns), other))

    ground.work[0] += 1 + searched // 5
    cells = [goal] if came_by[goal] & _SETTLED else touched[:0]
    while cells and cells[-1] != start:
        way = came_by[cells[-1]] % _SETTLED
        cells.append(cells[-1] - _ALONG[way] * columns - _ACROSS[way])
    for cell in touched:
        cost[cell] = came_by[cell] = 0
    return np.array(cells[::-1])
