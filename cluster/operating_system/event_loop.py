"""Runs the best event loop that this system has. Each of them can watch a socket's descriptor."""

import asyncio
import select
import selectors
import sys
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

MAX_SELECTED = 512
"""How many sockets one call of `select` takes on Windows."""

_POLL_SECONDS = 0.002


def run(main: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`. On Windows the loop has no `add_signal_handler` and no subprocesses."""
    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        return runner.run(main)


def new_event_loop() -> asyncio.AbstractEventLoop:
    if sys.platform != "win32":
        with suppress(ImportError):
            import uvloop

            return uvloop.new_event_loop()
    return _PlainLoop()


def new_selector() -> selectors.BaseSelector:
    """For a loop of one's own. It takes any number of sockets."""
    return _BatchingSelector() if sys.platform == "win32" else selectors.DefaultSelector()


class _PlainLoop(asyncio.SelectorEventLoop):
    """Windows' usual loop lacks `add_reader`, which gateways and links need."""

    def __init__(self) -> None:
        super().__init__(new_selector())
        self._clock_resolution = time.get_clock_info("perf_counter").resolution

    def time(self) -> float:
        return time.perf_counter()  # on Windows, `monotonic` may move in steps of 16 ms


class _BatchingSelector(selectors.SelectSelector):
    """With more sockets than `select` takes, it waits only briefly, and then asks about each batch.

    The loop calls it again if nothing was ready.
    """

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if len(self.get_map()) <= MAX_SELECTED:
            return super().select(timeout)
        keys, ready = list(self.get_map().values()), []
        for start in range(0, len(keys), MAX_SELECTED):
            ready += _ready_now(keys[start : start + MAX_SELECTED])
        if not ready:
            time.sleep(_POLL_SECONDS if timeout is None else min(max(timeout, 0), _POLL_SECONDS))
        return ready


def _ready_now(keys: list[selectors.SelectorKey]) -> list[tuple[selectors.SelectorKey, int]]:
    reading = [key.fd for key in keys if key.events & selectors.EVENT_READ]
    writing = [key.fd for key in keys if key.events & selectors.EVENT_WRITE]
    # Windows reports a failure to connect in the third list.
    readable, writable, failed = map(set, select.select(reading, writing, writing, 0))
    writable |= failed
    return [
        (key, events)
        for key in keys
        if (
            events := selectors.EVENT_READ * (key.fd in readable)
            | selectors.EVENT_WRITE * (key.fd in writable)
        )
    ]
