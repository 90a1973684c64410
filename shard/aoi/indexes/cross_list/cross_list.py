"""The cross list: an X and a Y list in which a point passing a sentinel makes a suspect.

The lists handle walking, at a cost of the nodes passed. Whatever would pass too many is uprooted
instead: its nodes are taken out and put back by landmarks, and the grid finds its neighbours. If a
walk still overruns its budget, all that changed is uprooted and the lists are sorted anew, so no
arrangement of entities makes the work on the lists quadratic.

Invariant: after `advance`, both lists hold the nodes of exactly the present entities, in order.
"""

from collections.abc import Iterator

import numpy as np

from shard.aoi.containers.memory import Records, Slots, aligned
from shard.aoi.entities import UPROOTED, Entities
from shard.aoi.indexes.cross_list.axis import GAVE_UP, Axis, node_room
from shard.aoi.indexes.cross_list.nodes import NODE, X, Y
from shard.aoi.indexes.index import Neighbourhoods
from shard.aoi.indexes.locator import Locator
from shard.compiled import in_place

LONGEST_WALK = 256  # nodes that a move is expected to pass, beyond which the grid is cheaper
SHORT_STEP = 1 / 32  # of the usual reach: a move that walks however close the nodes lie
PASS_BUDGET = 512  # points passing sentinels on one axis, for each entity that walks
SWEEP_SHARE = 0.15  # walking, from which one sweep beats shifting each
SORT_SHARE = 0.25  # uprooted, from which sorting beats inserting each
_MOST_SUSPECTS = 64  # for each slot


class CrossList:
    def __init__(self, entities: Entities) -> None:
        self._entities = entities
        self.locator = Locator(entities)
        self.axes = (Axis(X), Axis(Y))
        self._suspects: Slots = np.empty((0, 2), np.uint32)
        self._spare: Records  # a third array of nodes, for a sweep to fill
        self._allocate()

    def advance(self) -> Slots:
        entities, changed = self._entities, self._entities.changed
        if self._capacity < entities.capacity:
            self._allocate()
        step = SHORT_STEP * self.locator.cell_width
        dx = max(LONGEST_WALK * self.axes[X].spacing, step)
        dy = max(LONGEST_WALK * self.axes[Y].spacing, step)
        uprooted = np.empty(len(changed), np.uint32)
        uprooted = uprooted[: _uproot_leaps(entities.rows, changed, dx, dy, uprooted)]
        entities.note_uprooted(uprooted)
        self.locator.advance()
        if len(uprooted):
            for axis in self.axes:
                axis.unlink(uprooted)
        count = self._walk(len(changed) - len(uprooted))
        if count == GAVE_UP:
            entities.uproot(changed)
            for axis in self.axes:
                axis.sort(entities.rows, entities.present())
            return self._suspects[:0]
        if len(uprooted):
            many = len(uprooted) > SORT_SHARE * entities.count
            for axis in self.axes:
                if many or not axis.insert(entities.rows, uprooted):
                    axis.sort(entities.rows, entities.present())
        return self._suspects[:count]

    def neighbourhoods(self, slots: Slots) -> Iterator[Neighbourhoods]:
        return self.locator.neighbourhoods(slots)

    def _walk(self, walking: int) -> int:
        """Move the nodes that are still linked. Returns the count of suspects, or GAVE_UP."""
        if not walking:
            return 0
        entities, changed, suspects = self._entities, self._entities.changed, self._suspects
        count, budget = 0, PASS_BUDGET * walking
        for axis in self.axes:
            done = False
            if walking < SWEEP_SHARE * entities.count:
                count, done = axis.shift(entities.rows, changed, suspects, count)
            if not done:
                count, self._spare = axis.sweep(
                    entities.rows, changed, self._spare, suspects, count, budget
                )
            if count == GAVE_UP:
                return GAVE_UP
        if 2 * count > len(suspects) and len(suspects) < _MOST_SUSPECTS * self._capacity:
            rows = min(3 * count, _MOST_SUSPECTS * self._capacity)
            self._suspects = np.resize(suspects, (rows, 2))
        return count if count <= len(suspects) else GAVE_UP

    def _allocate(self) -> None:
        """Move the lists, as they stand, into arrays for the capacity of the entities."""
        self._capacity = self._entities.capacity
        self._spare = aligned(node_room(self._capacity), NODE)
        if len(self._suspects) < 4 * self._capacity:
            self._suspects = np.empty((4 * self._capacity, 2), np.uint32)
        for axis in self.axes:
            axis.grow(self._capacity)


@in_place
def _uproot_leaps(
    rows: Records, changed: Slots, longest_x: float, longest_y: float, uprooted: Slots
) -> int:
    """Uproot whatever moved too far to walk, list all the uprooted and return their count."""
    count = 0
    for i in range(len(changed)):
        entity = rows[changed[i]]
        if abs(entity.x - entity.old_x) > longest_x or abs(entity.y - entity.old_y) > longest_y:
            entity.state |= UPROOTED
        if entity.state & UPROOTED:
            entity.old_x, entity.old_y = entity.x, entity.y  # it sweeps over nothing on its way
            uprooted[count] = changed[i]
            count += 1
    return count
