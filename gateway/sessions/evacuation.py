"""Sends a retiring gateway's players to other gateways, a few at a time."""

import heapq
import math
from collections.abc import Iterable, Sequence
from operator import attrgetter

from gateway.protocol import encode
from gateway.protocol.messages import Redirect
from gateway.sessions.session import Session, SessionState

REDIRECTS_PER_ORDER = 64
"""Each redirect costs a login and a snapshot. At ten orders a second, 10,000 clients take 16 s."""

REPEAT_SECONDS = 3.0

EXPIRY_SECONDS = 10.0
"""If the coordinator gives no order for this long, the gateway takes clients again."""


class Evacuation:
    def __init__(self) -> None:
        self._expires_at = math.inf
        self._next_index = 0

    @property
    def under_way(self) -> bool:
        return self._expires_at < math.inf

    def order(self, urls: Sequence[str], players: Iterable[Session], now: float) -> None:
        """Players never redirected go first, so clients that will not move hold nobody up."""
        self._expires_at = now + EXPIRY_SECONDS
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
                session.redirect_index, self._next_index = self._next_index, self._next_index + 1
            else:
                session.redirect_index += 1
            session.redirected_at = now
            session.send(encode(Redirect(urls[session.redirect_index % len(urls)])))

    def advance(self, now: float) -> float:
        if now >= self._expires_at:
            self._expires_at = math.inf
        return self._expires_at
