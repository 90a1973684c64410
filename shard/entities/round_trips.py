"""Each player's round trip, as its gateway has measured it. It is stored only with a handoff."""

from itertools import filterfalse

from shard.entities.owned import EntitiesById, OwnedEntity
from shard.entities.parts import EntityPart
from shard.messages.players import Inputs


class RoundTrips(EntityPart):
    def __init__(self, entities: EntitiesById) -> None:
        self._entities = entities
        self._seconds: dict[int, float] = {}

    def receive(self, inputs: Inputs) -> None:
        self._seconds |= inputs.round_trips
        for stranger in filterfalse(self._entities.__contains__, inputs.round_trips):
            del self._seconds[stranger]

    def of(self, owned: OwnedEntity) -> float:
        return self._seconds.get(owned.id, owned.session.round_trip) if owned.session else 0.0

    def save(self, owned: OwnedEntity, new_owner: int | None) -> None:
        if owned.session and new_owner is not None:
            owned.session.round_trip = self.of(owned)

    def release(self, owned: OwnedEntity) -> None:
        self._seconds.pop(owned.id, None)
