"""What a gateway sends to regions, gathered into one batch for each."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable

from gateway.sessions.deadlines import Deadlines
from gateway.sessions.session import Session
from shard.machine import Address, Message, region_address
from shard.messages.play import Detach, InputBatch, Inputs
from shard.settings import WorldSettings

RESEND_TICKS = 4
LOGOUT_MEMORY_SECONDS = 10.0


class Uplink:
    """Attaches and runs are written when they leave, so they go to the newest known region."""

    def __init__(self, settings: WorldSettings, send: Callable[[Address, Message], None]) -> None:
        self._send = send
        self._interval = settings.tick_seconds / 4
        self._next_flush = -math.inf
        self._batches: defaultdict[int, Inputs] = defaultdict(Inputs)
        # Dictionaries as ordered sets: a simulation must repeat itself exactly.
        self._attaches: dict[Session, None] = {}
        self._runs: dict[Session, None] = {}
        self._resends: Deadlines[Session] = Deadlines(RESEND_TICKS * settings.tick_seconds)
        self._logouts: Deadlines[tuple[int, int]] = Deadlines(LOGOUT_MEMORY_SECONDS)

    def attach(self, session: Session) -> None:
        self._attaches[session] = None

    def run(self, session: Session) -> None:
        self._runs[session] = None

    def heartbeat(self, regions: Iterable[int]) -> None:
        for region in regions:
            self._batches.setdefault(region, Inputs())

    def detach(self, session: Session, now: float, *, logout: bool) -> None:
        """Send what the session still has to say, and then its end."""
        self._attaches.pop(session, None)
        self._resends.cancel(session)
        if session in self._runs:
            del self._runs[session]
            self._write_run(session)
        if logout:
            self._logouts.start((session.entity, session.ticket), now)
        self.disown(session.entity, session.ticket, session.region)

    def disown(self, entity: int, ticket: int, region: int) -> None:
        """Say that this ticket has no connection here. A lost logout is repeated as a logout."""
        logout = (entity, ticket) in self._logouts
        self._batches[region].detaches.append(Detach(entity, ticket, logout))

    def advance(self, now: float) -> float:
        for session in self._resends.expire(now):
            if session.inputs.unapplied:
                self.run(session)
        if self._batches or self._attaches or self._runs:
            if now < self._next_flush:
                return self._next_flush
            self.flush(now)
        return self._resends.earliest()

    def flush(self, now: float) -> None:
        for session in self._attaches:
            self._batches[session.region].attaches.append(session.attach())
        for session in self._runs:
            self._write_run(session)
            if session.inputs.unapplied:
                self._resends.start(session, now)
        for region, batch in self._batches.items():
            self._send(region_address(region), batch)
        self._attaches.clear()
        self._runs.clear()
        self._batches.clear()
        self._next_flush = now + self._interval
        for _ in self._logouts.expire(now):
            pass

    def _write_run(self, session: Session) -> None:
        inputs = session.inputs
        run = InputBatch(
            session.entity, session.ticket, inputs.run(), inputs.acknowledged, inputs.awaited()
        )
        self._batches[session.region].runs.append(run)
