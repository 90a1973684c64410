"""Wraps a member's machine, to send the coordinator heartbeats and take its directories."""

import math
from collections.abc import Callable

from cluster.coordinator.member_table import SetRoute
from cluster.coordinator.messages import HEARTBEAT_SECONDS, Directory, Heartbeat, Process, Report
from shard.machine import COORDINATOR, Address, Envelope, Machine, Message
from shard.messages.storage import Committed, Opened
from shard.runtime.crash_marker import CodeRun

_STARTING_HEARTBEAT_SECONDS = 0.1

_MANY_ARRIVALS = 200


class Membership(Machine):
    """Keeps each endpoint until its address retires, so it works while the coordinator is down."""

    def __init__(
        self, machine: Machine, process: Process, report: Callable[[], Report], route: SetRoute
    ) -> None:
        super().__init__()
        self.world_started = False
        self.on_quarantined: Callable[[tuple[CodeRun, ...]], None] = lambda quarantined: None
        self._heartbeat_first = False
        self._machine = machine
        self._process = process
        self._report = report
        self._route = route
        self._version = (0.0, 0)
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
        if sender != COORDINATOR or not isinstance(message, Directory):
            self._machine.receive(sender, message, now)
            self._heartbeat_first |= _precedes_a_long_tick(message)
            return
        self._unanswered = 0
        self.world_started |= message.world_started
        late = message.version[0] == self._version[0] and message.version < self._version
        if message.endpoints and not late:
            self._version, self._knows_peers = message.version, True
            self.on_quarantined(message.quarantined)
            for address, endpoint in message.endpoints:
                self._route(address, endpoint)
                self._routed.add(address)
            if message.members:
                for address in self._routed.difference(message.members):
                    self._route(address, None)
                    self._routed.remove(address)

    def advance(self, now: float) -> float:
        if self._heartbeat_first:
            self._heartbeat_first, self._next_beat, due = False, now, now
        else:
            due = self._machine.advance(now) if self._knows_peers else math.inf
        if now >= self._next_beat:
            pause = HEARTBEAT_SECONDS if self.world_started else _STARTING_HEARTBEAT_SECONDS
            self._next_beat = now + pause
            self._unanswered += 1
            heartbeat = Heartbeat(self._process, self._report(), self._version, self.world_started)
            self.send(COORDINATOR, heartbeat)
        return min(due, self._next_beat)

    def check_invariants(self) -> None:
        self._machine.check_invariants()

    def take_outbox(self) -> list[Envelope]:
        return self._machine.take_outbox() + super().take_outbox()


def _precedes_a_long_tick(message: Message) -> bool:
    """Whether it brings many entities to load. A heartbeat then first asks for more time."""
    if isinstance(message, Committed):
        return len(message.arrivals) > _MANY_ARRIVALS
    return isinstance(message, Opened)
