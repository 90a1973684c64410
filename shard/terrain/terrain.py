"""`Terrain`, the plain class in front of the kernels. It loads them, and Numba, on first use."""

import math
import textwrap
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from shard.terrain.rays import Ground

Point = tuple[float, float]

MAX_SIDE = 4096
"""In cells."""


class Terrain:
    """A grid of square cells, each free or blocked. Everything outside it is blocked.

    `blocked[row][column]` is the cell whose low corner is `origin + (column, row) * cell`.
    """

    def __init__(
        self, blocked: ArrayLike, cell: float = 1.0, origin: Sequence[float] = (0.0, 0.0)
    ) -> None:
        self._blocked = np.array(blocked, np.bool_, order="C")
        shape = self._blocked.shape
        if len(shape) != 2 or not 0 < min(shape) <= max(shape) <= MAX_SIDE:
            raise ValueError(f"a terrain has 1 to {MAX_SIDE} rows and columns, not shape {shape}")
        if not 0 < cell < math.inf:
            raise ValueError(f"a terrain's cell must have a positive size, not {cell}")
        self._cell = float(cell)
        self._origin = _finite(origin)

    @classmethod
    def from_text(
        cls, text: str, cell: float = 1.0, origin: Sequence[float] = (0.0, 0.0), walls: str = "#"
    ) -> "Terrain":
        """One line for each row, the lowest y first, in which any of `walls` is a blocked cell."""
        rows = (
            textwrap.dedent("\n".join(text.lstrip("\ufeff").splitlines())).strip("\n").split("\n")
        )
        for number, row in enumerate(rows, start=1):
            if len(row) != len(rows[0]):
                raise ValueError(f"row {number} has {len(row)} cells and row 1 has {len(rows[0])}")
        return cls([[mark in walls for mark in row] for row in rows], cell, origin)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        (x, y), (rows, columns) = self._origin, self._blocked.shape
        return x, y, x + columns * self._cell, y + rows * self._cell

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
        from shard.terrain.paths import reachable

        return reachable(self._ground, *_finite(start), *_finite(end))

    def find_path(self, start: Sequence[float], end: Sequence[float]) -> list[Point] | None:
        """The corners of a short way, `end` the last. None if a bounded search finds none."""
        from shard.terrain.paths import find_path

        path = find_path(self._ground, *_finite(start), *_finite(end))
        return [(x, y) for x, y in path.tolist()] or None

    @cached_property
    def _ground(self) -> "Ground":
        from shard.terrain.rays import Ground

        return Ground.of(self._blocked, self._cell, *self._origin)

    def _cast(self, start: Sequence[float], end: Sequence[float]) -> tuple[float, float, bool]:
        from shard.terrain.rays import cast

        return cast(self._ground, *_finite(start), *_finite(end))


def _finite(point: Sequence[float]) -> Point:
    x, y, *_ = point
    if not (abs(x) < 1e15 and abs(y) < 1e15):
        raise ValueError(f"a point must be finite, not ({x}, {y})")
    return float(x), float(y)
