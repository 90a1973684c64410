"""The region map: a versioned k-d tree that cuts the map into rectangles.

Every point has exactly one region. A point on a cut belongs to the side of higher coordinates.
"""

from typing import Literal, NamedTuple

import msgspec


class Rect(NamedTuple):
    x0: float
    y0: float
    x1: float
    y1: float

    def grown(self, by: float) -> "Rect":
        return Rect(self.x0 - by, self.y0 - by, self.x1 + by, self.y1 + by)

    def holds(self, x: float, y: float) -> bool:
        return self.x0 <= x <= self.x1 and self.y0 <= y <= self.y1

    def touches(self, other: "Rect") -> bool:
        along_x = self.x0 <= other.x1 and other.x0 <= self.x1
        return along_x and self.y0 <= other.y1 and other.y0 <= self.y1

    def halves(self, axis: int, at: float) -> tuple["Rect", "Rect"]:
        if axis == 0:
            return self._replace(x1=at), self._replace(x0=at)
        return self._replace(y1=at), self._replace(y0=at)


NOWHERE = Rect(0.0, 0.0, -1.0, -1.0)


class Cut(msgspec.Struct, frozen=True, array_like=True):
    """An inner node. Each side is another cut or a region's id."""

    axis: Literal[0, 1]
    at: float
    low: "Cut | int"
    high: "Cut | int"


class RegionMap(msgspec.Struct, frozen=True, array_like=True):
    version: int
    area: Rect
    root: Cut | int
    next_region: int
    """No region has ever had this id, or a higher one."""
    previous: Cut | int | None = None
    """The root of the version before, by which some entities may still be owned."""
    since: int = 0
    """The tick from which this version holds."""

    @classmethod
    def even(cls, width: float, height: float, regions: int) -> "RegionMap":
        """A first map of `regions` equal areas, numbered from 0."""
        if regions < 1:
            raise ValueError(f"a map needs at least one region, not {regions}")
        area = Rect(0.0, 0.0, float(width), float(height))
        return cls(1, area, _cut_evenly(area, 0, regions), regions)

    def region_at(self, x: float, y: float) -> int:
        node = self.root
        while isinstance(node, Cut):
            node = node.low if (x, y)[node.axis] < node.at else node.high
        return node

    def bounds(self) -> dict[int, Rect]:
        """Each region's rectangle, by id."""
        return _leaves(self.root, self.area)

    def covers(self) -> dict[int, Rect]:
        """Where each region's entities may be, by this version or by the one before."""
        covers = {} if self.previous is None else _leaves(self.previous, self.area)
        for region, bounds in self.bounds().items():
            old = covers.get(region, bounds)
            covers[region] = Rect(*map(min, bounds[:2], old[:2]), *map(max, bounds[2:], old[2:]))
        return covers


def _cut_evenly(area: Rect, first: int, count: int) -> Cut | int:
    if count == 1:
        return first
    axis: Literal[0, 1] = 0 if area.x1 - area.x0 >= area.y1 - area.y0 else 1
    low_count = count // 2
    at = area[axis] + (area[axis + 2] - area[axis]) * low_count / count
    low, high = area.halves(axis, at)
    low_side = _cut_evenly(low, first, low_count)
    return Cut(axis, at, low_side, _cut_evenly(high, first + low_count, count - low_count))


def _leaves(node: Cut | int, area: Rect) -> dict[int, Rect]:
    if not isinstance(node, Cut):
        return {node: area}
    low, high = area.halves(node.axis, node.at)
    return _leaves(node.low, low) | _leaves(node.high, high)
