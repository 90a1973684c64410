"""The files beside a store that say whether its world is running, and in which processes.

A world is running exactly while its lock is held. The kernel releases the lock however its holder
ends, and a child that inherits it holds it too. Only the holder writes or clears the run's record.
On an existing cluster, the world's processes on the store's machine share the lock.
"""

import io
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from cluster.config import WorldConfig
from cluster.errors import UserError
from cluster.operating_system.files import try_lock, try_shared_lock, when_not_in_use
from cluster.operating_system.processes import ProcessId, kill

SCRATCH_PREFIX = "worldshard-"

_RECORD_SECONDS = 5.0
"""The time that a new holder of the lock gets to write its record."""


class Run(msgspec.Struct):
    """One `up` of a world."""

    id: str
    world: str
    file: str | None
    metrics_port: int
    supervisor: ProcessId
    processes: list[ProcessId] = []
    scratch: str | None = None
    """The private Ray's folder."""
    saved: bool = False
    """The world has stopped, and every region confirmed its last commit."""
    command_key: str = ""
    address: str | None = None
    """The address of the existing Ray cluster, or None on a private Ray."""


class RunFiles:
    def __init__(self, world: WorldConfig) -> None:
        self._world = world
        self.lock, self.record, self.log = map(world.state_file, ("lock", "run", "log"))

    def read(self) -> Run | None:
        try:
            return msgspec.json.decode(when_not_in_use(self.record.read_bytes), type=Run)
        except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
            return None

    def write(self, run: Run) -> None:
        temporary = self.record.with_name(f"{self.record.name}.new")
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(msgspec.json.encode(run))
        when_not_in_use(lambda: temporary.replace(self.record))

    def acquire(self, timeout: float = 0.0) -> io.FileIO | None:
        """None if the world is running. A timeout waits out another command's test of the lock."""
        try:
            self.lock.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self.lock, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise UserError(
                f"cannot write in {self.lock.parent}: {error.strerror}; run as the world's owner, "
                "or set cluster.store to a file in a folder that you can write to"
            ) from None
        return _lock(descriptor, try_lock, timeout)

    def join(self, run: str) -> None:
        """Share the lock until this process ends, provided that the record names its run."""
        try:
            lock = _lock(os.open(self.lock, os.O_RDWR), try_shared_lock, timeout=1.0)
        except OSError as error:
            raise UserError(
                f"cannot open {self.lock}: {error.strerror}; a store in a file needs Ray to run "
                "on its machine, as the user who ran `worldshard up`"
            ) from None
        if lock is not None:
            with lock:
                if (record := self.read()) is not None and record.id == run:
                    os.dup(lock.fileno())  # never closed
                    return
        raise UserError(f"{self._world.store} has since been started elsewhere; stop this world")

    def current(self) -> Run | None:
        """The run of this world that is in progress, if any."""
        if not self.lock.exists():
            return None
        deadline = time.monotonic() + _RECORD_SECONDS
        while (lock := self.acquire(timeout=0.1)) is None:
            if run := self.read():
                self.check_same_world(run)
                return run
            if time.monotonic() > deadline:
                raise UserError(
                    f"{self.lock} is held but {self.record} is missing; "
                    "send SIGTERM to the process that holds the lock, which saves the world"
                )
        lock.close()
        return None

    def check_same_world(self, run: Run) -> None:
        world = self._world
        if run.world != world.name and (world.path is None or run.file != str(world.path)):
            raise UserError(
                f"the store {world.store} is in use by another world, {run.world!r} of "
                f"{run.file or 'the built-in demo'}; give each world its own cluster.store"
            )

    def clear(self) -> None:
        """Remove a past run's processes, folders and record. The caller holds the lock."""
        if run := self.read():
            kill(run.processes)
            if run.scratch and Path(run.scratch).name.startswith(SCRATCH_PREFIX):
                shutil.rmtree(run.scratch, ignore_errors=True)
        shutil.rmtree(self._world.state_file("code"), ignore_errors=True)
        when_not_in_use(lambda: self.record.unlink(missing_ok=True))

    def clear_if_stopped(self, timeout: float) -> None:
        if lock := self.acquire(timeout):
            with lock:
                self.clear()


def _lock(descriptor: int, take: Callable[[int], bool], timeout: float) -> io.FileIO | None:
    deadline = time.monotonic() + timeout
    while not take(descriptor):
        if time.monotonic() >= deadline:
            os.close(descriptor)
            return None
        time.sleep(0.02)
    return io.FileIO(descriptor)
