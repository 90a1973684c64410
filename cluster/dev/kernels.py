"""Has the world wait while a kernel is compiled or loaded, which happens at its first use."""

import logging
import math
import time

from numba.core import event

from cluster.dev.clock import PausingClock

log = logging.getLogger(__name__)

_QUIET_SECONDS = 5.0
"""Kernels that compile within this time of each other share one line in the log."""


def wait_for_kernels(clock: PausingClock) -> None:
    event.register("numba:compiler_lock", _Holder(clock))
    event.register("numba:compile", _Announcer())


class _Holder(event.Listener):  # type: ignore[misc]
    def __init__(self, clock: PausingClock) -> None:
        self._clock = clock

    def on_start(self, _: object) -> None:
        self._clock.hold()

    def on_end(self, _: object) -> None:
        self._clock.release()


class _Announcer(event.Listener):  # type: ignore[misc]
    _ended, _depth = -math.inf, 0

    def on_start(self, _: object) -> None:
        if not self._depth and time.monotonic() - self._ended > _QUIET_SECONDS:
            log.info("compiling kernels, and the world waits; each is compiled only once")
        self._depth += 1

    def on_end(self, _: object) -> None:
        self._ended, self._depth = time.monotonic(), self._depth - 1
