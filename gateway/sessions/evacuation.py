"""Sends a retiring gateway's players to other gateways, a few at a time."""

import heapq
import math
from collections.abc import Iterable, Sequence
from operator import attrgetter

from gateway import protocol
from gateway.sessions.session import Session, SessionState

REDIRECTS_PER_ORDER = 64
"""Each costs a login and a snapshot. At ten orders a second, 10,000 clients take 16 s."""

REPEAT_SECONDS = 3.0

LAPSE_SECONDS = 10.0
"""Without an order for this long, the gateway is wanted after all."""


class Evacuation:
    def __init__(self) -> None:
        self._lapses_at = math.inf
        self._dealt = 0

    @property
    def under_way(self) -> bool:
        return self._lapses_at < math.inf

    def order(self, urls: Sequence[str], players: Iterable[Session], now: float) -> None:
        """Those never asked go first, so clients that will not move hold nobody up."""
        self._lapses_at = now + LAPSE_SECONDS
        if not urls:
            return
        long_ago = now - REPEAT_SECONDS
        due = [
            session
            for session in players
            if session.redirected_at <= long_ago
            and session.state is SessionState.PLAYING
            and not session.paused
        ]
        for session in heapq.nsmallest(REDIRECTS_PER_ORDER, due, attrgetter("redirected_at")):
            if session.redirected_at == -math.inf:
                session.haven, self._dealt = self._dealt, self._dealt + 1
            else:
                session.haven += 1
            session.redirected_at = now
            session.send(protocol.encode(protocol.Redirect(urls[session.haven % len(urls)])))

    def advance(self, now: float) -> float:
        if now >= self._lapses_at:
            self._lapses_at = math.inf
        return self._lapses_at
