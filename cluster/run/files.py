"""The files beside a store that say whether its world runs, and as which processes.

A world runs exactly while its lock is held. The kernel lets go of it however the holder ends. The
record is only written or cleared by the lock's holder. On an existing cluster, the world's
processes on the store's machine share the lock, each after checking that the record is of its run.
"""

import fcntl
import os
import shutil
import time
from pathlib import Path
from typing import Self

import msgspec

from cluster.config import WorldConfig
from cluster.errors import UserError
from cluster.operating_system.processes import ProcessId, kill

SCRATCH_PREFIX = "worldshard-"

_RECORD_SECONDS = 5.0
"""A new holder of the lock has written its record by then."""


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
    """It has stopped, and every region confirmed its last commit."""
    command_key: str = ""
    address: str | None = None
    """Of the existing Ray cluster that it runs on."""


class RunFiles:
    def __init__(self, world: WorldConfig) -> None:
        self._world = world
        self.lock, self.record, self.log = map(world.state_file, ("lock", "run", "log"))

    def read(self) -> Run | None:
        try:
            return msgspec.json.decode(self.record.read_bytes(), type=Run)
        except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
            return None

    def write(self, run: Run) -> None:
        draft = self.record.with_name(f"{self.record.name}.new")
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(msgspec.json.encode(run))
        draft.replace(self.record)

    def acquire(self, patience: float = 0.0) -> "Lock | None":
        """None if the world runs. Patience outlasts another command's look at the lock."""
        try:
            self.lock.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self.lock, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise UserError(
                f"cannot write in {self.lock.parent}: {error.strerror}; run as the world's owner, "
                "or set cluster.store to a file in a folder that you can write to"
            ) from None
        return _lock(descriptor, fcntl.LOCK_EX, patience)

    def join(self, run: str) -> None:
        """Share the lock with the other processes of this run, until this one ends."""
        try:
            lock = _lock(os.open(self.lock, os.O_RDWR), fcntl.LOCK_SH, patience=1.0)
        except OSError as error:
            raise UserError(
                f"cannot open {self.lock}: {error.strerror}; a store in a file needs Ray to run "
                "on its machine, as the user who ran `worldshard up`"
            ) from None
        if lock is not None and (record := self.read()) is not None and record.id == run:
            return
        if lock is not None:
            lock.release()
        raise UserError(f"{self._world.store} has since been started elsewhere; stop this world")

    def current(self) -> Run | None:
        """The run of this world that is going on, if any."""
        if not self.lock.exists():
            return None
        deadline = time.monotonic() + _RECORD_SECONDS
        while (lock := self.acquire(patience=0.1)) is None:
            if run := self.read():
                self.check_same_world(run)
                return run
            if time.monotonic() > deadline:
                raise UserError(
                    f"{self.lock} is held but {self.record} is missing; "
                    "send SIGTERM to the process that holds the lock, which saves the world"
                )
        lock.release()
        return None

    def check_same_world(self, run: Run) -> None:
        world = self._world
        if run.world != world.name and (world.path is None or run.file != str(world.path)):
            raise UserError(
                f"the store {world.store} is in use by another world, {run.world!r} of "
                f"{run.file or 'the built-in demo'}; give each world its own cluster.store"
            )

    def clear(self) -> None:
        """End what a past run left behind, and forget it. The caller holds the lock."""
        if run := self.read():
            kill(run.processes)
            if run.scratch and Path(run.scratch).name.startswith(SCRATCH_PREFIX):
                shutil.rmtree(run.scratch, ignore_errors=True)
        self.record.unlink(missing_ok=True)


class Lock:
    """A child that inherits `descriptor` holds the lock too."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def share(self) -> None:
        fcntl.flock(self.descriptor, fcntl.LOCK_SH)

    def release(self) -> None:
        os.close(self.descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def _lock(descriptor: int, kind: int, patience: float) -> Lock | None:
    deadline = time.monotonic() + patience
    while True:
        try:
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                os.close(descriptor)
                return None
            time.sleep(0.02)
        else:
            return Lock(descriptor)
