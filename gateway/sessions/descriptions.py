"""Answers clients that ask for the game's description. Only regions have the game, so it asks one.

Nothing is kept, so an answer is never older than the question, and all who wait share one.
"""

import math
from collections.abc import Callable, Collection

from msgspec import Raw

from gateway.protocol import encode
from gateway.protocol.messages import Description
from gateway.sessions.session import Session, SessionState
from shard.machine import Address, Message, region_address
from shard.messages.players import AskDescription, GameDescribed

ASK_SECONDS = 0.1
"""A gateway asks no more often than this, for any number of clients."""

ANSWER_SECONDS = 1.0
"""A client is answered no more often than this."""


class Descriptions:
    def __init__(
        self,
        send: Callable[[Address, Message], None],
        known_regions: Callable[[], Collection[int]],
        *,
        world_is_local: bool,
    ) -> None:
        """`known_regions` are those to ask for an inspector."""
        self._send = send
        self._known_regions = known_regions
        self._world_is_local = world_is_local
        self.waiting: dict[Session, None] = {}
        self._asked = 0
        self._due = -math.inf

    def take(self, answer: GameDescribed, now: float) -> int:
        """Return how many clients were given it."""
        count = 0
        given, withheld = encode(Description(Raw(answer.description))), encode(Description(None))
        for session in self._ready(now):
            inspects = session.state is SessionState.INSPECTING
            if session in self.waiting and (inspects or session.fingerprint == answer.fingerprint):
                del self.waiting[session]
                session.described_at = now
                may_know = answer.shared or inspects or (self._world_is_local and session.local)
                session.send(given if may_know else withheld)
                count += may_know
        return count

    def advance(self, now: float) -> float:
        if not self.waiting:
            return math.inf
        if now >= self._due:
            self._due = now + ASK_SECONDS
            ready = {session.region for session in self._ready(now)}
            if regions := sorted(ready - {-1} | {*(self._known_regions() if -1 in ready else ())}):
                self._asked += 1  # in turns, so that a region that is down holds up nobody
                self._send(region_address(regions[self._asked % len(regions)]), AskDescription())
        return self._due

    def _ready(self, now: float) -> list[Session]:
        return [
            session
            for session in self.waiting
            if session.state in (SessionState.PLAYING, SessionState.INSPECTING)
            and not session.paused
            and now >= session.described_at + ANSWER_SECONDS
        ]
