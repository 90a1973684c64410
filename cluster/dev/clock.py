"""The clock of a world in development, which stands still whenever the world is made to wait.

The roles, their watchdogs and the event loop's timers all go by it. So after a wait of any length
no timeout has passed, and game time goes on from where it was.
"""

import asyncio
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from cluster.operating_system.event_loop import new_selector

PULSE_SECONDS = 0.02

LONGEST_STEP_SECONDS = 0.075
"""The clock runs no further than this past a pulse, so it stops when the whole process does."""

_DEBUGGER_FILES = {
    "trace_dispatch": "bdb.py",  # pdb, and the debuggers that are built on the same base
    "interaction": "pdb.py",
    "do_wait_suspend": "pydevd.py",  # debugpy and PyCharm
}
"""By the name of the function in which each keeps a thread."""


class PausingClock:
    """Unix time at first, less every wait since. Any thread may read it."""

    def __init__(self) -> None:
        self.waits_for_debuggers = True
        self.holds = 0
        self._latest = time.time()
        self._pulse = self._latest, time.perf_counter(), LONGEST_STEP_SECONDS
        """The reading at the last pulse, when that was, and how far the clock may run from it."""
        self._closed = threading.Event()
        thread = threading.Thread(target=self._keep_time, name="clock", daemon=True)
        vars(thread).update(pydev_do_not_trace=True, is_pydev_daemon_thread=True)  # never suspended
        thread.start()

    def __call__(self) -> float:
        if self.holds:
            return self._latest
        reading, at, step = self._pulse
        now = self._latest = max(reading + min(time.perf_counter() - at, step), self._latest)
        return now

    def hold(self) -> None:
        """Stand still until `release`. Holds can be nested."""
        self._latest = self()
        self.holds += 1

    def release(self) -> None:
        self._note_pulse(runs=True)
        self.holds -= 1

    @contextmanager
    def held(self) -> Iterator[None]:
        self.hold()
        try:
            yield
        finally:
            self.release()

    def close(self) -> None:
        self._closed.set()

    def _note_pulse(self, runs: bool) -> None:
        self._pulse = self(), time.perf_counter(), LONGEST_STEP_SECONDS * runs

    def _keep_time(self) -> None:
        while not self._closed.wait(PULSE_SECONDS):
            is_debugged = self.waits_for_debuggers and is_any_thread_in_debugger()
            self._note_pulse(runs=not is_debugged)


class PausingLoop(asyncio.SelectorEventLoop):
    """A selector loop, since the links need `add_reader`, which Windows' usual loop lacks."""

    def __init__(self, clock: PausingClock) -> None:
        self._pausing_clock, self._origin = clock, clock()
        super().__init__(new_selector())

    def time(self) -> float:
        return self._pausing_clock() - self._origin


def is_any_thread_in_debugger() -> bool:
    return any(map(is_in_debugger, sys._current_frames().values()))


def is_in_debugger(frame: FrameType | None) -> bool:
    for each, _ in traceback.walk_stack(frame) if frame else ():
        file = _DEBUGGER_FILES.get(each.f_code.co_name)
        if file and each.f_code.co_filename.endswith(file):
            return True
    return False
