"""Recently destroyed entities, which must not come back as ghosts.

A region whose neighbour is late or down has not heard of that neighbour's destructions. A player
who has seen one may walk in meanwhile, so its old owner tells the new one all that it knows.
"""

from collections import OrderedDict
from collections.abc import Collection
from itertools import islice

from shard.clock import GameTime
from shard.entities.owned import OwnedEntity
from shard.entities.parts import Adoption, EntityPart

REMEMBERED_SECONDS = 10.0
MAX_SENT, MAX_STORED = 512, 32
"""How many go with the message of a handoff, and with its record in case that message is lost."""


class Tombstones(EntityPart):
    def __init__(self, tick_rate: float, time: GameTime, destroyed: Collection[int]) -> None:
        """`destroyed` holds the entities that the current tick shows destroyed."""
        self._memory = round(REMEMBERED_SECONDS * tick_rate)
        self._time = time
        self._ticks: OrderedDict[int, int] = OrderedDict()
        """By entity, in the order of learning: a tick by which it was destroyed."""
        self._learned: dict[int, int] = {}
        """The same from handoffs, until this region has reached that tick."""
        self._destroyed = destroyed

    def __contains__(self, entity: int) -> bool:
        return entity in self._ticks or entity in self._destroyed

    def newest(self, count: int) -> dict[int, int]:
        return dict(islice(reversed(self._ticks.items()), count))

    def learn(self, tombstones: dict[int, int]) -> None:
        self._learned |= {e: tick for e, tick in tombstones.items() if e not in self._ticks}

    def close_tick(self) -> list[int]:
        """Remember this tick's destructions. Return the entities newly learned of from handoffs."""
        tick = self._time.tick
        self._ticks |= dict.fromkeys(self._destroyed, tick)
        learned = [entity for entity, at in self._learned.items() if at <= tick]
        for entity in learned:
            self._ticks.setdefault(entity, self._learned.pop(entity))
        while self._ticks and next(iter(self._ticks.values())) < tick - self._memory:
            self._ticks.popitem(last=False)
        return learned

    def save(self, owned: OwnedEntity, new_owner: int | None) -> None:
        if owned.session and new_owner is not None:
            fresh = dict.fromkeys(islice(self._destroyed, MAX_STORED), self._time.tick)
            owned.session.tombstones = fresh | self.newest(MAX_STORED - len(fresh)) or None

    def restore(self, owned: OwnedEntity, adoption: Adoption) -> None:
        if owned.session:
            self.learn(owned.session.tombstones or {})
            owned.session.tombstones = None
