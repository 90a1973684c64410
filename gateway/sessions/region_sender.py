"""Sends players' inputs, attaches and detaches to their regions, in one message for each region."""

import math
import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Set
from typing import assert_never

from msgspec.structs import astuple

from gateway.protocol.messages import Ack, CallMessage, CameraMessage, MoveMessage, SteerMessage
from gateway.sessions.deadlines import Deadlines
from gateway.sessions.session import Session, SessionState
from gateway.sessions.stats import Stats
from shard.machine import Address, Message, region_address
from shard.messages import players
from shard.messages.steering import STEP, STEPS_HEAD
from shard.settings import WorldSettings

RESEND_TICKS = 4
LOGOUT_MEMORY_SECONDS = 10.0

_pack_head = struct.Struct(f"<{STEPS_HEAD.itemsize // 8}q").pack


class RegionSender:
    """Attaches and inputs are addressed in `flush`, so they go to the newest known region."""

    def __init__(
        self, settings: WorldSettings, send: Callable[[Address, Message], None], stats: Stats
    ) -> None:
        self._send, self._stats = send, stats
        self._interval = settings.tick_seconds / 4
        self._next_flush = -math.inf
        self._batches: defaultdict[int, players.Inputs] = defaultdict(players.Inputs)
        # Dictionaries as ordered sets: a simulation must repeat itself exactly.
        self._attaches: dict[Session, None] = {}
        self._with_inputs: dict[Session, None] = {}
        self._steps: dict[Session, SteerMessage] = {}
        """Each one's newest, which repeats whatever is still wanted of the earlier ones."""
        self._resends: Deadlines[Session] = Deadlines(RESEND_TICKS * settings.tick_seconds)
        self._logouts: Deadlines[tuple[int, int]] = Deadlines(LOGOUT_MEMORY_SECONDS)

    @property
    def has_inputs(self) -> bool:
        """Whether some are waiting for the next `flush`."""
        return bool(self._with_inputs or self._steps)

    def take_input(
        self, session: Session, message: MoveMessage | CameraMessage | CallMessage | Ack, now: float
    ) -> None:
        """Turn a client's message into the region's input. None is sent before the welcome."""
        inputs, is_input = session.inputs, True
        match message:
            case MoveMessage():
                inputs.add(players.MoveInput(message.number, message.x, message.y))
            case CameraMessage():
                inputs.add(players.CameraInput(*astuple(message)))
            case CallMessage():
                drawn = message.drawn if session.version > 1 else None
                call = message.number, message.command, bytes(message.arguments), drawn
                inputs.add(players.CallInput(*call))
            case Ack():
                if message.number <= inputs.acknowledged:
                    return
                inputs.acknowledged, is_input = message.number, False
            case _:
                assert_never(message)
        self._stats.inputs += is_input
        if session.state is SessionState.PLAYING:
            if is_input and not session.timed_input and inputs.unapplied:
                session.timed_input, session.timed_at = inputs.unapplied[-1].number, now
            self._with_inputs[session] = None

    def take_steps(self, session: Session, message: SteerMessage) -> None:
        if session.state is SessionState.PLAYING:
            self._steps[session] = message

    def queue_inputs(self, session: Session) -> None:
        self._with_inputs[session] = None

    def queue_attach(self, session: Session) -> None:
        self._attaches[session] = None

    def queue_round_trip(self, session: Session, seconds: float) -> None:
        self._batches[session.region].round_trips[session.entity] = seconds

    def heartbeat(self, regions: Iterable[int]) -> None:
        for region in regions:
            self._batches.setdefault(region, players.Inputs())

    def detach(self, session: Session, now: float, *, logout: bool) -> None:
        """Send the session's last inputs, and then its detach."""
        self._attaches.pop(session, None)
        self._steps.pop(session, None)
        self._resends.cancel(session)
        if session in self._with_inputs:
            del self._with_inputs[session]
            self._write_inputs(session)
        if logout:
            self._logouts.start((session.entity, session.ticket), now)
        self.detach_ticket(session.entity, session.ticket, session.region)

    def detach_ticket(self, entity: int, ticket: int, region: int) -> None:
        """Say that this ticket has no connection here. A lost logout is repeated as a logout."""
        logout = (entity, ticket) in self._logouts.running
        self._batches[region].detaches.append(players.Detach(entity, ticket, logout))

    def advance(self, now: float) -> float:
        for session in self._resends.expire(now):
            if session.inputs.unapplied:
                self.queue_inputs(session)
        if self._batches or self._attaches or self.has_inputs:
            if now < self._next_flush:
                return self._next_flush
            self.flush(now)
        return self._resends.earliest()

    def flush(self, now: float) -> None:
        for session in self._attaches:
            who = session.entity, session.number, session.ticket
            attach = players.Attach(*who, session.details, session.missed, session.version)
            self._batches[session.region].attaches.append(attach)
        for session in self._with_inputs:
            self._write_inputs(session)
            if session.inputs.unapplied:
                self._resends.start(session, now)
        if self._steps:
            self._write_steps()
        for region, batch in self._batches.items():
            self._send(region_address(region), batch)
        self._attaches.clear()
        self._with_inputs.clear()
        self._batches.clear()
        self._next_flush = now + self._interval
        for _ in self._logouts.expire(now):
            pass

    def check_invariants(self, players: Set[Session], playing: Set[Session]) -> None:
        queued = {*self._with_inputs, *self._resends.running}
        assert players >= {*queued, *self._attaches, *self._steps}, (
            "something is queued for a player who has left"
        )
        assert all(s in queued for s in playing if s.inputs.unapplied), "inputs will not be sent"

    def _write_steps(self) -> None:
        by_region: defaultdict[int, list[bytes]] = defaultdict(list)
        for session, message in self._steps.items():
            count = len(message.steps) // STEP.size
            head = _pack_head(session.entity, session.ticket, message.first, count)
            by_region[session.region] += head, message.steps
        for region, parts in by_region.items():
            batch = self._batches[region]
            batch.step_heads, batch.steps = b"".join(parts[::2]), b"".join(parts[1::2])
        self._steps.clear()

    def _write_inputs(self, session: Session) -> None:
        inputs = session.inputs
        batch = players.InputBatch(
            session.entity,
            session.ticket,
            inputs.next_batch(),
            inputs.acknowledged,
            inputs.awaited(),
        )
        self._batches[session.region].batches.append(batch)
