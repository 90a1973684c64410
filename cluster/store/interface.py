"""The two interfaces that each kind of database implements."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from cluster.store.format import Row, Rows
from cluster.store.statements import Statement

log = logging.getLogger("worldshard.store")

Calls = Mapping[Statement, Sequence[Row]]
"""Statements, each with a row of parameters for every time that it is to run."""


class WriteConflict(Exception):
    """A transaction had no effect, because of what another has done. It may be planned again."""

    def __init__(self, statement: Statement | None = None) -> None:
        self.statement = statement
        """The one that met other rows than it expected. None if it was a wait for a lock."""


class Database(Protocol):
    """The place where one world is kept, or is to be. Each call may raise `StoreError`."""

    def open(self, shards: int, now: float, run: str, sync: bool) -> "Connection": ...

    def join(self, run: str) -> "Connection":
        """A further writer's connection. Raise `Outage` until `run` has opened the world."""

    def await_release(self) -> None:
        """Raise if the world runs on another machine, or wait for a dead run's lease to lapse."""

    def snapshot(self) -> AbstractContextManager[Rows | None]:
        """The world at one moment, or None if there is none. It blocks no writer, changes no
        data, and raises if the database holds something other than this world."""

    def replace(self, rows: Rows, overwrite: bool) -> None:
        """Store this world, whole or not at all."""


class Connection(Protocol):
    """An open world, for one thread at a time. Any call may raise `Outage` or `LeaseLost`."""

    db: Any
    """The database's own connection."""

    def run(self, writes: Calls, reads: Calls) -> dict[Statement, list[Row]]:
        """Commit `writes` as one transaction, and then return the rows of each of `reads`.

        Both run in the order in which statements.py defines them. Each read may see a later moment
        than the one before. Raise `WriteConflict`, or ValueError for a value that cannot be stored.
        """

    def shared_time(self, now: float) -> float:
        """A reading of this process's clock, on the clock of the one that opened the world."""

    def rows(self, table: str) -> Iterator[Row]:
        """A table as it is stored, in the order of its key."""

    def size(self) -> int:
        """In bytes, with indexes and free space."""

    def close(self) -> None: ...
