"""The entities that have something due, such as a timer, a corner or a logout, by its time."""

import heapq
import math
from bisect import bisect_right
from collections.abc import Callable
from itertools import chain

from shard.entities.owned import EntitiesById, OwnedEntity

SLACK = 1e-7
"""Seconds by which rounding may put a timer after the tick that it is meant for."""

_BUCKETS_A_SECOND = 64


class Schedule:
    """An entry may be out of date, so each is checked against its entity when it comes up.

    Entries wait unsorted in buckets, since sorting a tick's worth costs less than one large heap.
    """

    def __init__(self, entities: EntitiesById, due: Callable[[OwnedEntity], float]) -> None:
        """`due` gives an entity's next time, or infinity for none."""
        self._entities = entities
        self._due = due
        self._clear()

    def update(self, owned: OwnedEntity) -> None:
        """Call it whenever an entity is adopted or its time changes."""
        due = self._due(owned)
        if due < math.inf:
            number = due * _BUCKETS_A_SECOND // 1
            if number in self._buckets:
                self._buckets[number].append((due, owned.id))
            else:
                self._buckets[number] = [(due, owned.id)]
                heapq.heappush(self._numbers, number)
            self._count += 1

    def take_due(self, until: float) -> list[OwnedEntity]:
        """In order of time, and then of id. Call it on every tick."""
        if self._count > 2 * len(self._entities) + 64:
            self._clear()
            for entity in self._entities.values():
                self.update(entity)
        numbers, entries = self._numbers, []
        while numbers and numbers[0] <= until * _BUCKETS_A_SECOND:
            entries += self._buckets.pop(last := heapq.heappop(numbers))
        if not entries:
            return []
        entries.sort()
        end = bisect_right(entries, (until, math.inf))
        if end < len(entries):
            self._buckets[last] = entries[end:]
            heapq.heappush(numbers, last)
        self._count -= end
        taken, find, due_of = {}, self._entities.get, self._due
        for due, entity_id in entries[:end]:
            owned = find(entity_id)
            if owned is not None and due_of(owned) == due:
                taken[entity_id] = owned
        return list(taken.values())

    def check_invariants(self) -> None:
        entries = ((self._due(owned), entity) for entity, owned in self._entities.items())
        wanted = {entry for entry in entries if entry[0] < math.inf}
        missing = wanted.difference(chain(*self._buckets.values()))
        assert not missing, f"these times and entities are not scheduled: {missing}"

    def _clear(self) -> None:
        self._buckets: dict[float, list[tuple[float, int]]] = {}
        self._numbers: list[float] = []
        """Those of the buckets, as a heap."""
        self._count = 0
