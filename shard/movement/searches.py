"""Shares out a tick's searches for paths, so that many at once do not hold the tick up.

Work is counted by the search itself and not by a clock, so a seeded run always plays the same. A
search that has begun runs to its end, and what it overdraws is paid off on the following ticks.
Among the searches that wait, zones take turns, so that a busy instance holds no other back.
"""

from collections import OrderedDict
from collections.abc import Iterator
from enum import IntEnum

import numpy as np

from shard.arrays import Ints
from shard.entities.layers import Layers
from shard.entities.owned import OwnedEntity
from shard.maps import Zone
from shard.terrain import Point, Terrain, find_first_stretch

SHARED = 0.4
"""The share of a tick that all searches together may take."""

RESERVED = 0.05
"""The share that each kind of searcher gets, however much the others have taken."""

LATEST_START = 0.5
"""The share of a tick after which no search begins, so that only one can overdraw it."""

WORK_PER_SECOND = 1_000_000

CALL_WORK = 50
"""What the Python around a walker's search costs."""

MAX_CORNERS = 100
"""In one stretch, since a route is copied at each corner and stored with each change of entity."""


class Searcher(IntEnum):
    PLAYER = 0
    OTHER = 1
    FOLLOWER = 2
    ROAMER = 3


_Queue = OrderedDict[Zone, OrderedDict[int, None]]
"""The zone whose turn is next comes first, with the ids of those that wait in it, oldest first."""


class Searches:
    def __init__(self, tick_seconds: float) -> None:
        self._tick = tick_seconds * WORK_PER_SECOND
        self._spent = self._shared_credit = 0
        self._own_credit = [0] * len(Searcher)
        self._queues: list[_Queue] = [OrderedDict() for _ in Searcher]
        """Asking again keeps one's place."""
        self.delayed_followers = 0
        """How many had to wait on this tick. Followers and roamers keep their own queues."""

    @property
    def waiting(self) -> int:
        return self.delayed_followers + sum(len(ids) for q in self._queues for ids in q.values())

    def begin_tick(self) -> None:
        self.delayed_followers = 0
        shared, reserved = round(SHARED * self._tick), round(RESERVED * self._tick)
        self._spent, self._shared_credit = 0, min(self._shared_credit, 0) + shared
        # However long a kind has had the shared credit to itself, its debt is at most a tick.
        self._own_credit = [min(max(c, -int(self._tick)), 0) + reserved for c in self._own_credit]

    def work_left(self, searcher: Searcher) -> int:
        credit = max(self._shared_credit, self._own_credit[searcher])
        return min(credit, round(LATEST_START * self._tick) - self._spent)

    def charge(self, searcher: Searcher, work: int) -> None:
        self._spent += work
        self._shared_credit -= work
        self._own_credit[searcher] -= work

    def find_path(
        self, searcher: Searcher, owned: OwnedEntity, terrain: Terrain, start: Point, end: Point
    ) -> list[Point] | None:
        """The corners of a way that is known to exist, or None if the search has to wait.

        Of a long way they are the first stretch only, and stop short of `end`.
        """
        queue = self._queues[searcher]
        if self.work_left(searcher) <= 0:
            return None
        if queue:
            zone, entity = _first(queue)
            if entity != owned.id:
                return None
            queue[zone].move_to_end(entity)  # it stays, since its handler may yet be rolled back
            queue.move_to_end(zone)
        path, work = find_first_stretch(terrain, start, end, MAX_CORNERS)
        self.charge(searcher, CALL_WORK + work)
        return path

    def wait(self, searcher: Searcher, owned: OwnedEntity) -> None:
        self._queues[searcher].setdefault(owned.zone, OrderedDict())[owned.id] = None

    def next_in_line(self) -> Iterator[int]:
        """Those whose turn has come. Each may search once before the next is taken."""
        for searcher, queue in zip(Searcher, self._queues, strict=True):
            while queue and self.work_left(searcher) > 0:
                zone, entity = _first(queue)
                yield entity
                del queue[zone][entity]
                if not queue[zone]:
                    del queue[zone]


def _first(queue: _Queue) -> tuple[Zone, int]:
    zone = next(iter(queue))
    return zone, next(iter(queue[zone]))


def delayed_first(rows: Ints, delayed: Ints, layer_of_row: Ints, layers: Layers) -> Ints:
    """Order rows for a kernel that searches until its work is used up.

    Those that it `delayed` last time come first: each zone's first, then each one's second, and so
    on. Zones keep the order that they have in `delayed`, so the turns go on where they stopped.
    """
    if not len(delayed) or not len(delayed := delayed[np.isin(delayed, rows)]):
        return rows
    distinct, places = np.unique(layer_of_row[delayed], return_inverse=True)
    numbers: dict[Zone, int] = {}
    of_layer = [numbers.setdefault(layers.key(n)[0], len(numbers)) for n in distinct.tolist()]
    zones = np.array(of_layer)[places]
    by_zone = np.argsort(zones, kind="stable")
    starts = zones[by_zone].searchsorted(zones[by_zone])
    in_turns = by_zone[np.lexsort((by_zone[starts], np.arange(len(zones)) - starts))]
    return np.concatenate((delayed[in_turns], rows[~np.isin(rows, delayed)]))
