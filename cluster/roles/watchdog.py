"""A thread that watches a process's event loop, so that a slow process is not taken for dead.

The loop sends the heartbeats, and sends none during a long piece of work. The watchdog then tells
the coordinator that the process is busy, for as long as it makes progress. In a region it also
keeps the time for `TimeLimit`, and raises `Interrupted` in a handler that does not stop by itself.
"""

import ctypes
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextvars import copy_context
from itertools import takewhile
from types import FrameType

from cluster.coordinator.messages import HEARTBEAT_SECONDS
from shard.runtime.time_limit import TRANSACTION, Interrupted, Interruption, TimeLimit

STALL_FACTOR = 30
"""One step of the engine may take this many times `hang_timeout`, if it keeps the CPU busy."""

EXEMPT_SECONDS = 300.0
"""How long `populate`, `terrain` or `migrate` may take."""

_BUSY_CPU_SHARE = 0.05

_NEVER_INTERRUPTED = frozenset(
    ("shard", "cluster", "gateway", "logging", "importlib", "threading", "prometheus_client")
)
"""The engine, and libraries whose locks it shares with game code."""

_raise_in_thread = ctypes.pythonapi.PyThreadState_SetAsyncExc


class Watchdog:
    """Make it on the loop's thread."""

    def __init__(
        self,
        heartbeats: Callable[[], int],
        progress: Callable[[], object],
        say_busy: Callable[[], None],
        hang_timeout: float,
        time_limit: TimeLimit,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`heartbeats` counts those of the loop, and `progress` changes as its work advances."""
        self._heartbeats, self._progress, self._say_busy = heartbeats, progress, say_busy
        self._hang_timeout, self._time_limit = hang_timeout, time_limit
        self._clock = clock
        self._loop_thread = threading.get_ident()
        self._last_heartbeats, self._last_progress = heartbeats(), progress()
        self._last_cpu = time.process_time()
        self._stalled = 0.0
        self._closed = threading.Event()
        self._thread = threading.Thread(
            target=copy_context().run, args=(self._watch,), name="watchdog", daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _watch(self) -> None:
        limit, unchecked, woke = self._time_limit, 0.0, self._clock()
        is_busy = False
        while True:
            period = 0.005 if limit.interruption else min(HEARTBEAT_SECONDS, limit.shortest / 8)
            if self._closed.wait(period):
                return
            # A much longer sleep was a pause of the whole process, which counts against nothing.
            before, woke = woke, self._clock()
            seconds = min(woke - before, 2 * period)
            limit.note_time(seconds, self._stack)
            if interruption := limit.interruption:
                self._raise_in_game_code(interruption)
            if (unchecked := unchecked + seconds) >= HEARTBEAT_SECONDS:
                was_busy, is_busy, unchecked = is_busy, self._is_busy(unchecked), 0.0
                if was_busy and is_busy:  # one look can fall between two heartbeats
                    self._say_busy()

    def _is_busy(self, seconds: float) -> bool:
        """Whether the loop has sent no heartbeat in this time, and is not stuck."""
        heartbeats, progress, cpu = self._heartbeats(), self._progress(), time.process_time()
        is_silent, has_advanced = (
            heartbeats == self._last_heartbeats,
            progress != self._last_progress,
        )
        is_working = cpu - self._last_cpu >= _BUSY_CPU_SHARE * seconds
        self._last_heartbeats, self._last_progress, self._last_cpu = heartbeats, progress, cpu
        self._stalled = self._stalled + seconds if is_silent and not has_advanced else 0.0
        limit = self._time_limit
        if not is_silent or has_advanced:
            return is_silent
        if limit.is_exempt:
            return self._stalled < max(EXEMPT_SECONDS, self._hang_timeout)
        if limit.spent:
            return limit.spent <= limit.seconds
        return is_working and self._stalled < STALL_FACTOR * self._hang_timeout

    def _stack(self) -> str:
        """The handler's, without the engine's frames that lead to it."""
        frames = [*traceback.walk_stack(sys._current_frames().get(self._loop_thread))]
        handler = [*takewhile(lambda entry: not _is_runner(entry[0]), frames)]
        while handler and _is_protected(handler[-1][0]):
            handler.pop()
        lines = traceback.StackSummary.extract(reversed(handler)).format()
        return "Stack (most recent call last):\n" + "".join(lines).rstrip()

    def _raise_in_game_code(self, interruption: Interruption) -> None:
        """Do nothing if the loop is in the engine. That raises at its next use of `self`."""
        thread, attributes = self._loop_thread, self._time_limit.running
        frame = sys._current_frames().get(thread)
        if frame is None or not _may_interrupt(frame):
            return
        arguments = ctypes.c_ulong(thread), ctypes.py_object(Interrupted)
        # The loop's thread may have run on since then. Python changes threads only after a call or
        # on a jump back, and there is neither between this second look and the raising.
        for frames in iter(sys._current_frames, None):
            if frames[thread] is frame and attributes[TRANSACTION] is interruption:
                _raise_in_thread(*arguments)
            return


def _may_interrupt(frame: FrameType) -> bool:
    """Whether it is the handler's own code, or a library that this has called."""
    frames = (each for each, _ in traceback.walk_stack(frame))
    stack = takewhile(lambda each: not _is_runner(each), frames)
    protected = [_is_protected(each) for each in stack if each is frame or not _is_guard(each)]
    return False in protected and protected == sorted(protected)


def _is_runner(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__") == "shard.runtime.handler_runner"


def _is_guard(frame: FrameType) -> bool:
    """A method of a property's list or dict. What it calls back, such as a key, is game code."""
    module = frame.f_globals.get("__name__")
    return module == "shard.schema.read_only" and frame.f_code.co_name == "change"


def _is_protected(frame: FrameType) -> bool:
    module: str = frame.f_globals.get("__name__", "")
    is_game = module.startswith("shard.builtin_games.")
    return module.partition(".")[0] in _NEVER_INTERRUPTED and not is_game
