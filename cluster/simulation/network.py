"""Virtual time, and links between machines that delay, drop, repeat and reorder messages."""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from random import Random
from typing import Literal, NamedTuple, Union

import msgspec

from shard.machine import Address, Envelope, Machine, Message
from shard.messages import WORLD_MESSAGES

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Union[WORLD_MESSAGES]).decode  # noqa: UP007

LinkFault = Literal["lost", "late", "repeated", "reordered", "severed", "held"]


@dataclass(frozen=True)
class LinkConditions:
    """How the links behave. Times are in seconds, and the rest are chances per message."""

    latency: tuple[float, float] = (0.0001, 0.002)
    drop: float = 0.0
    repeat: float = 0.0
    late: float = 0.0
    lateness: float = 0.2
    """The most that a late message, or a repeat, is held up."""


@dataclass(eq=False)
class SimulatedProcess:
    address: Address
    machine: Machine
    clock_offset: float
    clock_rate: float = 1.0
    alive: bool = True
    wakes_at: float = math.inf
    paused_until: float = -math.inf
    cut_off_until: float = -math.inf
    """Until then it runs, but all that it sends or is sent is lost."""
    unsent: deque[Envelope] = field(default_factory=deque)

    def clock(self, now: float) -> float:
        return now * self.clock_rate + self.clock_offset


class _Break(NamedTuple):
    until: float
    holds: bool


class Network:
    def __init__(
        self, random: Random, conditions: LinkConditions, *, check_invariants: bool
    ) -> None:
        self.now = 0.0
        self.conditions = conditions
        self.processes: dict[Address, SimulatedProcess] = {}
        self.zombies: list[SimulatedProcess] = []
        """Replaced and still alive. Each gets a copy of what is sent to its address."""
        self.filters: list[Callable[[Address, Envelope], bool]] = []
        """Each sees every message with its sender, and returns False to have it dropped."""
        self.before_send: Callable[[SimulatedProcess, Envelope], None] | None = None
        """This and the next may end or pause the process, between any two of its messages."""
        self.before_receive: Callable[[SimulatedProcess, Message], None] | None = None
        self.on_link_fault: Callable[[LinkFault, Address, Address], None] = lambda *_: None
        """Told what befalls each message, with its sender and its receiver."""
        self._random = random
        self._check_invariants = check_invariants
        self._events: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._breaks: dict[tuple[Address, Address], _Break] = {}
        self._last_arrivals: dict[tuple[Address, Address], float] = {}

    def at(self, time: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._events, (max(time, self.now), next(self._order), action))

    def run_until(self, time: float) -> None:
        while self._events and self._events[0][0] <= time:
            self.now, _, action = heapq.heappop(self._events)
            action()
        self.now = max(self.now, time)

    def start(self, address: Address, machine: Machine, clock_offset: float = 0.0) -> None:
        """Put `machine` at `address`. Whatever was there ends without warning."""
        self.kill(address)
        self.processes[address] = SimulatedProcess(address, machine, clock_offset)
        self.drive(address, lambda now: None)

    def kill(self, address: Address) -> None:
        if process := self.processes.get(address):
            self.end(process)

    def end(self, process: SimulatedProcess) -> None:
        process.alive = False
        if process in self.zombies:
            self.zombies.remove(process)
        elif self.processes.get(process.address) is process:
            del self.processes[process.address]

    def abandon(self, address: Address) -> None:
        """Give a process up for dead and leave it running, beside any that takes its place."""
        self.zombies.append(self.processes.pop(address))

    def pause(self, address: Address, seconds: float) -> None:
        """Freeze a process. Its messages wait for it."""
        self.processes[address].paused_until = self.now + seconds

    def sever(self, sender: Address, to: Address, seconds: float, *, holds: bool = False) -> None:
        """Break one direction of a link. If it `holds`, its messages all come when it mends."""
        self._breaks[sender, to] = _Break(self.now + seconds, holds)

    def skew(self, address: Address, *, jump: float = 0.0, rate: float | None = None) -> None:
        """Set a process's clock forward, or change how fast it runs."""
        process = self.processes[address]
        reading = process.clock(self.now) + jump
        process.clock_rate = rate or process.clock_rate
        process.clock_offset = reading - self.now * process.clock_rate
        self._drive(process, lambda now: None)

    def drive(self, address: Address, action: Callable[[float], None]) -> None:
        """Call `action` with a process's own time, then let the process work and send."""
        if process := self.processes.get(address):
            self._drive(process, action)

    def _drive(self, process: SimulatedProcess, action: Callable[[float], None]) -> None:
        self._flush(process)
        if not process.alive:
            return
        if self.now < process.paused_until:
            self.at(process.paused_until, partial(self._drive, process, action))
            return
        action(process.clock(self.now))
        due = process.machine.advance(process.clock(self.now))
        if self._check_invariants:
            process.machine.check_invariants()
        # A nanosecond late, so that rounding never wakes a machine just before its time.
        due = (due - process.clock_offset) / process.clock_rate + 1e-9
        process.unsent += process.machine.take_outbox()
        self._flush(process)
        if due < process.wakes_at:
            process.wakes_at = due
            self.at(due, partial(self._wake, process, due))

    def _wake(self, process: SimulatedProcess, due: float) -> None:
        if process.wakes_at == due:
            process.wakes_at = math.inf
            self._drive(process, lambda now: None)

    def _flush(self, process: SimulatedProcess) -> None:
        while process.unsent and process.alive and self.now >= process.paused_until:
            if self.before_send:
                self.before_send(process, process.unsent[0])
            if self.now < process.paused_until:
                self.at(process.paused_until, partial(self._drive, process, lambda now: None))
            elif process.alive:
                self._post(process, process.unsent.popleft())

    def _post(self, process: SimulatedProcess, envelope: Envelope) -> None:
        conditions, random = self.conditions, self._random
        link = process.address, envelope.to
        passed = [passes(process.address, envelope) for passes in self.filters]
        if not all(passed):
            return
        ends, holds = self._breaks.get(link, (self.now, False))
        if self.now < process.cut_off_until or (self.now < ends and not holds):
            self.on_link_fault("severed", *link)
            return
        if random.random() < conditions.drop:
            self.on_link_fault("lost", *link)
            return
        if self.now < ends:
            self.on_link_fault("held", *link)
        on_time = max(self.now, ends) + random.uniform(*conditions.latency)
        arrivals = [
            on_time + random.uniform(0, conditions.lateness) * (random.random() < conditions.late)
        ]
        if arrivals[0] > on_time:
            self.on_link_fault("late", *link)
        if arrivals[0] < self._last_arrivals.get(link, 0.0):
            self.on_link_fault("reordered", *link)
        self._last_arrivals[link] = arrivals[0]
        if random.random() < conditions.repeat:
            self.on_link_fault("repeated", *link)
            arrivals.append(on_time + random.uniform(0, conditions.lateness))
        data = _encode(envelope.message)
        for arrival in arrivals:
            self.at(arrival, partial(self._deliver, *link, data))

    def _deliver(self, sender: Address, to: Address, data: bytes) -> None:
        for process in [self.processes.get(to), *self.zombies]:
            if process is None or process.address != to:
                continue
            if self.now < process.cut_off_until:
                self.on_link_fault("severed", sender, to)
                continue
            message: Message = _decode(data)
            if self.before_receive:
                self.before_receive(process, message)
            self._drive(process, partial(process.machine.receive, sender, message))
