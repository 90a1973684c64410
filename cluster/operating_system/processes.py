"""Identifies processes so that a reused pid is never mistaken for one of ours, and kills them."""

import functools
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec
import psutil


class ProcessId(msgspec.Struct, frozen=True, array_like=True):
    pid: int
    started: str
    """The boot's id and the start time since that boot. Setting the clock changes neither."""

    @classmethod
    def of(cls, pid: int) -> "ProcessId | None":
        """None once the process has ended, even if its parent has not collected it."""
        try:
            if sys.platform == "linux":
                state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
                ended = state in b"ZX" and int(fields[16]) <= 1  # its last thread has gone too
                return None if ended else cls(pid, f"{_boot()}+{int(fields[18])}")
            process = psutil.Process(pid)
            ended = process.status() == psutil.STATUS_ZOMBIE
            return None if ended else cls(pid, repr(process.create_time()))
        except (OSError, ValueError, psutil.Error):
            return None

    @classmethod
    def own(cls) -> "ProcessId":
        me = cls.of(os.getpid())
        assert me is not None
        return me

    @property
    def alive(self) -> bool:
        return ProcessId.of(self.pid) == self

    def send(self, number: signal.Signals) -> None:
        self._act(lambda process: process.send_signal(number))

    def kill(self) -> None:
        self._act(psutil.Process.kill)

    def _act(self, action: Callable[[psutil.Process], None]) -> None:
        """Raises `PermissionError` for another user's process."""
        try:
            process = psutil.Process(self.pid)
            if self.alive:
                action(process)
        except psutil.NoSuchProcess:
            return
        except psutil.AccessDenied:
            raise PermissionError(f"process {self.pid} belongs to another user") from None


@functools.cache
def _boot() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def descendants(pid: int) -> list[ProcessId]:
    try:
        children = psutil.Process(pid).children(recursive=True)
    except psutil.NoSuchProcess:
        return []
    return [found for child in children if (found := ProcessId.of(child.pid))]


def kill(processes: Iterable[ProcessId]) -> None:
    """Kill these processes and their descendants, and wait up to 10 s until they are gone."""
    targets = {process for process in processes if process.alive}
    targets.update(child for process in list(targets) for child in descendants(process.pid))
    for process in targets:
        process.kill()
    deadline = time.monotonic() + 10
    while any(process.alive for process in targets) and time.monotonic() < deadline:
        time.sleep(0.02)
