"""Serves the HTTP API in the running event loop."""

import asyncio
import logging
import socket
import ssl
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from cluster.api.access import AccessControl, ApiStats, log
from cluster.api.operations import Operations
from cluster.api.routes import make_app
from cluster.config import WorldConfig
from cluster.config.gateway_options import load_certificate
from cluster.config.ports import port_error
from cluster.config.schema import ApiTable
from gateway.server import Certificate
from gateway.server.refreshing_verifier import RefreshingVerifier
from gateway.sessions.tokens import MachineClients, TokenRules
from gateway.transport.addresses import is_loopback

MAX_CONNECTIONS = 500
"""Any more are answered with 503, so that callers cannot keep the coordinator from its work."""

MAX_REFUSALS = 100
"""Connections over that limit that may wait for their 503. Any more are closed at once."""

REQUEST_SECONDS = 15.0
"""The time for a whole request to arrive, from the connection's start or its last answer."""


class _Connection(H11Protocol):
    """uvicorn accepts any number of connections, and waits for a request for ever."""

    _deadline_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_request()
        if len(self.connections) > MAX_CONNECTIONS + MAX_REFUSALS:
            transport.abort()

    def on_response_complete(self) -> None:
        self._expect_request()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def _expect_request(self) -> None:
        self._stop_timer()
        self._deadline_timer = self.loop.call_later(REQUEST_SECONDS, self._close_unless_answering)

    def _stop_timer(self) -> None:
        if self._deadline_timer is not None:
            self._deadline_timer.cancel()

    def _close_unless_answering(self) -> None:
        if self.cycle is None or self.cycle.more_body or self.cycle.response_complete:
            self.transport.abort()


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Generator[None, None, None]:
        """On the main thread, uvicorn would take Ctrl-C for itself."""
        yield


class ApiServer:
    def __init__(self, world: WorldConfig, tokens: TokenRules, operations: Operations) -> None:
        table, self.stats = world.file.api, ApiStats()
        assert table.port is not None
        try:
            family = socket.AF_INET6 if ":" in table.host else socket.AF_INET
            listener = socket.create_server((table.host, table.port), family=family)
        except OSError as error:
            raise port_error(world, "api", table.host, table.port, error) from None
        is_local = is_loopback(table.host) and world.file.gateway.local
        self._keys = RefreshingVerifier(_with_machine_clients(tokens, table))
        app = AccessControl(make_app(operations), self._keys, is_local, self.stats)
        certificate = load_certificate(world) if table.tls else None
        config = uvicorn.Config(
            app,
            http=_Connection,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level=logging.ERROR,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=1,
            limit_concurrency=MAX_CONNECTIONS,
            ssl_context_factory=(lambda *_: _renewing(certificate)) if certificate else None,
        )
        log.setLevel(logging.INFO)  # who did what is logged at any `log.level`
        self._server = _Server(config)
        self._serving = asyncio.create_task(self._server.serve([listener]))

    async def close(self) -> None:
        """Take no more requests, and give those under way a moment to end."""
        self._server.should_exit = True
        await self._serving
        self._keys.close()


def _with_machine_clients(tokens: TokenRules, table: ApiTable) -> TokenRules:
    clients = MachineClients(
        table.audiences,
        table.audience_claim or tokens.audience_claim,
        table.admin_claim or tokens.admin_claim,
        table.admin_scope or tokens.admin_scope,
    )
    return replace(tokens, machine_clients=clients) if table.audiences else tokens


def _renewing(certificate: Certificate) -> ssl.SSLContext:
    def use_newest(connection: Any, *_: object) -> None:
        certificate.refresh()
        connection.context = certificate.context

    certificate.context.sni_callback = use_newest
    return certificate.context
