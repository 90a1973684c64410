"""Who holds each address, and when to replace them. It keeps nothing durable."""

import logging
import math
from collections.abc import Callable, Collection
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from cluster.coordinator.messages import HEARTBEAT_SECONDS, Directory, Heartbeat, Process, Report
from shard.machine import Address, Machine, Message
from shard.play.crash_marker import CodeRun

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


class StartMember(NamedTuple):
    """Find a process for this address, then call `seated` or `lost`."""

    address: Address
    term: float


class EndMember(NamedTuple):
    """End every process that was started for this address with a term up to this one."""

    address: Address
    term: float


class MemberSlot(msgspec.Struct, frozen=True):
    """An address of the world's layout, and what was last heard from it."""

    term: float = -math.inf
    """Of the newest process. Terms rise, through a restart of the coordinator too."""
    process: Process | None = None
    report: Report | None = None
    heard: float = math.inf
    """Infinity while no process is expected to send heartbeats."""
    start_at: float = math.inf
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
        self.orders: list[StartMember | EndMember] = []
        """For the caller to take and carry out."""
        self.world_started = False
        self.complete = False
        """The seats are all that the world needs."""
        self.closing = False
        """No more processes are started."""
        self.on_recovery: Callable[[float], None] = lambda seconds: None
        self._patience = patience
        self._edition = (started, 0)
        self._route = route
        self._quarantined: tuple[CodeRun, ...] = ()
        self._last_term = self._awake_at = started
        self._has_vacancies = False

    def require(self, wanted: Collection[Address], now: float) -> None:
        """Add the seats that are missing."""
        for address in wanted:
            if address not in self.seats:
                self.seats[address], self._has_vacancies = MemberSlot(start_at=now), True

    def quarantine(self, quarantined: tuple[CodeRun, ...]) -> None:
        if quarantined != self._quarantined:
            self._quarantined = quarantined
            self._publish()

    def retire(self, address: Address) -> None:
        self.orders.append(EndMember(address, self.seats.pop(address).term))
        self._route(address, None)
        self._publish()

    def seated(self, address: Address, term: float, now: float) -> None:
        """A process has taken the address, be it for an earlier coordinator."""
        seat = self.seats.get(address, MemberSlot())
        self._last_term = max(self._last_term, term)
        if term >= seat.term and seat.seated_at == math.inf:
            self.seats[address] = replace(seat, term=term, heard=now, seated_at=now)
        elif term != seat.term:
            self.orders.append(EndMember(address, min(term, seat.term)))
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
        self.orders.append(EndMember(address, term))
        self._has_vacancies = True
        self.seats[address] = MemberSlot(
            self._new_term(now),
            seat.process,
            seat.report and Report(bounds=seat.report.bounds),
            start_at=now + min(backoff, LONGEST_BACKOFF_SECONDS),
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
                self.orders.append(EndMember(sender, process.term))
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
            self.send(sender, Directory(self._edition, self.world_started, [], self._quarantined))
        else:
            self.send(sender, self._directory())

    def advance(self, now: float) -> float:
        if now < self._awake_at and not self._has_vacancies:
            return self._awake_at
        self._has_vacancies = False
        # While this process stood still, it could hear nobody.
        overslept = now - self._awake_at > HEARTBEAT_SECONDS
        self._awake_at = now + HEARTBEAT_SECONDS / 2
        for address, seat in list(self.seats.items()):
            if overslept and seat.heard < now:
                self.seats[address] = replace(seat, heard=min(now, seat.heard + self._patience))
            elif now - seat.heard >= (patience := self._patience_with(seat)):
                self.lost(address, seat.term, f"it was silent for {round(patience, 1):g} s", now)
            if (seat := self.seats[address]).start_at <= now:
                self.seats[address] = replace(seat, term=self._new_term(now), start_at=math.inf)
                if not self.closing:
                    self.orders.append(StartMember(address, self._last_term))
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
        return Directory(self._edition, self.world_started, endpoints, self._quarantined, members)

    def _publish(self) -> None:
        self._edition = (self._edition[0], self._edition[1] + 1)
        directory = self._directory()
        for address, _ in directory.endpoints:
            self.send(address, directory)
