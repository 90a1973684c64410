"""The `grid` index: the nine-cell method, widened for any radius.

Cells are about as wide as the usual reach, so that a box touches three by three of them. Reaches of
up to two such cells make the first *band*, and each further band is four times as long as the last.
Each band in use has its own lattice, in which a box touches at most about five by five cells. So a
few far-seeing watchers do not widen the cells for everyone. The last band has one cell a layer.

The lattices handle walking. Whatever leaps is uprooted, and the locator finds its neighbours.

Invariant: after `advance`, every watcher's band has a lattice, and every lattice is up to date.
"""

from collections.abc import Iterator

import numpy as np

from shard.aoi.containers.memory import Records, Slots
from shard.aoi.entities import UPROOTED, Entities
from shard.aoi.indexes.grid.cell_width import cell_width
from shard.aoi.indexes.grid.lattice import FOUND, TESTS_LEFT, Lattice, SuspectPairs
from shard.aoi.indexes.index import Neighbourhoods
from shard.aoi.indexes.locator import Locator
from shard.aoi.visibility.geometry import NO_VIEW, pick
from shard.compiled import in_place

SWEEP_SHARE = 0.15  # walking, from which testing every cell beats testing each one's own
TEST_BUDGET = 1 << 14  # for each slot; past it, all that changed is uprooted
LONGEST_STEP = 0.5  # of a cell, or of the mover's reach if that is longer
_BAND_WIDTHS = np.array([*4.0 ** np.arange(12), np.inf])  # of cells, in those of the first band
_MOST_SUSPECTS = 64  # for each slot

# The width is reviewed once enough has changed, or enough tests were made, to pay for that.
_SLOTS_PER_VIEW = 256  # the most that a review may cost for each view that is set
_USUAL_TESTS = 256  # for a step; only the excess counts
_TESTS_PER_STEP = 16  # what a step counts as in any case
_TESTS_PER_REVIEW = 1 << 13  # for each slot


class NineCells:
    def __init__(self, entities: Entities) -> None:
        self._entities = entities
        self.locator = Locator(entities)
        self.width = 1.0  # of the cells of the first band
        self.lattices: dict[int, Lattice] = {}  # by band
        self._idle: dict[int, int] = {}  # entities refiled since a band last had a watcher
        self._suspects = SuspectPairs(np.empty((0, 2), np.uint32), np.zeros(2, np.int64))
        self._views_met = 0
        self._review_at_views = self._review_at_count = self._tests_until_review = 0

    def advance(self) -> Slots:
        entities = self._entities
        walking = _uproot_leaps(entities.rows, entities.changed, self.width)
        self.locator.advance()
        suspects = self._walk(walking)
        if (
            entities.views_set >= self._review_at_views
            or entities.count >= self._review_at_count
            or self._tests_until_review < 0
        ):
            self._review()
        elif self._views_met < entities.views_set:
            self._open_bands(entities.uprooted())
        self._views_met = entities.views_set
        return suspects

    def neighbourhoods(self, slots: Slots) -> Iterator[Neighbourhoods]:
        return self.locator.neighbourhoods(slots)

    def _walk(self, walking: int) -> Slots:
        """Bring every lattice up to date, and drop those that have long had no watcher."""
        entities, changed = self._entities, self._entities.changed
        pairs, tally = suspects = self._roomy_suspects()
        budget = TEST_BUDGET * entities.capacity
        tally[FOUND], tally[TESTS_LEFT] = 0, budget
        sweep = walking > SWEEP_SHARE * entities.count
        for band, lattice in list(self.lattices.items()):
            lattice.advance(entities.rows, changed, sweep, suspects)
            self._idle[band] = 0 if lattice.cells.watchers[0] else self._idle[band] + len(changed)
            if self._idle[band] > entities.count:
                del self.lattices[band], self._idle[band]
        found, tests_left = tally.tolist()
        excess = budget - tests_left - _USUAL_TESTS * walking
        self._tests_until_review -= max(excess, _TESTS_PER_STEP * len(changed))
        if tests_left < 0 or found >= len(pairs):
            entities.uproot(changed)
            return pairs[:0]
        return pairs[:found]

    def _roomy_suspects(self) -> SuspectPairs:
        """With room for twice as many as the last update found."""
        capacity, (pairs, tally) = self._entities.capacity, self._suspects
        wanted = min(max(4 * capacity, 2 * int(tally[FOUND])), _MOST_SUSPECTS * capacity)
        if len(pairs) < wanted:
            self._suspects = SuspectPairs(np.empty((wanted + wanted // 4, 2), np.uint32), tally)
        return self._suspects

    def _review(self) -> None:
        """Lay all the lattices anew if their width is far from what suits the entities."""
        entities, present = self._entities, self._entities.present()
        width = cell_width(entities.rows, present)
        if not self.lattices or not 0.5 < width / self.width < 2:
            self.width, self.lattices, self._idle = width, {}, {}
        self._open_bands(present)
        views = sum(int(lattice.cells.watchers[0]) for lattice in self.lattices.values())
        self._review_at_views = entities.views_set + max(
            views, 1 + entities.capacity // _SLOTS_PER_VIEW
        )
        self._review_at_count = 2 * entities.count + entities.capacity // _SLOTS_PER_VIEW + 1
        self._tests_until_review = _TESTS_PER_REVIEW * entities.capacity

    def _open_bands(self, slots: Slots) -> None:
        """Lay a lattice for each band that one of these entities is in, if it has none."""
        reaches = self._entities.rows["reach"][slots]
        tops = 2 * self.width * _BAND_WIDTHS
        for band in set(tops.searchsorted(reaches[reaches >= 0]).tolist()) - self.lattices.keys():
            top = float(tops[band])
            lattice = Lattice(top / 2, float(tops[band - 1]) if band else NO_VIEW, top)
            lattice.fill(self._entities.rows, self._entities.present())
            self.lattices[band], self._idle[band] = lattice, 0


@in_place
def _uproot_leaps(rows: Records, changed: Slots, width: float) -> int:
    """Uproot whatever moved too far to walk. Returns how many still walk."""
    walking = 0
    for i in range(len(changed)):
        entity = rows[changed[i]]
        longest = LONGEST_STEP * pick(entity.reach > width, entity.reach, width)
        if abs(entity.x - entity.old_x) > longest or abs(entity.y - entity.old_y) > longest:
            entity.state |= UPROOTED
        if entity.state & UPROOTED:
            entity.old_x, entity.old_y = entity.x, entity.y  # it crosses nothing on its way
        else:
            walking += 1
    return walking
