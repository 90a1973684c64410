"""Runs a machine on links, in the running event loop."""

import asyncio
import math
import time
from collections.abc import Callable
from contextvars import copy_context

from cluster.links.sockets import Links
from shard.machine import Machine

Clock = Callable[[], float]

BATCHES_PER_TURN = 256
"""A flood of messages holds up timers and sockets for no more than this many batches."""


def start_clock() -> Clock:
    """Unix time now, and monotonic from then on. On Windows, `time.monotonic` is too coarse."""
    origin = time.time() - time.perf_counter()
    return lambda: origin + time.perf_counter()


class Driver:
    """An exception leaves a machine in an unknown state, so the driver stops for good."""

    def __init__(
        self,
        machine: Machine,
        links: Links,
        clock: Clock,
        after_turn: Callable[[], None] | None = None,
    ) -> None:
        self._after_turn = after_turn
        self._machine = machine
        self._links = links
        self._clock = clock
        self._loop = asyncio.get_running_loop()
        self._context = copy_context()
        """Says whose records the log gets, whoever wakes the machine."""
        self._woken = False
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = math.inf
        self.ended: asyncio.Future[None] = self._loop.create_future()
        """Done after `close`, or with the exception that the machine raised."""
        self._loop.add_reader(links.authenticator_fd, links.authenticate_peers)
        self._loop.add_reader(links.inbox_fd, self._turn)
        links.authenticate_peers()
        self.wake()

    def wake(self) -> None:
        """Advance the machine soon. Any number of calls before then cost one turn."""
        if not self._woken:
            self._woken = True
            self._loop.call_soon(self._on_wake, context=self._context)

    def close(self, error: Exception | None = None) -> None:
        if self.ended.done():
            return
        self._loop.remove_reader(self._links.authenticator_fd)
        self._loop.remove_reader(self._links.inbox_fd)
        if self._timer is not None:
            self._timer.cancel()
        if error is None:
            self.ended.set_result(None)
        else:
            self.ended.set_exception(error)

    def _on_wake(self) -> None:
        self._woken = False
        self._turn()

    def _on_timer(self) -> None:
        self._timer, self._timer_due = None, math.inf
        self._turn()

    def _turn(self) -> None:
        if self.ended.done():
            return
        try:
            self._deliver()
            due = self._machine.advance(self._clock())
            if outbox := self._machine.take_outbox():
                self._links.send(outbox)
            if self._after_turn is not None:
                self._after_turn()
        except BaseException as error:
            self.close(error if isinstance(error, Exception) else RuntimeError(repr(error)))
        else:
            self._wake_by(due)

    def _deliver(self) -> None:
        for _ in range(BATCHES_PER_TURN):
            batch = self._links.receive()
            if batch is None:
                return
            sender, messages = batch
            now = self._clock()
            for message in messages:
                self._machine.receive(sender, message, now)
        self.wake()

    def _wake_by(self, due: float) -> None:
        if due == self._timer_due:
            return
        if self._timer is not None:
            self._timer.cancel()
        self._timer, self._timer_due = None, due
        if due < math.inf:
            # The loop counts whole milliseconds. Rounding down would spin through the last one.
            milliseconds = math.ceil(max(0.0, due - self._clock()) * 1000)
            self._timer = self._loop.call_later(milliseconds / 1000, self._on_timer)
