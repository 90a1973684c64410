"""Wraps a member's machine, to send the coordinator heartbeats and take its directories."""

import math
from collections.abc import Callable

from msgspec.structs import replace

from cluster.coordinator.code_follower import CodeFollower
from cluster.coordinator.member_table import SetRoute
from cluster.coordinator.messages import (
    HEARTBEAT_SECONDS,
    CodeReport,
    Directory,
    DirectoryChange,
    Heartbeat,
    KeyFile,
    Process,
    Report,
    writer_place,
)
from shard.machine import (
    COORDINATOR,
    STORE,
    Address,
    Envelope,
    Machine,
    Message,
    Role,
    writer_address,
)
from shard.messages.storage import Commit, Open
from shard.runtime.crash_marker import CodeRun

_STARTING_HEARTBEAT_SECONDS = 0.1


class Membership(Machine):
    """Keeps each endpoint until its address retires, so it works while the coordinator is down."""

    def __init__(
        self,
        address: Address,
        machine: Machine,
        process: Process,
        report: Callable[[], Report],
        route: SetRoute,
        follower: CodeFollower | None = None,
    ) -> None:
        super().__init__()
        self.world_started = False
        self.on_set_aside: Callable[[tuple[CodeRun, ...]], None] = lambda set_aside: None
        self.on_key_file: Callable[[KeyFile], None] = lambda message: None
        self.heartbeats = 0
        self._address, self._writer = address, STORE
        self._request: Commit | Open | None = None
        """A region's latest, which a new writer gets at once instead of at its next repeat."""
        self._machine = machine
        self._process = process
        self._report = report
        self._route = route
        self._follower = follower
        self._code: CodeReport | None = None
        self._version = (-math.inf, 0)
        self._unanswered = 0
        self._knows_peers = False
        self._routed: set[Address] = set()
        self._next_beat = -math.inf

    @property
    def unanswered_for(self) -> float:
        """Seconds with no answer, counted in heartbeats so that a pause here adds nothing."""
        return self._unanswered * HEARTBEAT_SECONDS * self.world_started

    def introduce(self) -> None:
        """Send a heartbeat at once."""
        self._next_beat, self._unanswered = -math.inf, 0

    def receive(self, sender: Address, message: Message, now: float) -> None:
        if sender != COORDINATOR or not isinstance(message, Directory | DirectoryChange | KeyFile):
            self._machine.receive(sender, message, now)
            self._request = None if sender.role is Role.STORE else self._request
            return
        if isinstance(message, KeyFile):
            self.on_key_file(message)
            return
        self._unanswered = 0
        self.world_started |= message.world_started
        began, changes = self._version
        if isinstance(message, DirectoryChange):
            if message.version[0] == began and message.since <= changes < message.version[1]:
                self._take(message)
        elif message.version[0] != began or message.version[1] >= changes:
            self._take(message)
            for address in self._routed.difference(message.members or self._routed):
                self._set_route(address, None)

    def _take(self, directory: Directory | DirectoryChange) -> None:
        if self._address.role is Role.STORE and not self._knows_peers:
            self._next_beat = -math.inf
        self._version, self._knows_peers = directory.version, True
        if self._follower:
            self._follower.take(directory.code)
        self.on_set_aside(directory.set_aside)
        writers = directory.writers or [0]
        writer = writer_address(writers[writer_place(self._address.number, len(writers))])
        if self._request and (writer != self._writer or writer in dict(directory.endpoints)):
            self.send(writer, self._request)
        self._writer = writer
        for address, endpoint in directory.endpoints:
            self._set_route(address, endpoint)

    def _set_route(self, address: Address, endpoint: str | None) -> None:
        self._route(address, endpoint)
        (self._routed.discard if endpoint is None else self._routed.add)(address)

    def advance(self, now: float) -> float:
        due = self._machine.advance(now) if self._knows_peers else math.inf
        if self._follower and (code := self._follower.report()) != self._code:
            self._code, self._next_beat = code, -math.inf  # a paused world may be waiting for it
        if now >= self._next_beat:
            pause = HEARTBEAT_SECONDS if self.world_started else _STARTING_HEARTBEAT_SECONDS
            self._next_beat = now + pause
            self._unanswered += 1
            self.heartbeats += 1
            report = replace(self._report(), code=self._code)
            if self._address.role is Role.STORE and not self._knows_peers:
                report = replace(report, ready=False)  # or regions would come before it can answer
            heartbeat = Heartbeat(self._process, report, self._version, self.world_started)
            self.send(COORDINATOR, heartbeat)
        return min(due, self._next_beat)

    def check_invariants(self) -> None:
        self._machine.check_invariants()

    def take_outbox(self) -> list[Envelope]:
        sent = self._machine.take_outbox()
        for _, message in sent:
            if isinstance(message, Commit | Open):
                self._request = message
        if self._writer != STORE:
            sent = [Envelope(self._writer, e.message) if e.to == STORE else e for e in sent]
        return sent + super().take_outbox()
