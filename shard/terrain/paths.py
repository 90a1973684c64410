"""Finds the shortest path from cell to cell, in a corridor if it is long, and straightens it."""

import math

import numpy as np

from shard.arrays import Floats
from shard.compiled import Direct, brief, inlined_subroutine, kernel, subroutine
from shard.terrain.areas import area_of
from shard.terrain.building import build_nav_grid
from shard.terrain.cell_search import (
    ALLOWED,
    FREE,
    NO_LIMIT,
    at,
    cell_at,
    clear_search,
    direction_to,
    open_cost_between,
    place_of,
    search,
)
from shard.terrain.copies import copy_of
from shard.terrain.corridor import (
    CELLS_PER_MICROSECOND,
    close_corridor,
    measure_chunk,
    open_corridor,
)
from shard.terrain.editor import NavGridEditor
from shard.terrain.nav_grid import CHUNK, SECTOR, STRAIGHT, Cells, Grid, NavGrid
from shard.terrain.rays import cast, free_fraction, to_free_point

WHOLE_PATH, SHORT_HORIZON = np.int64(1 << 30), np.int64(40_000)
"""Values of `horizon`. The second suits a caller that plans again on the way. Numba
would compile `find_path` anew for a plain integer constant."""

_RAY_CELLS_PER_MICROSECOND = 150

NO_TERRAIN = build_nav_grid(Grid(np.zeros((0, 0), np.bool_), 1.0, 0.0, 0.0))
"""What a kernel is given for a layer without a terrain. It has no cells."""


def warm_up() -> None:
    grid = Grid(np.zeros((1, 1), np.bool_), 1.0, 0.0, 0.0)
    nav = build_nav_grid(grid)
    measure_chunk(nav, 0)
    cast(grid, 0.0, 0.0, 0.0, 0.0)
    reachable(nav, 0.0, 0.0, 0.0, 0.0)
    find_path(nav, 0.0, 0.0, 0.0, 0.0, WHOLE_PATH)
    passage = build_nav_grid(grid._replace(blocked=np.zeros((1, 3 * SECTOR * CHUNK), np.bool_)))
    middle = 3 * SECTOR * CHUNK // 2  # each half leads to a sector that the change leaves alone
    NavGridEditor(copy_of(passage)).set_cells(middle, 0, np.ones((1, 1), np.bool_))


@brief
def reachable(nav: NavGrid, x: float, y: float, to_x: float, to_y: float) -> bool:
    u, v, free = to_free_point(nav, x, y)
    to_u, to_v, goal_free = to_free_point(nav, to_x, to_y)
    if not (free and goal_free):
        return False
    cells = nav.cells
    start, goal = cell_at(cells, int(u), int(v)), cell_at(cells, int(to_u), int(to_v))
    area, goal_area = area_of(cells, start), area_of(cells, goal)
    component = nav.patches[nav.areas[area].patch].component
    if component:
        return bool(component == nav.patches[nav.areas[goal_area].patch].component)
    # An enclosed area has no number, but a search cannot leave its chunk.
    if area != goal_area:
        return False
    found = search(cells, goal, start, FREE, NO_LIMIT)
    nav.work[0] += clear_search(cells) // CELLS_PER_MICROSECOND
    return found


@kernel
def find_path(
    nav: NavGrid, x: float, y: float, to_x: float, to_y: float, horizon: np.int64
) -> Floats:
    """Rows of (x, y) after the start, the goal last. There are none if there is no path.

    A long path is cut short where its corridor holds `horizon` cells, which bounds the time taken.
    """
    nav.work[0] += 2
    if not reachable(nav, x, y, to_x, to_y):
        return np.empty((0, 2))
    cells = nav.cells
    u, v, _ = to_free_point(nav, x, y)
    to_u, to_v, _ = to_free_point(nav, to_x, to_y)
    start, goal = cell_at(cells, int(u), int(v)), cell_at(cells, int(to_u), int(to_v))
    count = 0
    nav.work[0] += int(abs(to_u - u) + abs(to_v - v)) // _RAY_CELLS_PER_MICROSECOND
    if free_fraction(nav.blocked, u, v, to_u, to_v) == math.inf:
        path = np.empty((1, 2))
    else:
        last, chunks = goal, 0
        if not _search_nearby(nav, start, goal):
            last, chunks = open_corridor(nav, start, goal, int(horizon))
            search(cells, last, start, ALLOWED, NO_LIMIT)
        if last != goal:
            column, row = place_of(cells, last)
            to_u, to_v = column + 0.5, row + 0.5
            to_x, to_y = nav.x + to_u * nav.cell, nav.y + to_v * nav.cell
        path = np.empty((cells.queued[0] + cells.queued[1] + 2, 2))
        turns = _trace(cells, start, last, path)
        nav.work[0] += clear_search(cells) // CELLS_PER_MICROSECOND
        close_corridor(nav, chunks)
        path[turns, 0], path[turns, 1] = to_u, to_v
        count = _straighten(nav, u, v, path, turns)
    path[count, 0], path[count, 1] = to_x, to_y
    return path[: count + 1]


@inlined_subroutine
def _search_nearby(nav: NavGrid, start: int, goal: int) -> bool:
    """Search from the goal, and return whether a path was found. Its marks are then kept."""
    cells, most = nav.cells, nav.exact_limit
    least = open_cost_between(cells, start, goal)
    # Most detours are short, and a tight limit keeps the search close to the straight line.
    detour = least // 8 + 8 * STRAIGHT
    while least <= most:
        limit = min(least + detour, most)
        if search(cells, goal, start, FREE, limit):
            return True
        nav.work[0] += clear_search(cells) // CELLS_PER_MICROSECOND
        if limit == most:
            break
        detour *= 6
    return False


@inlined_subroutine
def _trace(cells: Cells, start: int, goal: int, points: Floats) -> int:
    """Write the centres of the start, each cell at a turn, and the goal. Returns their count."""
    count, cell, before = 0, start, -1
    while True:
        direction = direction_to(cells, cell)
        if direction != before or cell == goal:
            column, row = place_of(cells, cell)
            points[at(count), 0], points[at(count), 1] = column + 0.5, row + 0.5
            count += 1
        if cell == goal:
            return count
        cell, before = cell - cells.steps[at(direction)], direction


@subroutine
def _straighten(nav: NavGrid, u: float, v: float, points: Floats, last: int) -> int:
    """Keep, in map units at the head of `points`, the corners on the way to `points[last]`.

    From each corner it looks ahead in doubling strides, and then in halving ones, for a far point
    in sight. Trying each point in turn would take time by the square of a leg's length.
    """
    count, seen, looked = 0, 0, 0.0
    while True:
        hidden, stride = last + 1, 1
        while seen + 1 < hidden:
            tried = min(seen + stride, last) if hidden > last else (seen + hidden) // 2
            to_u, to_v = points[at(tried), 0], points[at(tried), 1]
            fraction = free_fraction(nav.blocked, u, v, to_u, to_v)
            looked += 6 + min(fraction, 1.0) * (abs(to_u - u) + abs(to_v - v))
            if fraction == math.inf:
                seen, stride = tried, 2 * stride
            else:
                hidden = tried
        if seen == last:
            nav.work[0] += int(looked) // _RAY_CELLS_PER_MICROSECOND
            return count
        u, v = points[at(seen), 0], points[at(seen), 1]
        points[at(count), 0] = nav.x + u * nav.cell
        points[at(count), 1] = nav.y + v * nav.cell
        count, seen = count + 1, seen + 1


class Kernels:
    """What a `Terrain` calls."""

    CAST = Direct(cast)
    REACHABLE = Direct(reachable)
    FIND_PATH = Direct(find_path)
    WHOLE_PATH, SHORT_HORIZON = WHOLE_PATH, SHORT_HORIZON
