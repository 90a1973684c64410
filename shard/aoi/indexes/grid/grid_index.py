"""`GridIndex`, which keeps a `Band` for each size of view in use.

Invariant: after `advance`, the band of every watcher exists, and every band is up to date.
"""

import numpy as np

from shard.aoi.containers.arrays import Slots
from shard.aoi.entities import Entities
from shard.aoi.indexes.grid.band import FOUND, TESTS_LEFT, Band, Crossings
from shard.aoi.indexes.grid.cell_width import cell_width
from shard.aoi.indexes.index import Index
from shard.aoi.visibility.geometry import NO_VIEW

SWEEP_SHARE = 0.15  # once this share of the entities walks, testing every cell is faster
TEST_BUDGET = 1 << 14  # box tests for each slot; past it, every changed entity is reindexed
LONGEST_STEP = 0.5  # of a cell, or of the mover's reach if that is longer
_BAND_WIDTHS = np.array([*4.0 ** np.arange(12), np.inf])  # of cells, in those of the first band
_MAX_CROSSINGS = 64  # for each slot

# The width is reviewed once enough has changed, or enough tests were made, to pay for that.
_SLOTS_PER_VIEW = 256  # a review may read this many slots for each view that was set
_USUAL_TESTS = 256  # for one walker; only the excess counts towards a review
_TESTS_PER_STEP = 16  # the least that a changed entity counts towards a review
_TESTS_PER_REVIEW = 1 << 13  # for each slot


class GridIndex(Index):
    def __init__(self, entities: Entities) -> None:
        super().__init__(entities)
        self.width = 1.0  # of the cells of the first band
        self.bands: dict[int, Band] = {}  # by number
        self._idle: dict[int, int] = {}  # entities changed since a band last had a watcher
        self._crossings = Crossings(np.empty((0, 2), np.uint32), np.zeros(2, np.int64))
        self._views_handled = 0
        self._review_at_views = self._review_at_count = self._tests_until_review = 0

    def advance(self) -> Slots:
        entities, longest = self._entities, LONGEST_STEP * self.width
        reindexed = entities.reindex_long_moves(longest, longest, LONGEST_STEP)
        crossings = self._walk(len(entities.changed) - len(reindexed))
        if (
            entities.views_set >= self._review_at_views
            or entities.count >= self._review_at_count
            or self._tests_until_review < 0
        ):
            self._review_width()
        elif self._views_handled < entities.views_set:
            self._add_bands(entities.reindexed())
        self._views_handled = entities.views_set
        return crossings

    def _walk(self, walking: int) -> Slots:
        """Bring every band up to date, and drop those that have long had no watcher."""
        entities, changed = self._entities, self._entities.changed
        pairs, counters = crossings = self._grown_crossings()
        budget = TEST_BUDGET * entities.capacity
        counters[FOUND], counters[TESTS_LEFT] = 0, budget
        sweep = walking > SWEEP_SHARE * entities.count
        for number, band in list(self.bands.items()):
            band.advance(entities.rows, changed, sweep, crossings)
            self._idle[number] = 0 if band.cells.watchers[0] else self._idle[number] + len(changed)
            if self._idle[number] > entities.count:
                del self.bands[number], self._idle[number]
        found, tests_left = counters.tolist()
        excess = budget - tests_left - _USUAL_TESTS * walking
        self._tests_until_review -= max(excess, _TESTS_PER_STEP * len(changed))
        if tests_left < 0 or found >= len(pairs):
            entities.reindex(changed)
            return pairs[:0]
        return pairs[:found]

    def _grown_crossings(self) -> Crossings:
        """The buffer of crossings, with room for twice as many as the last update found."""
        capacity, (pairs, counters) = self._entities.capacity, self._crossings
        wanted = min(max(4 * capacity, 2 * int(counters[FOUND])), _MAX_CROSSINGS * capacity)
        if len(pairs) < wanted:
            self._crossings = Crossings(np.empty((wanted + wanted // 4, 2), np.uint32), counters)
        return self._crossings

    def _review_width(self) -> None:
        """Rebuild all the bands if their cell width is far from what suits the entities."""
        entities, present = self._entities, self._entities.present()
        width = cell_width(entities.rows, present)
        if not self.bands or not 0.5 < width / self.width < 2:
            self.width, self.bands, self._idle = width, {}, {}
        self._add_bands(present)
        views = sum(int(band.cells.watchers[0]) for band in self.bands.values())
        self._review_at_views = entities.views_set + max(
            views, 1 + entities.capacity // _SLOTS_PER_VIEW
        )
        self._review_at_count = 2 * entities.count + entities.capacity // _SLOTS_PER_VIEW + 1
        self._tests_until_review = _TESTS_PER_REVIEW * entities.capacity

    def _add_bands(self, slots: Slots) -> None:
        """Create the bands that these entities need and that do not exist yet."""
        reaches = self._entities.rows["reach"][slots]
        tops = 2 * self.width * _BAND_WIDTHS
        for number in set(tops.searchsorted(reaches[reaches >= 0]).tolist()) - self.bands.keys():
            top = float(tops[number])
            band = Band(top / 2, float(tops[number - 1]) if number else NO_VIEW, top)
            band.fill(self._entities.rows, self._entities.present())
            self.bands[number], self._idle[number] = band, 0
