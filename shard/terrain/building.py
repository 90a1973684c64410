"""Builds the `NavGrid` of a terrain."""

import numpy as np

from shard.arrays import Flags, Ints
from shard.terrain.areas import label_areas, place_portals
from shard.terrain.cell_search import FREE, NO_LIMIT
from shard.terrain.nav_grid import (
    AREA,
    CHUNK,
    CHUNK_STATE,
    PATCH,
    PORTAL,
    SLOTS,
    SMALL,
    STRAIGHT,
    Cells,
    Grid,
    NavGrid,
)
from shard.terrain.patches import renew_patches


def build_nav_grid(grid: Grid) -> NavGrid:
    """Build all but the costs between portals, which `measure_chunk` fills in when first needed.

    Room for searches is set aside for the worst case. It takes memory only as far as it is used.
    """
    cells = _cells_of(grid.blocked)
    count = (len(cells.labels) // cells.width // CHUNK) * (cells.width // CHUNK)
    chunks = np.zeros(count, CHUNK_STATE)
    areas, portals = np.zeros(count * SLOTS, AREA), np.zeros(count * SLOTS, PORTAL)
    patches, stack = np.zeros(count * SLOTS, PATCH), new_stack(len(areas))
    for chunk in range(count):
        label_areas(cells, chunk, areas, stack)
    cost_count = 0
    if count:  # so that making the empty ground compiles nothing
        tables = place_portals(cells, np.arange(count), areas, portals, stack)
        chunks["costs"], cost_count = tables.cumsum() - tables, int(tables.sum())
    costs, scratch = np.zeros(cost_count, np.int16), new_scratch(cost_count)
    limit, work = exact_limit(grid.blocked.size, *count_open(grid.blocked)), np.zeros(1, np.int64)
    nav = NavGrid(*grid, limit, cells, chunks, areas, portals, patches, costs, scratch, work)
    if count:
        renew_patches(nav, range(count), stack)
    return nav


def new_stack(area_count: int) -> Ints:
    """Room for the kernels of `areas.py` and `patches.py` to work in."""
    return np.empty(area_count + CHUNK * CHUNK + 1, np.int64)


def new_scratch(cost_count: int) -> Ints:
    return np.empty((3, cost_count + SLOTS), np.int64)


def count_open(blocked: Flags) -> tuple[int, int]:
    """How many cells are free, and how many squares of two by two cells are."""
    pairs = blocked[1:] | blocked[:-1]
    squares = pairs[:, 1:] | pairs[:, :-1]
    free, wide = (cells.size - int(np.count_nonzero(cells)) for cells in (blocked, squares))
    return free, wide


def exact_limit(size: int, free: int, wide: int) -> int:
    """How long a path must be for the error of a corridor, some tens of cells, not to matter.

    In passages one cell wide that error is larger, and straightening the path wins none of it back.
    Up to 512 cells a side, the limit there keeps a typical search under a millisecond.
    """
    if size <= SMALL:
        return NO_LIMIT
    if wide > free // 8:
        return 512 * STRAIGHT
    return (896 if size <= 512 * 512 else 1408) * STRAIGHT


def _cells_of(blocked: Flags) -> Cells:
    rows, columns = blocked.shape
    height, width = (-(-side // CHUNK) * CHUNK + 2 for side in blocked.shape)
    labels = np.zeros((height, width), np.uint8)
    np.logical_not(blocked, out=labels[1 : rows + 1, 1 : columns + 1].view(np.bool_))
    steps = np.array([1, width + 1, width, width - 1, -1, -width - 1, -width, 1 - width], np.int64)
    queues = np.empty((2, blocked.size + 1), np.int64)  # enough for a copy whose walls open
    marks = labels * np.uint8(FREE)
    return Cells(labels.ravel(), marks.ravel(), queues, np.zeros(2, np.int64), steps, width)
