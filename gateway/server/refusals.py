"""Counts and logs refusals, by address and code. Nothing that a client wrote is logged."""

import logging
from collections import Counter
from collections.abc import Callable
from http import HTTPStatus

from gateway.sessions import Stats
from gateway.transport.addresses import IpAddress

_LOG = logging.getLogger("worldshard.gateway")

QUIET_SECONDS = 10.0
"""The least time between two log lines about one code."""


class Refusals:
    def __init__(self, stats: Stats, clock: Callable[[], float]) -> None:
        self._stats = stats
        self._clock = clock
        self._quiet_until: dict[str, float] = {}
        self._unlogged: Counter[str] = Counter()

    def unanswered(self, address: IpAddress, code: str) -> None:
        self._stats.unanswered_refusals[code] += 1
        self.log(address, f"{code}, closed with no answer")

    def by_http(self, address: IpAddress, status: HTTPStatus) -> None:
        self._stats.http_refusals[str(status.value)] += 1
        self.log(address, f"HTTP {status.value}")

    def log(self, address: IpAddress, code: str) -> None:
        now = self._clock()
        if now < self._quiet_until.get(code, now):
            self._unlogged[code] += 1
            return
        self._quiet_until[code] = now + QUIET_SECONDS
        others = self._unlogged.pop(code, 0)
        more = f" (and {others} more since the last such line)" if others else ""
        _LOG.info("refused %s: %s%s", address, code, more)
