"""The process that clients connect to."""

import asyncio
import os

from cluster.config.gateway_options import gateway_options
from cluster.config.ports import port_refusal
from cluster.coordinator.messages import Report
from cluster.metrics.collector import StatsCollector
from cluster.metrics.series import GATEWAY_SERIES
from cluster.roles.base import Member, numeric_fields
from gateway.server import serve
from gateway.sessions import Sessions

_BIND_TRIES = 30
"""The process that this one replaces may still have the port."""


class GatewayService(Member):
    async def open(self) -> None:
        world, number = self._world, self._context.address.number
        sessions = Sessions(world.settings, os.urandom, self._context.plan.policy)
        labels = {"world": world.name, "gateway": str(number)}
        self._registry.register(StatsCollector(lambda: sessions.stats, GATEWAY_SERIES, labels))
        self._serving = False
        self._join(sessions, lambda: Report(self._serving, numeric_fields(sessions.stats)))
        host, port = world.file.gateway.host, world.file.gateway.port + number
        for tries_left in reversed(range(_BIND_TRIES)):
            try:
                self._server = await serve(
                    sessions,
                    host,
                    port,
                    clock=self._clock,
                    wake=self._driver.wake,
                    healthy=lambda: self._membership.world_started,
                    options=gateway_options(world),
                )
                break
            except OSError as error:
                if not tries_left:
                    raise port_refusal(world, "gateway", host, port, error) from None
                await asyncio.sleep(0.1)
        self._serving = True

    async def close(self) -> None:
        """The driver runs on, so that the regions still hear of the departures."""
        self._serving = False
        await self._server.close()
