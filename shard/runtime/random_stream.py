"""The random numbers of game code. All handlers of a tick in a region draw from one generator."""

from functools import cached_property
from random import Random
from typing import Any


class RandomStream:
    def __init__(self, seed: int, region: int) -> None:
        self._prefix = f"{seed} {region}"
        self._tick = 0

    def begin_tick(self, tick: int) -> None:
        self._tick = tick
        vars(self).pop("random", None)

    @cached_property
    def random(self) -> Random:
        return _SharedRandom(f"{self._prefix} {self._tick}", self)

    def branch(self) -> None:
        """Leave the present generator to the running handler, and give the later ones another."""
        self.random = _SharedRandom(f"{self._prefix} {self.random.random()}", self)


class _SharedRandom(Random):
    """A handler that seeds it must not thereby choose the rolls of others."""

    def __init__(self, name: str | None = None, stream: RandomStream | None = None) -> None:
        self._stream = None
        super().__init__(name)
        self._stream = stream

    def seed(self, *args: Any, **kwargs: Any) -> None:
        self._stop_sharing()
        super().seed(*args, **kwargs)

    def setstate(self, state: Any) -> None:
        self._stop_sharing()
        super().setstate(state)

    def _stop_sharing(self) -> None:
        if self._stream is not None and self._stream.random is self:
            self._stream.branch()
