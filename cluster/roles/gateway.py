"""The process that clients connect to."""

import asyncio
import os
from dataclasses import replace

from cluster.config.gateway_options import gateway_options
from cluster.config.ports import port_error
from cluster.coordinator.messages import Report
from cluster.game_code.web_folder import WebFolder
from cluster.metrics.series import GATEWAY_SERIES, KEY_SERIES
from cluster.roles.base import MemberProcess, numeric_fields
from cluster.roles.key_file_relay import KeyFileReceiver, relayed_file
from gateway.server import serve
from gateway.server.refreshing_verifier import RefreshingVerifier
from gateway.sessions import Sessions
from gateway.sessions.tokens import TokenRules

_BIND_TRIES = 30
"""The process that this one replaces may still have the port."""


class GatewayProcess(MemberProcess):
    async def open(self) -> None:
        world, number = self._world, self._address.number
        policy, from_head = self._config.policy, KeyFileReceiver()
        read = None if relayed_file(self._config) is None else from_head.read
        keys = RefreshingVerifier(policy.tokens or TokenRules(), read)
        self._resources.callback(keys.close)
        sessions = self._sessions = Sessions(world.settings, os.urandom, policy, keys)
        self._export(lambda: keys.stats, KEY_SERIES, gateway=str(number))
        self._export(lambda: sessions.stats, GATEWAY_SERIES, gateway=str(number))
        self._serving = False
        self._drive_member(sessions, lambda: Report(self._serving, numeric_fields(sessions.stats)))
        keys.on_read, self._membership.on_key_file = self._driver.wake, from_head.take
        host, port = world.file.gateway.host, world.file.gateway.port + number
        options, self._web_folder = gateway_options(world), WebFolder(world)
        if world.file.gateway.pages is not None:
            options = replace(options, game_file=self._web_folder.file)
        for tries_left in reversed(range(_BIND_TRIES)):
            try:
                self._server = await serve(
                    sessions,
                    host,
                    port,
                    clock=self._clock,
                    wake=self._driver.wake,
                    healthy=lambda: self._membership.world_started,
                    options=options,
                )
                break
            except OSError as error:
                if not tries_left:
                    raise port_error(world, "gateway", host, port, error) from None
                await asyncio.sleep(0.1)
        self._resources.push_async_callback(self._server.close)
        self._serving = True

    def announce_development(self, mistake: str | None) -> None:
        self._web_folder.follows_edits = True
        self._sessions.announce_development(mistake)

    async def close(self) -> None:
        """The driver keeps running, so that the regions still learn that the clients left."""
        self._serving = False
        await self._server.close()
