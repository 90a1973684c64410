"""Many timers of one length."""

import math
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)


class Deadlines(Generic[Key]):
    """Time never runs backwards, so the order of starting is the order of falling due."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._due: OrderedDict[Key, float] = OrderedDict()
        self.running = self._due.keys()

    def start(self, key: Key, now: float) -> None:
        """Start the timer, or start it over."""
        self._due[key] = now + self._seconds
        self._due.move_to_end(key)

    def cancel(self, key: Key) -> None:
        self._due.pop(key, None)

    def earliest(self) -> float:
        return next(iter(self._due.values()), math.inf)

    def expire(self, now: float) -> Iterator[Key]:
        """Remove and yield each key that is due. The caller may start and cancel meanwhile."""
        while self._due and self.earliest() <= now:
            yield self._due.popitem(last=False)[0]
