"""Tracks the process at each address by its heartbeats, and replaces it when it fails.

Nothing here is stored. A new coordinator rebuilds the table from the processes that it finds.
"""

import logging
import math
from collections import deque
from collections.abc import Callable, Collection
from itertools import count, islice, takewhile
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from cluster.coordinator.messages import (
    HEARTBEAT_SECONDS,
    Busy,
    CodeOrder,
    Directory,
    DirectoryChange,
    Heartbeat,
    Process,
    Report,
)
from shard.machine import Address, Machine, Message, Role, writer_address
from shard.runtime.crash_marker import CodeRun

log = logging.getLogger(__name__)

SetRoute = Callable[[Address, str | None], None]
"""Tells the links where an address is now, or with None that it has retired."""

Endpoints = tuple[tuple[Address, str | None], ...]

YOUNG_SECONDS = 10.0
"""A process that fails before this age counts towards a crash loop."""

QUICK_RETRIES = 4
"""After this many such failures in a row, each restart waits longer and has longer to load."""

LONGEST_BACKOFF_SECONDS = 10.0

LOADING_TIMEOUT_FACTOR = 4
"""A process that is not ready yet may be silent this many times as long as one that is."""

STARTING_SECONDS = 45.0
"""The timeout while the world starts."""

REMEMBERED_CHANGES = 16
"""Or one for each member, if that is more. A member that has missed more gets the whole list."""

ANNOUNCE_SECONDS = 0.0001
"""For each member. Changes that come within this time of the last announcement share the next."""


class StartMember(NamedTuple):
    """Find a process for this address, then call `member_started` or `lost`."""

    address: Address
    term: float


class EndMember(NamedTuple):
    """End every process that was started for this address with a term up to this one."""

    address: Address
    term: float


class MemberSlot(msgspec.Struct, frozen=True):
    """An address of the world's layout, and what was last heard from it."""

    term: float = -math.inf
    """The term of the newest process. Terms rise, through a restart of the coordinator too."""
    process: Process | None = None
    report: Report | None = None
    heard: float = math.inf
    """Infinity while no process is expected to send heartbeats."""
    start_at: float = math.inf
    started_at: float = math.inf
    down_since: float | None = None
    restarts: int = 0
    failures: int = 0
    """How many processes in a row have failed within `YOUNG_SECONDS`."""
    cause: str | None = None
    """Why the last process failed."""

    @property
    def state(self) -> str:
        if self.report is not None and self.report.ready:
            return "running"
        return "starting" if self.down_since is None else "down"


class MemberTable(Machine):
    def __init__(self, started: float, timeout: float, route: SetRoute) -> None:
        """A member that is silent for `timeout` seconds is replaced."""
        super().__init__()
        self.slots: dict[Address, MemberSlot] = {}
        self.orders: list[StartMember | EndMember] = []
        """For the caller to take and carry out."""
        self.world_started = False
        self.complete = False
        """Whether `slots` has every address that the world needs."""
        self.closing = False
        """Set while the world stops, so that no more processes are started."""
        self.on_recovery: Callable[[float], None] = lambda seconds: None
        self._timeout = timeout
        self._version = (started, 0)
        self._changes: deque[Endpoints] = deque()
        """What each of the latest versions changed, the newest first."""
        self._announced, self._announce_at = 0, started
        self._route = route
        self._set_aside: tuple[CodeRun, ...] = ()
        self._code = CodeOrder()
        self._last_term = self._awake_at = started
        self._has_pending_starts = False
        self._inherited: set[Address] = set()
        """Those that an earlier coordinator started, until they are heard from or lost."""

    def require(self, wanted: Collection[Address], now: float) -> None:
        """Schedule a start for each of these addresses that has no slot yet."""
        for address in wanted:
            if address not in self.slots:
                self.slots[address], self._has_pending_starts = MemberSlot(start_at=now), True

    def announce_set_aside(self, set_aside: tuple[CodeRun, ...]) -> None:
        if set_aside != self._set_aside:
            self._set_aside = set_aside
            self._publish()

    def announce_code(self, order: CodeOrder) -> None:
        self._code = order
        self._publish()

    def retire(self, address: Address) -> None:
        self.orders.append(EndMember(address, self.slots.pop(address).term))
        self._route(address, None)
        self._publish((address, None))

    def member_started(self, address: Address, term: float, now: float) -> None:
        """Record a process that has started, for this coordinator or for an earlier one."""
        slot = self.slots.get(address, MemberSlot())
        self._last_term = max(self._last_term, term)
        if term >= slot.term and slot.started_at == math.inf:
            if slot.term == -math.inf:
                self._inherited.add(address)
            self.slots[address] = replace(slot, term=term, heard=now, started_at=now)
        elif term != slot.term:
            self.orders.append(EndMember(address, min(term, slot.term)))
            self.slots[address] = replace(slot, term=max(term, slot.term))

    def lost(self, address: Address, term: float, cause: str, now: float) -> None:
        slot = self.slots.get(address)
        if slot is None or slot.term != term:
            return
        self._inherited.discard(address)
        was_young = slot.state != "running" or slot.heard - slot.started_at < YOUNG_SECONDS
        failures = 1 + slot.failures * was_young
        backoff = 0.0 if failures <= QUICK_RETRIES else 2.0 ** min(failures - QUICK_RETRIES, 10)
        if not self.closing:
            log.warning("%s is being replaced: %s", address, cause)
        self.orders.append(EndMember(address, term))
        self._has_pending_starts = True
        self.slots[address] = MemberSlot(
            self._new_term(now),
            slot.process,
            slot.report and Report(bounds=slot.report.bounds),
            start_at=now + min(backoff, LONGEST_BACKOFF_SECONDS),
            down_since=min(slot.heard, now) if slot.down_since is None else slot.down_since,
            restarts=slot.restarts + 1,
            failures=failures,
            cause=cause,
        )
        if address.role is Role.STORE and self._writers() != [0]:
            self._publish()

    def receive(self, sender: Address, message: Message, now: float) -> None:
        slot = self.slots.get(sender)
        if isinstance(message, Busy) and slot and message.term == slot.term and slot.heard < now:
            self.slots[sender] = replace(slot, heard=now)
        if not isinstance(message, Heartbeat):
            return
        process, report = message.process, message.report
        if slot is None or process.term != slot.term:
            if self.complete or slot is not None:
                self.orders.append(EndMember(sender, process.term))
            return
        self._inherited.discard(sender)
        if report.ready and slot.down_since is not None:
            log.info("%s is back after %.2f s", sender, now - slot.down_since)
            self.on_recovery(now - slot.down_since)
        self.slots[sender] = replace(
            slot,
            process=process,
            report=report,
            heard=now,
            started_at=min(slot.started_at, now),
            down_since=None if report.ready else slot.down_since,
        )
        starts = not self.world_started and (message.world_started or self._all_run())
        self.world_started |= starts
        writer_opens = sender.role is Role.STORE and report.ready and slot.state != "running"
        if process != slot.process:
            self._route(sender, process.endpoint)
            self._publish((sender, process.endpoint))
        elif starts or writer_opens:
            self._publish()
        (began, newest), (its_began, its_newest) = self._version, message.version
        is_near = its_began == began and newest - its_newest <= len(self._changes)
        is_known = is_near and process == slot.process
        self.send(sender, self._changes_since(its_newest) if is_known else self._directory())

    def advance(self, now: float) -> float:
        due = self._check_members(now)
        if self._announced < self._version[1] and now >= self._announce_at:
            self._announce_at = now + ANNOUNCE_SECONDS * len(self.slots)
            change, self._announced = self._changes_since(self._announced), self._version[1]
            for address, slot in self.slots.items():
                if slot.process:
                    self.send(address, change)
        return min(due, self._announce_at if self._announced < self._version[1] else math.inf)

    def _check_members(self, now: float) -> float:
        if now < self._awake_at and not self._has_pending_starts:
            return self._awake_at
        self._has_pending_starts = False
        # Silence does not count while the coordinator itself was paused.
        pause = now - self._awake_at
        self._awake_at = now + HEARTBEAT_SECONDS / 2
        for address, slot in list(self.slots.items()):
            if pause > HEARTBEAT_SECONDS and slot.heard < now:
                heard = min(now, slot.heard + max(pause, self._timeout))
                self.slots[address] = replace(slot, heard=heard)
            elif now - slot.heard >= (timeout := self._timeout_for(slot)):
                self.lost(address, slot.term, f"it was silent for {round(timeout, 1):g} s", now)
            if (slot := self.slots[address]).start_at <= now:
                self.slots[address] = replace(slot, term=self._new_term(now), start_at=math.inf)
                if not self.closing:
                    self.orders.append(StartMember(address, self._last_term))
        return self._awake_at

    def check_invariants(self) -> None:
        for address, slot in self.slots.items():
            reported = slot.process.term if slot.process else -math.inf
            assert reported <= slot.term <= self._last_term, f"the term of {address} has fallen"
            assert slot.state != "running" or reported == slot.term, f"{address} has a stale report"
            assert math.inf in (slot.start_at, slot.heard), f"{address} would have two processes"
            has_started = slot.started_at < math.inf
            assert has_started == (slot.heard < math.inf), f"a hang of {address} would go unnoticed"

    def _timeout_for(self, slot: MemberSlot) -> float:
        if not self.world_started:
            return max(STARTING_SECONDS, self._timeout)
        if slot.state == "running":
            return self._timeout
        doublings = min(max(slot.failures - QUICK_RETRIES, 0), 2)
        return LOADING_TIMEOUT_FACTOR * self._timeout * 2.0**doublings

    def _new_term(self, now: float) -> float:
        self._last_term = max(now, self._last_term + 0.001)
        return self._last_term

    def _all_run(self) -> bool:
        return self.complete and all(slot.state == "running" for slot in self.slots.values())

    def _directory(self) -> Directory:
        endpoints = [(at, slot.process.endpoint) for at, slot in self.slots.items() if slot.process]
        members = list(self.slots) if self.complete else []
        return Directory(
            self._version,
            self.world_started,
            endpoints,
            self._set_aside,
            members,
            self._writers(),
            self._code,
        )

    def _writers(self) -> list[int]:
        """Any writer can serve any region, so those that run take the work of the others."""
        numbers = [*takewhile(lambda n: writer_address(n) in self.slots, count())]
        running = [n for n in numbers if self._may_run(writer_address(n))] or [0]
        return [n if n in running else running[n % len(running)] for n in numbers]

    def _may_run(self, address: Address) -> bool:
        return self.slots[address].state == "running" or address in self._inherited

    def _publish(self, *endpoints: tuple[Address, str | None]) -> None:
        self._version = (self._version[0], self._version[1] + 1)
        self._changes.appendleft(endpoints)
        while len(self._changes) > max(REMEMBERED_CHANGES, len(self.slots)):
            self._changes.pop()

    def _changes_since(self, since: int) -> DirectoryChange:
        changes = [*islice(self._changes, self._version[1] - since)]
        endpoints = [*dict(entry for change in reversed(changes) for entry in change).items()]
        since, writers = self._version[1] - len(changes), self._writers() if changes else []
        return DirectoryChange(
            since,
            self._version,
            self.world_started,
            endpoints,
            self._set_aside,
            writers,
            self._code,
        )
