"""A histogram with one writer, which any thread may read."""

from bisect import bisect_left

_MILLISECONDS = (0.5, 1, 2.5, 5, 10, 20, 35, 50, 75, 100, 150, 250, 500, 1000, 2500)
SECONDS = tuple(edge / 1000 for edge in _MILLISECONDS)


class Histogram:
    __slots__ = ("counts", "edges", "sum")

    def __init__(self, edges: tuple[float, ...] = SECONDS) -> None:
        self.edges = edges
        self.counts = [0] * (len(edges) + 1)
        self.sum = 0.0

    def observe(self, value: float) -> None:
        self.counts[bisect_left(self.edges, value)] += 1
        self.sum += value
