"""What a store does, whichever database is behind it. Repeating a request changes nothing."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from cluster.store.dropped_mail import DroppedMail
from cluster.store.format import Row
from shard.machine import Message
from shard.messages.layout import AskMap, CurrentMap, SetGoal, SetMap
from shard.messages.play import (
    Claim,
    Locate,
    LoggedIn,
    LoginDenied,
    LoginRequest,
    Occupied,
    Whereabouts,
)
from shard.messages.storage import Arrival, Commit, Committed, Fenced, Open, Opened
from shard.region_map import RegionMap

log = logging.getLogger("worldshard.store")

REQUESTS = Commit, Open, LoginRequest, Locate, AskMap, SetMap, SetGoal


class StoreRequest(NamedTuple):
    region: int
    """The sender of a `Commit` or an `Open`."""
    message: Message


class Store(Protocol):
    """For one thread at a time. Any call may raise `Outage` or `LeaseLost`."""

    regions: RegionMap
    dropped: DroppedMail

    @property
    def db(self) -> Any:
        """The database's own connection, for a look at the tables."""

    @property
    def dropped_mail(self) -> int:
        """How many letters this process has dropped because target and sender were both gone."""
        return self.dropped.messages

    def serve(self, requests: Sequence[StoreRequest], now: float) -> list[Message | None]:
        """Apply them in order, each whole or not at all, and answer once all are stored.

        Serving none shows that the store still works, and that this process still holds it.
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

    def locate(self, claim: Claim) -> Whereabouts:
        answer: Whereabouts = self._ask(Locate([claim])).players[0]
        return answer

    def set_goal(self, goal: bytes) -> CurrentMap:
        answer: CurrentMap = self._ask(SetGoal(goal))
        return answer

    def _ask(self, message: Message, now: float = 0.0, region: int = 0) -> Any:
        return self.serve([StoreRequest(region, message)], now)[0]


class LiveRegions:
    """The regions of one map that may still commit."""

    def __init__(self, regions: RegionMap) -> None:
        self._live = regions.covers().keys()
        self.version = regions.version

    def proves_loss(self, commit: Commit) -> bool:
        """Whether it shows that commits were lost, whatever the region's row says."""
        return commit.saw_loss or commit.map_version > self.version

    def fence(self, request: StoreRequest) -> Fenced | None:
        region, message = request
        if isinstance(message, Commit) and self.proves_loss(message):
            return None  # this map cannot judge it, and the database must be told
        if isinstance(message, Open | Commit) and region not in self._live:
            epoch = message.epoch if isinstance(message, Commit) else 0
            return Fenced(epoch, f"region {region} has retired")
        if isinstance(message, Commit) and any(
            r.owner is not None and r.owner not in self._live for r in message.records
        ):
            reason = f"region {region} handed over to one that has retired"
            return Fenced(message.epoch, reason, message.tick)
        return None


def taken_over(region: int, commit: Commit) -> Fenced:
    return Fenced(commit.epoch, f"another process has taken region {region} over")


def not_owned(region: int, commit: Commit) -> Fenced:
    return Fenced(commit.epoch, f"region {region} wrote an entity or mail that is not its own")


def unstorable(request: StoreRequest, reason: object) -> Fenced | None:
    """A region would repeat such a commit for ever, so it is made to start again."""
    region, message = request
    log.error("refused a %s that cannot be stored: %s", type(message).__name__, reason)
    if isinstance(message, Commit):
        return Fenced(message.epoch, f"region {region} made a commit that cannot be stored")
    return None
