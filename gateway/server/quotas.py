"""How many connections a gateway holds, in all and from one address, and how fast they may come."""

import contextlib
import logging
import resource
from http import HTTPStatus
from typing import NamedTuple

from gateway.addresses import Address, subscriber

_LOG = logging.getLogger("worldshard.gateway")

CONNECT_BURST_SECONDS = 10.0

EXPLANATIONS_PER_SECOND = 200
"""Refusals that get a reason. Each holds a socket for a moment, so the rest are just closed."""

SPARE_FILES = 1280
"""For those sockets, and for the process's links and files."""


class Bucket:
    """Tokens that come back at `rate` a second, up to `size`."""

    __slots__ = ("_filled_at", "rate", "size", "tokens")

    def __init__(self, rate: float, size: float, now: float) -> None:
        self.rate, self.size, self.tokens, self._filled_at = rate, size, size, now

    def fill(self, now: float) -> float:
        self.tokens = min(self.size, self.tokens + (now - self._filled_at) * self.rate)
        self._filled_at = now
        return self.tokens

    def take(self, now: float, cost: float = 1.0) -> bool:
        if self.fill(now) < cost:
            return False
        self.tokens -= cost
        return True


class Excess(NamedTuple):
    status: HTTPStatus
    reason: str


class QuotaSlot:
    """What one connection is counted under."""

    __slots__ = ("excess", "held", "subscriber")

    def __init__(self) -> None:
        self.excess: Excess | None = None
        self.held = False
        self.subscriber: bytes | None = None


class Quotas:
    """A limit of 0 is none."""

    def __init__(self, total: int, per_address: int, connect_rate: float, now: float) -> None:
        self._total, self._per_address, self._connect_rate = total, per_address, connect_rate
        self._held = 0
        self._open: dict[bytes, int] = {}
        self._connects: dict[bytes, Bucket] = {}
        self.explanations = Bucket(EXPLANATIONS_PER_SECOND, EXPLANATIONS_PER_SECOND, now)

    def admit(self, address: Address | None, now: float) -> QuotaSlot:
        """Without an `address`, `assign` may give it later."""
        seat = QuotaSlot()
        if self._held >= self._total:
            seat.excess = Excess(HTTPStatus.SERVICE_UNAVAILABLE, "this gateway is full")
            return seat
        self._held += 1
        seat.held = True
        if address is not None:
            self.assign(seat, address, now)
        return seat

    def assign(self, seat: QuotaSlot, address: Address, now: float) -> None:
        key = subscriber(address)
        count = self._open.get(key, 0)
        if 0 < self._per_address <= count:
            reason = f"this address has {count} connections already, which is the limit"
        elif self._connect_rate and not self._connects_of(key, now).take(now):
            reason = f"this address connects more than {self._connect_rate:g} times a second"
        else:
            self._open[key] = count + 1
            seat.subscriber = key
            return
        self.release(seat)
        seat.excess = Excess(HTTPStatus.TOO_MANY_REQUESTS, reason)

    def release(self, seat: QuotaSlot) -> None:
        self._held -= seat.held
        if (key := seat.subscriber) is not None and (left := self._open.pop(key) - 1):
            self._open[key] = left
        seat.held, seat.subscriber = False, None

    def forget_idle(self, now: float) -> None:
        self._connects = {k: b for k, b in self._connects.items() if b.fill(now) < b.size}

    def _connects_of(self, key: bytes, now: float) -> Bucket:
        if key not in self._connects:
            rate = self._connect_rate
            self._connects[key] = Bucket(rate, max(1.0, rate * CONNECT_BURST_SECONDS), now)
        return self._connects[key]


def make_room(connections: int) -> int:
    """Raise the process's limit on open files. Return how many of `connections` fit under it."""
    wanted = connections + SPARE_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return connections
    most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
        soft = most
    fitting = min(connections, max(soft - SPARE_FILES, soft // 2))
    if fitting < connections:
        _LOG.warning(
            "taking %d connections, not %d: raise the limit on open files from %d to %d",
            *(fitting, connections, soft, wanted),
        )
    return fitting
