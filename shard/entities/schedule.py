"""A heap of the entities that have something due, such as a timer, a corner or a logout."""

import heapq
import math
from collections.abc import Callable, Iterator

from shard.entities.owned import EntitiesById, OwnedEntity

SLACK = 1e-7
"""Seconds by which rounding may put a timer after the tick that it is meant for."""


class Schedule:
    """An entry may be out of date, so each is checked against its entity when it comes up."""

    def __init__(self, entities: EntitiesById, due: Callable[[OwnedEntity], float]) -> None:
        """`due` gives an entity's next time, or infinity for none."""
        self._entities = entities
        self._due = due
        self._heap: list[tuple[float, int]] = []

    def update(self, owned: OwnedEntity) -> None:
        """Call it whenever an entity is adopted or its time changes."""
        if len(self._heap) > 2 * len(self._entities) + 64:
            self._heap = sorted(self._entries())
        elif (due := self._due(owned)) < math.inf:
            heapq.heappush(self._heap, (due, owned.id))

    def take_due(self, until: float) -> list[OwnedEntity]:
        taken = {}
        while self._heap and self._heap[0][0] <= until:
            due, entity = heapq.heappop(self._heap)
            owned = self._entities.get(entity)
            if owned and self._due(owned) == due:
                taken[entity] = owned
        return list(taken.values())

    def check_invariants(self) -> None:
        missing = set(self._entries()).difference(self._heap)
        assert not missing, f"these times and entities are not scheduled: {missing}"

    def _entries(self) -> Iterator[tuple[float, int]]:
        entries = ((self._due(owned), entity) for entity, owned in self._entities.items())
        return (entry for entry in entries if entry[0] < math.inf)
