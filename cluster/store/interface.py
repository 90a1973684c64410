"""The two interfaces that each kind of database implements."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from cluster.store.dropped_mail import DroppedMail
from cluster.store.format import Row, Rows
from shard.machine import Message
from shard.messages.map_changes import AskMap, SetGoal, SetMap
from shard.messages.players import Locate, LoggedIn, LoginDenied, LoginRequest, Occupied
from shard.messages.storage import Arrival, Commit, Committed, Fenced, Open, Opened
from shard.region_map import RegionMap

log = logging.getLogger("worldshard.store")

REQUESTS = Commit, Open, LoginRequest, Locate, AskMap, SetMap, SetGoal


class StoreRequest(NamedTuple):
    region: int
    """The sender of a `Commit` or an `Open`."""
    message: Message


class Database(Protocol):
    """The place where one world is kept, or is to be. Each call may raise `StoreError`."""

    def open(self, shards: int, now: float, run: str, sync: bool) -> "Store": ...

    def await_release(self) -> None:
        """Raise if the world runs on another machine, or wait for a dead run's lease to lapse."""

    def snapshot(self) -> AbstractContextManager[Rows | None]:
        """The world at one moment, or None if there is none. It blocks no writer, changes no
        data, and raises if the database holds something other than this world."""

    def replace(self, rows: Rows, overwrite: bool) -> None:
        """Store this world, whole or not at all."""


class Store(Protocol):
    """An open world, for one thread at a time. Repeating a request changes nothing, and any call
    may raise `Outage` or `LeaseLost`."""

    regions: RegionMap
    dropped: DroppedMail
    db: Any
    """The database's own connection."""

    def serve(self, requests: Sequence[StoreRequest], now: float) -> list[Message | None]:
        """Apply the requests in order, each whole or not at all, and answer once all are stored.

        An empty batch checks that the store still works, and that this process still holds it.
        """

    def size(self) -> int:
        """In bytes, with indexes and free space."""

    def world_time(self, now: float) -> float: ...

    def arrivals(self, region: int) -> list[Arrival]: ...

    def rows(self, table: str) -> Iterator[Row]: ...

    def close(self) -> None: ...

    def open_region(self, region: int, nonce: bytes, now: float) -> Opened | Fenced:
        answer: Opened | Fenced = self._ask(Open(nonce), now, region)
        return answer

    def commit(self, region: int, commit: Commit, now: float) -> Committed | Fenced:
        answer: Committed | Fenced = self._ask(commit, now, region)
        return answer

    def login(self, login: LoginRequest, now: float) -> LoggedIn | LoginDenied | Occupied:
        answer: LoggedIn | LoginDenied | Occupied = self._ask(login, now)
        return answer

    def _ask(self, message: Message, now: float = 0.0, region: int = 0) -> Any:
        return self.serve([StoreRequest(region, message)], now)[0]
