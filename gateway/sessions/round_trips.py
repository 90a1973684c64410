"""Measures each player's round trip with pings, and tells its region.

A client cannot make it shorter than it is: it cannot guess a ping's number to answer early, and a
ping that it leaves unanswered counts for as long as it has waited.
"""

import math
from dataclasses import dataclass, field
from hashlib import blake2b
from statistics import median_low

from gateway.protocol import encode
from gateway.protocol.messages import Ping
from gateway.sessions.deadlines import Deadlines
from gateway.sessions.region_sender import RegionSender
from gateway.sessions.session import Session

PERIOD_SECONDS = 3.0

SCAN_SECONDS = 0.1
"""The pings that fall due within this time go out together, so the gateway wakes once for them."""

SAMPLES = 3
"""A round trip is the median of so many, so one delay does not show."""


@dataclass(slots=True)
class _Measurements:
    pings: int = 0
    awaited: int | None = None
    """The number of the ping that is on its way."""
    sent_at: float = 0.0
    samples: list[float] = field(default_factory=list)


class RoundTripMeter:
    def __init__(self, regions: RegionSender) -> None:
        self._regions = regions
        self._players: dict[Session, _Measurements] = {}
        self._new: dict[Session, None] = {}
        self._due: Deadlines[Session] = Deadlines(PERIOD_SECONDS)
        self._next_scan = math.inf

    def add(self, session: Session) -> None:
        """A client of version 1 may never have met a ping, so it is not measured."""
        if session.version > 1:
            self._players[session], self._new[session] = _Measurements(), None

    def remove(self, session: Session) -> None:
        self._players.pop(session, None)
        self._new.pop(session, None)
        self._due.cancel(session)

    def take_pong(self, session: Session, number: int, now: float) -> None:
        if (measured := self._players.get(session)) and measured.awaited == number:
            measured.awaited = None
            self._report(session, measured, now - measured.sent_at)

    def advance(self, now: float) -> float:
        if now >= self._next_scan:
            new, self._new, self._next_scan = self._new, {}, math.inf
            for session in (*new, *self._due.expire(now)):
                self._ping(session, now)
        if self._new:
            self._next_scan = min(self._next_scan, now + SCAN_SECONDS)
        elif self._next_scan == math.inf:
            self._next_scan = max(self._due.earliest(), now + SCAN_SECONDS)
        return self._next_scan

    def check_invariants(self, playing: set[Session]) -> None:
        measured = {session for session in playing if session.version > 1}
        assert self._players.keys() == {*self._new, *self._due.running} == measured, "pings differ"

    def _ping(self, session: Session, now: float) -> None:
        measured = self._players[session]
        self._due.start(session, now)
        if measured.awaited is not None:
            self._report(session, measured, now - measured.sent_at)
        elif not session.paused:
            measured.pings += 1
            # The nonce is the gateway's own, and no client is told it.
            digest = blake2b(b"%d" % measured.pings, key=session.login.nonce, digest_size=4)
            measured.awaited, measured.sent_at = int.from_bytes(digest.digest()), now
            session.send(encode(Ping(measured.awaited)))

    def _report(self, session: Session, measured: _Measurements, seconds: float) -> None:
        measured.samples = [*measured.samples[1 - SAMPLES :], seconds]
        self._regions.queue_round_trip(session, median_low(measured.samples))
