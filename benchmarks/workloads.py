"""The populations that the benchmarks move about, and the yardstick they are measured against."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree  # type: ignore[import-untyped]

from worldshard.aoi import Space

Floats = NDArray[np.float64]
Ids = NDArray[np.int64]

RADIUS = 50.0
STEP = 0.25  # a tick
AREA_EACH = 200.0


@dataclass
class Workload:
    """Entities that walk on fixed headings and bounce off the walls. Ids are row numbers."""

    size: Floats  # width and height
    positions: Floats
    velocities: Floats
    rng: np.random.Generator
    shape: str = "square"
    leave_radius: float = RADIUS
    watcher_every: int = 1
    moving_share: float = 1.0
    teleporting_share: float = 0.0

    def populate(self, space: Space) -> None:
        ids = np.arange(len(self.positions))
        sees = ids % self.watcher_every == 0
        space.add_many(ids[sees], self.positions[sees], RADIUS, self.leave_radius, self.shape)
        space.add_many(ids[~sees], self.positions[~sees])

    def step(self) -> tuple[Ids, Floats]:
        """Advance one tick. Returns the ids that moved and their new positions."""
        ids = self._sample(self.moving_share)
        ahead = self.positions[ids] + self.velocities[ids]
        self.velocities[ids] *= np.where((ahead < 0) | (ahead > self.size), -1, 1)
        self.positions[ids] += self.velocities[ids]
        teleporting = ids[self.rng.random(len(ids)) < self.teleporting_share]
        self.positions[teleporting] = self.anywhere(len(teleporting))
        return ids, self.positions[ids]

    def anywhere(self, count: int) -> Floats:
        return self.rng.random((count, 2)) * self.size

    def _sample(self, share: float) -> Ids:
        count = len(self.positions)
        if share == 1:
            return np.arange(count)
        return np.sort(self.rng.choice(count, round(share * count), replace=False))


def scattered(count: int, width: float, height: float, seed: int = 0) -> Workload:
    rng = np.random.default_rng(seed)
    size = np.array([width, height])
    headings = rng.uniform(0, 2 * np.pi, count)
    velocities = STEP * np.column_stack([np.cos(headings), np.sin(headings)])
    return Workload(size, rng.random((count, 2)) * size, velocities, rng)


def uniform(count: int) -> Workload:
    """Watchers with square views, about 50 visible to each."""
    side = (AREA_EACH * count) ** 0.5
    return scattered(count, side, side)


def crowd() -> Workload:
    return scattered(2000, 200, 200)


def town(count: int) -> Workload:
    """One watcher in five; the rest are only seen."""
    return replace(uniform(count), watcher_every=5)


def circles(count: int) -> Workload:
    return replace(uniform(count), shape="circle", leave_radius=55)


def running(count: int) -> Workload:
    """Steps of 2, eight times as long."""
    walking = uniform(count)
    return replace(walking, velocities=8 * walking.velocities)


def mostly_still(count: int) -> Workload:
    """A different one in a hundred moves each tick."""
    return replace(uniform(count), moving_share=0.01)


def teleporting(count: int, share: float = 0.2) -> Workload:
    """A share of the walkers land somewhere new each tick."""
    return replace(uniform(count), teleporting_share=share)


def lined_up(count: int) -> Workload:
    """A road one unit wide, where nearly every step reorders the X list. About 50 visible."""
    return scattered(count, 1, 2 * count)


def yardstick(positions: Floats) -> Ids:
    """SciPy's search for the same pairs, from nothing."""
    tree = cKDTree(positions, balanced_tree=False, compact_nodes=False)
    pairs: Ids = tree.query_pairs(RADIUS, p=np.inf, output_type="ndarray")
    return pairs
