"""How many connections a gateway holds, in all and from one address, and how fast they may come."""

import contextlib
import logging
import sys
from dataclasses import dataclass
from http import HTTPStatus
from typing import NamedTuple

from gateway.sessions.throttle import TokenBucket
from gateway.transport.addresses import IpAddress

_LOG = logging.getLogger("worldshard.gateway")

CONNECT_BURST_SECONDS = 10.0

EXPLANATIONS_PER_SECOND = 200
"""How many refusals get a reason. Each holds a socket for a moment, so the rest are just closed."""

SPARE_FILES = 1280
"""File descriptors kept for those sockets, and for the process's own links and files."""

_MACOS_FILES = 10_240
"""macOS may claim to have no hard limit, and still refuse more than this."""


class OverLimit(NamedTuple):
    status: HTTPStatus
    reason: str


@dataclass(slots=True)
class QuotaSlot:
    """How one connection counts towards the limits."""

    over_limit: OverLimit | None = None
    counted: bool = False
    address_key: bytes | None = None


class Quotas:
    """A limit by address of 0 means no limit."""

    def __init__(self, total: int, per_address: int, connect_rate: float, now: float) -> None:
        self._total, self._per_address, self._connect_rate = total, per_address, connect_rate
        self._count = 0
        self._open: dict[bytes, int] = {}
        self._connects: dict[bytes, TokenBucket] = {}
        self.explanations = TokenBucket(EXPLANATIONS_PER_SECOND, EXPLANATIONS_PER_SECOND, now)

    def admit(self, address: IpAddress | None, now: float) -> QuotaSlot:
        """`address` is None behind a proxy, where `assign` gives it once the headers are read."""
        slot = QuotaSlot()
        if self._count >= self._total:
            slot.over_limit = OverLimit(HTTPStatus.SERVICE_UNAVAILABLE, "this gateway is full")
            return slot
        self._count += 1
        slot.counted = True
        if address is not None:
            self.assign(slot, address, now)
        return slot

    def assign(self, slot: QuotaSlot, address: IpAddress, now: float) -> None:
        key = address.packed[:8]  # one household has a whole IPv6 /64
        count = self._open.get(key, 0)
        if 0 < self._per_address <= count:
            reason = f"this address has {count} connections already, which is the limit"
        elif self._connect_rate and not self._connects_of(key, now).take(now):
            reason = f"this address connects more than {self._connect_rate:g} times a second"
        else:
            self._open[key] = count + 1
            slot.address_key = key
            return
        self.release(slot)
        slot.over_limit = OverLimit(HTTPStatus.TOO_MANY_REQUESTS, reason)

    def release(self, slot: QuotaSlot) -> None:
        self._count -= slot.counted
        if (key := slot.address_key) is not None and (left := self._open.pop(key) - 1):
            self._open[key] = left
        slot.counted, slot.address_key = False, None

    def forget_idle(self, now: float) -> None:
        self._connects = {k: b for k, b in self._connects.items() if b.fill(now) < b.size}

    def _connects_of(self, key: bytes, now: float) -> TokenBucket:
        if key not in self._connects:
            rate = self._connect_rate
            self._connects[key] = TokenBucket(rate, max(1.0, rate * CONNECT_BURST_SECONDS), now)
        return self._connects[key]


def allow_open_files(wanted: int) -> int:
    """Raise the process's limit on open files. Return how many of `wanted` it then allows."""
    if sys.platform == "win32":
        return wanted  # it has no such limit on sockets
    try:
        import resource
    except ImportError:
        return wanted
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    for limit in (most, max(soft, min(most, _MACOS_FILES))):
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
            return limit
    return soft


def raise_file_limit(connections: int) -> int:
    """Return how many of `connections` fit under the limit on open files, once it is raised."""
    wanted = connections + SPARE_FILES
    soft = allow_open_files(wanted)
    fitting = min(connections, max(soft - SPARE_FILES, soft // 2))
    if fitting < connections:
        _LOG.warning(
            "taking %d connections, not %d: raise the limit on open files from %d to %d",
            *(fitting, connections, soft, wanted),
        )
    return fitting
