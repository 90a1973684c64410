"""Shares out a tick's searches for paths, so that many at once do not hold the tick up.

Work is counted by the search itself and not by a clock, so a seeded run always plays the same. A
search that has begun runs to its end, and what it overdraws is paid off on the following ticks.
"""

from collections import OrderedDict
from collections.abc import Iterator
from enum import IntEnum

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


class Searches:
    def __init__(self, tick_seconds: float) -> None:
        self._tick = tick_seconds * WORK_PER_SECOND
        self._spent = self._shared_credit = 0
        self._own_credit = [0] * len(Searcher)
        self._queues: list[OrderedDict[int, None]] = [OrderedDict() for _ in Searcher]
        """The ids of those that wait, oldest first. Asking again keeps one's place."""
        self.delayed_followers = 0
        """How many had to wait on this tick. Followers take turns without a queue."""

    @property
    def waiting(self) -> int:
        return self.delayed_followers + sum(map(len, self._queues))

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
        self, searcher: Searcher, entity: int, terrain: Terrain, start: Point, end: Point
    ) -> list[Point] | None:
        """The corners of a way that is known to exist, or None if the search has to wait.

        Of a long way they are the first stretch only, and stop short of `end`.
        """
        queue = self._queues[searcher]
        if self.work_left(searcher) <= 0 or next(iter(queue), entity) != entity:
            return None
        if queue:  # it stays in line, since its handler may yet be rolled back
            queue.move_to_end(entity)
        path, work = find_first_stretch(terrain, start, end, MAX_CORNERS)
        self.charge(searcher, CALL_WORK + work)
        return path

    def wait(self, searcher: Searcher, entity: int) -> None:
        self._queues[searcher][entity] = None

    def next_in_line(self) -> Iterator[int]:
        """Those whose turn has come. Each may search once before the next is taken."""
        for searcher, queue in zip(Searcher, self._queues, strict=True):
            while queue and self.work_left(searcher) > 0:
                entity = next(iter(queue))
                yield entity
                del queue[entity]
