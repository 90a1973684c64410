"""`CrossList`, which picks the cheapest way to bring both lists up to date.

A walk costs as much as the nodes that it passes, so an entity that would pass too many is
reindexed: its nodes are unlinked and inserted again. If the walks still overrun their budget, every
changed entity is reindexed and the lists are sorted, so that the work on them is never quadratic.

Invariant: after `advance`, both lists hold the nodes of exactly the present entities, in order.
"""

import numpy as np

from shard.aoi.containers.arrays import Records, Slots, aligned
from shard.aoi.entities import Entities
from shard.aoi.indexes.cross_list.axis import GAVE_UP, Axis, node_capacity
from shard.aoi.indexes.cross_list.nodes import NODE, X, Y
from shard.aoi.indexes.index import Index

LONGEST_WALK = 256  # a move that is expected to pass more nodes than this is reindexed
SHORT_STEP = 1 / 32  # of the usual reach: a shorter move always walks, however dense the nodes
PASS_BUDGET = 512  # points passing sentinels on one axis, for each entity that walks
SWEEP_SHARE = 0.15  # once this share of the entities walks, one sweep beats shifting each
SORT_SHARE = 0.25  # once this share is reindexed, sorting beats inserting each
_MAX_CROSSINGS = 64  # for each slot


class CrossList(Index):
    def __init__(self, entities: Entities) -> None:
        super().__init__(entities)
        self.axes = (Axis(X), Axis(Y))
        self._crossings: Slots = np.empty((0, 2), np.uint32)
        self._spare: Records  # a third array of nodes, for a sweep to fill
        self._allocate()

    def advance(self) -> Slots:
        entities, changed = self._entities, self._entities.changed
        if self._capacity < entities.capacity:
            self._allocate()
        step = SHORT_STEP * self.spatial_hash.cell_width
        dx = max(LONGEST_WALK * self.axes[X].spacing, step)
        dy = max(LONGEST_WALK * self.axes[Y].spacing, step)
        reindexed = entities.reindex_long_moves(dx, dy)
        if len(reindexed):
            for axis in self.axes:
                axis.unlink(reindexed)
        count = self._walk(len(changed) - len(reindexed))
        if count == GAVE_UP:
            entities.reindex(changed)
            for axis in self.axes:
                axis.sort(entities.rows, entities.present())
            return self._crossings[:0]
        if len(reindexed):
            many = len(reindexed) > SORT_SHARE * entities.count
            for axis in self.axes:
                if many or not axis.insert(entities.rows, reindexed):
                    axis.sort(entities.rows, entities.present())
        return self._crossings[:count]

    def _walk(self, walking: int) -> int:
        """Move the nodes that are still linked. Returns the count of crossings, or GAVE_UP."""
        if not walking:
            return 0
        entities, changed, crossings = self._entities, self._entities.changed, self._crossings
        count, budget = 0, PASS_BUDGET * walking
        for axis in self.axes:
            done = False
            if walking < SWEEP_SHARE * entities.count:
                count, done = axis.shift(entities.rows, changed, crossings, count)
            if not done:
                count, self._spare = axis.sweep(
                    entities.rows, changed, self._spare, crossings, count, budget
                )
            if count == GAVE_UP:
                return GAVE_UP
        if 2 * count > len(crossings) and len(crossings) < _MAX_CROSSINGS * self._capacity:
            rows = min(3 * count, _MAX_CROSSINGS * self._capacity)
            self._crossings = np.resize(crossings, (rows, 2))
        return count if count <= len(crossings) else GAVE_UP

    def _allocate(self) -> None:
        """Grow the arrays of both lists to the capacity of the entities."""
        self._capacity = self._entities.capacity
        self._spare = aligned(node_capacity(self._capacity), NODE)
        if len(self._crossings) < 4 * self._capacity:
            self._crossings = np.empty((4 * self._capacity, 2), np.uint32)
        for axis in self.axes:
            axis.grow(self._capacity)
