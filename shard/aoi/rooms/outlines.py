"""Plane geometry for finding the mistakes in a floor plan.

An outline is an array of edges, rows of (x0, y0, x1, y1). Its inside is by the even-odd rule.
"""

from collections.abc import Sequence

import numpy as np

from shard.aoi.containers.arrays import Flags, Floats


def edges_of(corners: Sequence[Sequence[float]]) -> Floats:
    """The outline of a polygon or, given two corners, of a rectangle."""
    if len(corners) == 2:
        (x0, y0), (x1, y1) = corners
        corners = (x0, y0), (x1, y0), (x1, y1), (x0, y1)
    starts = np.array(corners, float)
    return np.hstack([starts, np.roll(starts, -1, axis=0)])


def self_crossing(edges: Floats) -> tuple[Floats, Floats] | None:
    """Two edges that pass through each other. Those that only touch or overlap do not."""
    edges = edges[np.argsort(edges[:, ::2].min(axis=1), kind="stable")]
    ends = np.searchsorted(edges[:, ::2].min(axis=1), edges[:, ::2].max(axis=1))
    for i, end in enumerate(ends):
        if end > i + 1 and (crossed := _crosses(edges[i], edges[i + 1 : end])).any():
            return edges[i], edges[i + 1 + crossed.argmax()]
    return None


def encloses(outer: Floats, inner: Floats) -> bool:
    """Whether `outer` covers all of `inner`.

    If no edges cross, one horizontal line is enough to test the strip between two corners' heights.
    """
    heights = np.union1d(outer[:, 1], inner[:, 1])
    for y in (heights[:-1] + heights[1:]) / 2:
        around, within = _crossings_at(outer, y), _crossings_at(inner, y)
        cuts = np.union1d(around, within)
        xs = (cuts[:-1] + cuts[1:]) / 2
        if (np.searchsorted(within, xs) % 2 > np.searchsorted(around, xs) % 2).any():
            return False
    return not any(_crosses(edge, outer).any() for edge in inner)


def distance(edges: Floats, x: float, y: float) -> float:
    """The distance from a point to an area, which is 0 inside it."""
    if np.searchsorted(_crossings_at(edges, y), x) % 2:
        return 0.0
    along, offsets = edges[:, 2:] - edges[:, :2], (x, y) - edges[:, :2]
    squared = (along * along).sum(axis=1)
    shares = (offsets * along).sum(axis=1).clip(0, squared) / np.where(squared, squared, 1)
    return float(np.hypot(*(offsets - shares[:, np.newaxis] * along).T).min())


def _crossings_at(edges: Floats, y: float) -> Floats:
    """The sorted x at which a horizontal line crosses the outline."""
    met = edges[(edges[:, 1] > y) != (edges[:, 3] > y)]
    upwards = np.where(met[:, 1:2] < met[:, 3:], met, met[:, [2, 3, 0, 1]])  # to round alike
    x0, y0, x1, y1 = upwards.T
    return np.sort(x0 + (y - y0) / (y1 - y0) * (x1 - x0))


def _crosses(edge: Floats, others: Floats) -> Flags:
    return _separates(edge, others.T) & _separates(others.T, edge)


def _separates(line: Floats, edge: Floats) -> Flags:
    """Whether the ends of `edge` lie strictly on either side of `line`."""
    x0, y0, x1, y1 = line
    one, other = ((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0) for x, y in (edge[:2], edge[2:]))
    separated: Flags = np.sign(one) * np.sign(other) < 0
    return separated
