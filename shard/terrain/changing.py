"""Walls that change, in a private copy of a terrain. A game's own `Terrain` never changes."""

import copy
import math
from collections.abc import Sequence

import numpy as np

from shard.arrays import Flags, Floats
from shard.terrain import terrain as terrains
from shard.terrain.terrain import Terrain, _finite


def changeable_copy(terrain: Terrain) -> Terrain:
    """A terrain with the same walls, which `set_cells` may change.

    It copies what the original has prepared for searches, so many copies share one preparation.
    """
    from shard.terrain.copies import copy_of
    from shard.terrain.editor import NavGridEditor

    twin, nav = copy.copy(terrain), terrain._nav_grid
    shared = next((each for each in terrains._prepared if each.original is nav), None)
    twin._editor = NavGridEditor(shared.copy() if shared else copy_of(nav))
    twin._nav_grid = twin._editor.nav
    twin._grid = terrain._grid._replace(blocked=twin._nav_grid.blocked)
    return twin


def cells_in(
    terrain: Terrain, corner: Sequence[float], other_corner: Sequence[float]
) -> tuple[int, int, int, int]:
    """The terrain's cells that a rectangle overlaps: (column0, row0, column1, row1), ends excluded.

    A rectangle with no area takes the cells that hold it. The block may be empty.
    """
    blocked, cell, x, y = terrain._grid
    (x0, y0), (x1, y1) = _finite(corner), _finite(other_corner)
    column0, column1 = _span((x0 - x) / cell, (x1 - x) / cell, blocked.shape[1])
    row0, row1 = _span((y0 - y) / cell, (y1 - y) / cell, blocked.shape[0])
    return column0, row0, column1, row1


def _span(one: float, other: float, count: int) -> tuple[int, int]:
    # Rounding keeps an edge at 0.3 from reaching into the cell before, when cells are 0.1 wide.
    low, high = sorted(round(min(max(end, -1), count + 1), 6) for end in (one, other))
    first = math.floor(low)
    end = max(math.ceil(high), first + 1)
    return min(max(first, 0), count), min(end, count)


def blocked_cells(terrain: Terrain, column0: int, row0: int, column1: int, row1: int) -> Flags:
    """A copy of a block of cells, rows first."""
    _check_block(terrain, column0, row0, column1, row1)
    return terrain._grid.blocked[row0:row1, column0:column1].copy()


def are_in_walls(terrain: Terrain, points: Floats) -> Flags:
    """For rows of (x, y): whether the terrain's cell that is nearest to each is blocked."""
    blocked, cell, x, y = terrain._grid
    last = blocked.shape[1] - 1, blocked.shape[0] - 1
    columns, rows = np.clip((points - (x, y)) / cell, 0, last).astype(np.int64).T
    found: Flags = blocked[rows, columns]
    return found


def set_cells(terrain: Terrain, column0: int, row0: int, blocked: Flags) -> bool:
    """Give a block of a changeable copy these values, rows first. Return whether any changed.

    What `search_arrays` returned before the change must not be used after it.
    """
    if terrain._editor is None:
        raise ValueError("this terrain may be shared, so only a changeable_copy of it can change")
    rows, columns = blocked.shape
    _check_block(terrain, column0, row0, column0 + columns, row0 + rows)
    has_changed = terrain._editor.set_cells(column0, row0, np.array(blocked, np.bool_))
    terrain._nav_grid = terrain._editor.nav
    return has_changed


def _check_block(terrain: Terrain, column0: int, row0: int, column1: int, row1: int) -> None:
    rows, columns = terrain._grid.blocked.shape
    if not (0 <= column0 <= column1 <= columns and 0 <= row0 <= row1 <= rows):
        raise ValueError(
            f"the cells from ({column0}, {row0}) to ({column1}, {row1}) are not a block "
            f"within a terrain of {columns} by {rows} cells"
        )
