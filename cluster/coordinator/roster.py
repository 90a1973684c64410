"""Who holds each address, and when to replace them. It keeps nothing durable."""

import logging
import math
from collections.abc import Callable, Collection
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from cluster.coordinator.messages import HEARTBEAT_SECONDS, Directory, Heartbeat, Process, Report
from shard.machine import Address, Machine, Message
from shard.play.trail import Footprint

log = logging.getLogger(__name__)

Route = Callable[[Address, str | None], None]
"""Tells the links where an address is now, or with None that it has retired."""

YOUNG_SECONDS = 10.0
"""A process that fails before this age counts towards a crash loop."""

QUICK_RETRIES = 4
"""After this many in a row, each is replaced later and is given longer."""

LONGEST_BACKOFF_SECONDS = 10.0

LOADING_PATIENCE = 4
"""Times the usual silence, for a process that is not ready yet."""

STARTING_SECONDS, POPULATING_SECONDS = 45.0, 300.0
"""For every process while the world starts, and for the region that populates a new one."""

NEWCOMER_SECONDS = 0.001
"""More for each entity that a region is taking in, or a large load would look like a hang."""


class Hire(NamedTuple):
    """Find a process for this address, then call `seated` or `lost`."""

    address: Address
    term: float


class Fire(NamedTuple):
    """End every process that was hired for this address with a term up to this one."""

    address: Address
    term: float


class MemberSlot(msgspec.Struct, frozen=True):
    """An address of the world's layout, and what was last heard from it."""

    term: float = -math.inf
    """Of the newest hiring. Terms rise, through a restart of the coordinator too."""
    process: Process | None = None
    report: Report | None = None
    heard: float = math.inf
    """Infinity while no process is expected to send heartbeats."""
    hire_at: float = math.inf
    seated_at: float = math.inf
    down_since: float | None = None
    restarts: int = 0
    failures: int = 0
    """Of young processes, in a row."""
    cause: str | None = None
    """Of the last failure."""

    @property
    def state(self) -> str:
        if self.report is not None and self.report.ready:
            return "running"
        return "starting" if self.down_since is None else "down"


class Roster(Machine):
    def __init__(self, started: float, patience: float, route: Route) -> None:
        """A member that is silent for `patience` seconds is replaced."""
        super().__init__()
        self.seats: dict[Address, MemberSlot] = {}
        self.orders: list[Hire | Fire] = []
        """For the caller to take and carry out."""
        self.world_started = False
        self.complete = False
        """The seats are all that the world needs."""
        self.closing = False
        """Nobody is hired any more."""
        self.on_recovery: Callable[[float], None] = lambda seconds: None
        self._patience = patience
        self._edition = (started, 0)
        self._route = route
        self._shunned: tuple[Footprint, ...] = ()
        self._last_term = self._awake_at = started
        self._hiring = False

    def staff(self, wanted: Collection[Address], now: float) -> None:
        """Add the seats that are missing."""
        for address in wanted:
            if address not in self.seats:
                self.seats[address], self._hiring = MemberSlot(hire_at=now), True

    def shun(self, shunned: tuple[Footprint, ...]) -> None:
        if shunned != self._shunned:
            self._shunned = shunned
            self._publish()

    def retire(self, address: Address) -> None:
        self.orders.append(Fire(address, self.seats.pop(address).term))
        self._route(address, None)
        self._publish()

    def seated(self, address: Address, term: float, now: float) -> None:
        """A process has taken the address, be it for an earlier coordinator."""
        seat = self.seats.get(address, MemberSlot())
        self._last_term = max(self._last_term, term)
        if term >= seat.term and seat.seated_at == math.inf:
            self.seats[address] = replace(seat, term=term, heard=now, seated_at=now)
        elif term != seat.term:
            self.orders.append(Fire(address, min(term, seat.term)))
            self.seats[address] = replace(seat, term=max(term, seat.term))

    def lost(self, address: Address, term: float, cause: str, now: float) -> None:
        seat = self.seats.get(address)
        if seat is None or seat.term != term:
            return
        was_young = seat.state != "running" or seat.heard - seat.seated_at < YOUNG_SECONDS
        failures = 1 + seat.failures * was_young
        backoff = 0.0 if failures <= QUICK_RETRIES else 2.0 ** min(failures - QUICK_RETRIES, 10)
        if not self.closing:
            log.warning("%s is being replaced: %s", address, cause)
        self.orders.append(Fire(address, term))
        self._hiring = True
        self.seats[address] = MemberSlot(
            self._new_term(now),
            seat.process,
            seat.report and Report(bounds=seat.report.bounds),
            hire_at=now + min(backoff, LONGEST_BACKOFF_SECONDS),
            down_since=min(seat.heard, now) if seat.down_since is None else seat.down_since,
            restarts=seat.restarts + 1,
            failures=failures,
            cause=cause,
        )

    def receive(self, sender: Address, message: Message, now: float) -> None:
        if not isinstance(message, Heartbeat):
            return
        process, report, seat = message.process, message.report, self.seats.get(sender)
        if seat is None or process.term != seat.term:
            if self.complete or seat is not None:
                self.orders.append(Fire(sender, process.term))
            return
        if report.ready and seat.down_since is not None:
            log.info("%s is back after %.2f s", sender, now - seat.down_since)
            self.on_recovery(now - seat.down_since)
        self.seats[sender] = replace(
            seat,
            process=process,
            report=report,
            heard=now,
            seated_at=min(seat.seated_at, now),
            down_since=None if report.ready else seat.down_since,
        )
        starts = not self.world_started and (message.world_started or self._all_run())
        self.world_started |= starts
        if process != seat.process:
            self._route(sender, process.endpoint)
        if process != seat.process or starts:
            self._publish()
        elif message.edition == self._edition:
            self.send(sender, Directory(self._edition, self.world_started, [], self._shunned))
        else:
            self.send(sender, self._directory())

    def advance(self, now: float) -> float:
        if now < self._awake_at and not self._hiring:
            return self._awake_at
        self._hiring = False
        # While this process stood still, it could hear nobody.
        overslept = now - self._awake_at > HEARTBEAT_SECONDS
        self._awake_at = now + HEARTBEAT_SECONDS / 2
        for address, seat in list(self.seats.items()):
            if overslept and seat.heard < now:
                self.seats[address] = replace(seat, heard=min(now, seat.heard + self._patience))
            elif now - seat.heard >= (patience := self._patience_with(seat)):
                self.lost(address, seat.term, f"it was silent for {round(patience, 1):g} s", now)
            if (seat := self.seats[address]).hire_at <= now:
                self.seats[address] = replace(seat, term=self._new_term(now), hire_at=math.inf)
                if not self.closing:
                    self.orders.append(Hire(address, self._last_term))
        return self._awake_at

    def _patience_with(self, seat: MemberSlot) -> float:
        newcomers = seat.report.newcomers if seat.report else 0
        return self._usual_patience_with(seat) + NEWCOMER_SECONDS * newcomers

    def _usual_patience_with(self, seat: MemberSlot) -> float:
        patience = self._patience * 2.0 ** min(max(seat.failures - QUICK_RETRIES, 0), 5)
        if seat.report is not None and seat.report.populating:
            return POPULATING_SECONDS
        if not self.world_started:
            return max(STARTING_SECONDS, patience)
        if seat.state == "running":
            return self._patience if seat.heard - seat.seated_at > YOUNG_SECONDS else patience
        return LOADING_PATIENCE * patience

    def _new_term(self, now: float) -> float:
        self._last_term = max(now, self._last_term + 0.001)
        return self._last_term

    def _all_run(self) -> bool:
        return self.complete and all(seat.state == "running" for seat in self.seats.values())

    def _directory(self) -> Directory:
        endpoints = [(at, seat.process.endpoint) for at, seat in self.seats.items() if seat.process]
        members = list(self.seats) if self.complete else []
        return Directory(self._edition, self.world_started, endpoints, self._shunned, members)

    def _publish(self) -> None:
        self._edition = (self._edition[0], self._edition[1] + 1)
        directory = self._directory()
        for address, _ in directory.endpoints:
            self.send(address, directory)
