"""Redirects players to a gateway that serves their part of the map.

A gateway pays for each region that it hears from, and a region for each gateway that it sends to.
If clients stayed where they first connected, in a large world everyone would talk to everyone.
"""

import math
from collections.abc import Callable, Mapping

from gateway.protocol import encode
from gateway.protocol.messages import Redirect
from gateway.sessions.evacuation import REDIRECTS_PER_ORDER
from gateway.sessions.session import Session, SessionState
from shard.machine import COORDINATOR, Address, Message
from shard.messages.operation import AskGateways, GatewayShares

ASK_SECONDS = 1.0

FEW_REGIONS = 8
"""A gateway whose players are in no more regions than this keeps them all."""

SLACK = 0.25
"""A gateway also keeps players who belong this far into a neighbour's share, since shares shift."""

SETTLE_SECONDS, REPEAT_SECONDS = 10.0, 60.0
"""How long a player belongs elsewhere before its first redirect, and between later ones."""

_GOLDEN_RATIO = (1 + 5**0.5) / 2
"""The fractional parts of its multiples spread any run of ids evenly."""


class Affinity:
    def __init__(
        self, players: Mapping[int, Session], send: Callable[[Address, Message], None]
    ) -> None:
        self._players, self._send = players, send
        self._ask_at = -math.inf
        self._redirect_at: dict[int, float] = {}
        """By entity, for the players who belong elsewhere."""

    def advance(self, now: float) -> float:
        if len(self._players) <= FEW_REGIONS:
            return math.inf
        if now >= self._ask_at:
            self._ask_at = now + ASK_SECONDS
            regions = {session.region for session in self._players.values()}
            if len(regions) > FEW_REGIONS:
                self._send(COORDINATOR, AskGateways(sorted(regions)))
            else:
                self._redirect_at = {}
        return self._ask_at

    def take(self, shares: GatewayShares, now: float) -> int:
        """Return how many players were redirected."""
        earlier, self._redirect_at, count = self._redirect_at, {}, 0
        for entity, session in self._players.items():
            start, end = shares.spans.get(session.region, (shares.own, shares.own))
            place = start + (end - start) * (entity * _GOLDEN_RATIO % 1)
            if -SLACK <= place - shares.own <= 1 + SLACK:
                continue
            due = earlier.get(entity, now + SETTLE_SECONDS)
            can_move = session.state is SessionState.PLAYING and not session.paused
            if due <= now and can_move and count < REDIRECTS_PER_ORDER:
                session.send(encode(Redirect(shares.urls[int(place)])))
                due, count = now + REPEAT_SECONDS, count + 1
            self._redirect_at[entity] = due
        return count
