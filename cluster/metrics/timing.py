"""Measures tick time from outside, because the shard has no clock."""

from collections.abc import Callable
from time import perf_counter

from shard.machine import Address, Envelope, Machine, Message


class TickTimer(Machine):
    """Adds up the time spent inside `machine`, and reports it whenever `ticks` rises."""

    def __init__(
        self,
        machine: Machine,
        ticks: Callable[[], int],
        observe: Callable[[float], None],
        stopwatch: Callable[[], float] | None = None,
    ) -> None:
        super().__init__()
        self._machine = machine
        self._ticks = ticks
        self._observe = observe
        self._stopwatch = stopwatch or perf_counter
        self._counted = ticks()
        self._spent = 0.0

    def receive(self, sender: Address, message: Message, now: float) -> None:
        start = self._stopwatch()
        self._machine.receive(sender, message, now)
        self._spent += self._stopwatch() - start

    def advance(self, now: float) -> float:
        start = self._stopwatch()
        due = self._machine.advance(now)
        self._spent += self._stopwatch() - start
        if finished := self._ticks() - self._counted:
            for _ in range(finished):
                self._observe(self._spent / finished)
            self._counted += finished
            self._spent = 0.0
        return due

    def take_outbox(self) -> list[Envelope]:
        return self._machine.take_outbox()
