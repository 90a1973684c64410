"""`Terrain`, the plain class in front of the kernels. It loads them, and Numba, on first use."""

import math
import os
import struct
import sys
import warnings
import weakref
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from shard.terrain.map_objects import Area, SpawnPoint, only_one_named
from shard.terrain.nav_grid import MAX_SIDE, SMALL, Grid, NavGrid
from shard.terrain.text import read_map

if TYPE_CHECKING:
    from shard.terrain.copies import CopyOnWrite
    from shard.terrain.editor import NavGridEditor
    from shard.terrain.paths import Kernels

Point = tuple[float, float]

_large: weakref.WeakSet["Terrain"] = weakref.WeakSet()
_prepared: list["CopyOnWrite"] = []


class Terrain:
    """A grid of square cells, each free or blocked. Everything outside it is blocked.

    `blocked[row][column]` is the cell whose low corner is `origin + (column, row) * cell`.
    """

    spawn_points: tuple[SpawnPoint, ...] = ()
    areas: tuple[Area, ...] = ()
    _editor: "NavGridEditor | None" = None
    """Only a `changeable_copy` has one."""

    def __init__(
        self, blocked: ArrayLike, cell: float = 1.0, origin: Sequence[float] = (0.0, 0.0)
    ) -> None:
        cells = np.array(blocked, np.bool_, order="C")
        shape = cells.shape
        is_text = (len(shape) != 2 or cells.all()) and _holds_text(blocked)
        if len(shape) != 2 or not 0 < min(shape) <= max(shape) <= MAX_SIDE:
            advice = "; Terrain.from_text reads a map drawn in text" if is_text else ""
            raise ValueError(
                f"a terrain has 1 to {MAX_SIDE} rows and columns, not shape {shape}{advice}"
            )
        if not 0 < cell < math.inf:
            raise ValueError(f"a terrain's cell must have a positive size, not {cell}")
        if is_text:
            warnings.warn(
                "every cell of this terrain is blocked, since any text counts as true, even '0'; "
                "give booleans or numbers, or use Terrain.from_text",
                stacklevel=2,
            )
        self._grid = Grid(cells, float(cell), *_finite(origin))
        if cells.size > SMALL:
            _large.add(self)

    @classmethod
    def from_text(
        cls, text: str, cell: float = 1.0, origin: Sequence[float] = (0.0, 0.0), walls: str = "#"
    ) -> "Terrain":
        """One line for each row, the lowest y first, in which any of `walls` is a blocked cell."""
        blocked, problems = read_map(text, walls)
        rows, columns = blocked.shape
        for problem in problems:
            message = f"this map was read as {columns} by {rows} cells: {problem}"
            warnings.warn(message, stacklevel=2)
        return cls(blocked, cell, origin)

    @classmethod
    def from_tiled(
        cls,
        path: str | os.PathLike[str],
        layer: str = "collisions",
        cell: float = 1.0,
        origin: Sequence[float] = (0.0, 0.0),
    ) -> "Terrain":
        """A map from the Tiled editor, in TMX or JSON. What is drawn in `layer` is blocked.

        A tile is a cell, and the top row has the lowest y. The objects of the other layers become
        `spawn_points` and `areas`. A relative path starts from the folder of the calling file.
        """
        from shard.terrain.tiled import locate, read_tiled

        file = locate(Path(path), sys._getframe(1).f_globals.get("__file__"))
        read = read_tiled(file, layer, cell, _finite(origin))
        terrain = cls(read.blocked, cell, read.origin)
        terrain.spawn_points, terrain.areas = read.spawn_points, read.areas
        for problem in read.problems:
            warnings.warn(problem, stacklevel=2)
        return terrain

    def spawn_point(self, name: str) -> SpawnPoint:
        """The one with this name. Raises LookupError if there is none, or more than one."""
        return only_one_named(name, self.spawn_points, "spawn point")

    def area(self, name: str) -> Area:
        """The one with this name. Raises LookupError if there is none, or more than one."""
        return only_one_named(name, self.areas, "area")

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        blocked, cell, x, y = self._grid
        return x, y, x + blocked.shape[1] * cell, y + blocked.shape[0] * cell

    def is_free(self, point: Sequence[float]) -> bool:
        return self.line_of_sight(point, point)

    def line_of_sight(self, start: Sequence[float], end: Sequence[float]) -> bool:
        """Whether the straight line between two points crosses no blocked cell."""
        return self._cast(start, end)[2]

    def furthest(self, start: Sequence[float], end: Sequence[float]) -> Point:
        """Where a straight walk stops: at `end`, or just short of the first blocked cell."""
        return self._cast(start, end)[:2]

    def is_reachable(self, start: Sequence[float], end: Sequence[float]) -> bool:
        """Whether some way leads from one point to the other."""
        (x, y), (to_x, to_y) = _finite(start), _finite(end)
        reachable: bool = _kernels().REACHABLE.call(self._nav_grid, x, y, to_x, to_y)
        return reachable

    def find_path(self, start: Sequence[float], end: Sequence[float]) -> list[Point] | None:
        """The corners of a short way, `end` the last. None if there is no way."""
        return self._find_path(start, end, _kernels().WHOLE_PATH)

    def _find_path(
        self,
        start: Sequence[float],
        end: Sequence[float],
        horizon: np.int64,
        max_corners: int | None = None,
    ) -> list[Point] | None:
        ends = *_finite(start), *_finite(end)
        path = _kernels().FIND_PATH.call(self._nav_grid, *ends, horizon)[:max_corners]
        return list(struct.iter_unpack("dd", path.data)) if len(path) else None

    @cached_property
    def _nav_grid(self) -> NavGrid:
        from shard.terrain.building import build_nav_grid

        blocked, *placement = self._grid
        for nav in (prepared.original for prepared in _prepared):
            is_aligned = [nav.cell, nav.x, nav.y] == placement
            if is_aligned and np.array_equal(nav.blocked, blocked):
                return nav
        return build_nav_grid(self._grid)

    def _cast(self, start: Sequence[float], end: Sequence[float]) -> tuple[float, float, bool]:
        (x, y), (to_x, to_y) = _finite(start), _finite(end)
        stop: tuple[float, float, bool] = _kernels().CAST.call(self._grid, x, y, to_x, to_y)
        return stop


@cache
def _kernels() -> "type[Kernels]":
    from shard.terrain.paths import Kernels

    return Kernels


def search_arrays(terrain: Terrain) -> NavGrid:
    """The arrays of a terrain, for a kernel that calls those of `paths.py` or `rays.py` itself."""
    return terrain._nav_grid


def find_first_stretch(
    terrain: Terrain, start: Point, end: Point, max_corners: int
) -> tuple[list[Point] | None, int]:
    """Like `find_path`, but cuts a long path short. Also returns its cost in `NavGrid.work`."""
    work = terrain._nav_grid.work
    before = int(work[0])
    path = terrain._find_path(start, end, _kernels().SHORT_HORIZON, max_corners)
    return path, int(work[0]) - before


def prepare_large_terrains() -> None:
    """Work out now all that searches and edits need, for each large terrain in this process.

    An equal terrain that is made later takes over the result. Small ones are quick to prepare at
    their first search, and take no more memory until then.
    """
    from shard.terrain.copies import CopyOnWrite
    from shard.terrain.corridor import measure_chunk

    for terrain in list(_large):
        nav = terrain._nav_grid
        for chunk in np.flatnonzero(~nav.chunks["measured"]).tolist():
            measure_chunk(nav, chunk)
        if not any(nav is prepared.original for prepared in _prepared):
            _prepared.append(CopyOnWrite(nav))
            terrain._nav_grid = _prepared[-1].original
            terrain._grid = terrain._grid._replace(blocked=terrain._nav_grid.blocked)
    in_use = {id(terrain._nav_grid) for terrain in list(_large)}
    # The rest were made by a version of the game that is gone.
    _prepared[:] = [prepared for prepared in _prepared if id(prepared.original) in in_use]


def _holds_text(cells: ArrayLike) -> bool:
    array = np.asarray(cells)
    return array.dtype.kind in "USTO" and any(isinstance(one, str | bytes) for one in array.flat)


def _finite(point: Sequence[float]) -> Point:
    x, y = point if type(point) is tuple and len(point) == 2 else islice(point, 2)
    if not (abs(x) < 1e15 and abs(y) < 1e15):
        raise ValueError(f"a point must be finite, not ({x}, {y})")
    return float(x), float(y)
