"""Recently destroyed entities, which must not come back as ghosts.

A region whose neighbour is late or down has not heard of that neighbour's destructions. A player
who has seen one may walk in meanwhile, so its old owner tells the new one all that it knows.
"""

from collections import OrderedDict
from collections.abc import Iterable
from itertools import islice

REMEMBERED_SECONDS = 10.0
MOST_SENT, MOST_STORED = 512, 32
"""With the message of a handoff, and with its record in case that message is lost."""


class Tombstones:
    def __init__(self, tick_rate: float) -> None:
        self._memory = round(REMEMBERED_SECONDS * tick_rate)
        self._ticks: OrderedDict[int, int] = OrderedDict()
        """By entity, in the order of learning: a tick by which it was destroyed."""
        self._unseen: dict[int, int] = {}

    def __contains__(self, entity: int) -> bool:
        return entity in self._ticks

    def newest(self, count: int) -> dict[int, int]:
        return dict(islice(reversed(self._ticks.items()), count))

    def hear_of(self, tombstones: dict[int, int]) -> None:
        self._unseen |= {entity: tick for entity, tick in tombstones.items() if entity not in self}

    def close_tick(self, tick: int, destroyed: Iterable[int]) -> list[int]:
        """Note this tick's dead. Return those of which a handoff has told since the last."""
        self._ticks |= dict.fromkeys(destroyed, tick)
        heard = [entity for entity, at in self._unseen.items() if at <= tick]
        for entity in heard:
            self._ticks.setdefault(entity, self._unseen.pop(entity))
        while self._ticks and next(iter(self._ticks.values())) < tick - self._memory:
            self._ticks.popitem(last=False)
        return heard
