"""A gateway's listening port."""

import asyncio
import contextlib
import errno
import logging
import socket
from collections.abc import Callable

from gateway.protocol import Code
from gateway.server.connection import ServerConnection, ServerContext
from gateway.server.handshake import Handshake
from gateway.server.options import Options
from gateway.server.origins import Origins
from gateway.server.pages import Pages
from gateway.server.quotas import Quotas, raise_file_limit
from gateway.server.refusals import Refusals
from gateway.server.socket_link import SocketLink
from gateway.sessions import ClientLink, Sessions
from gateway.transport.addresses import is_within, parse_address
from gateway.transport.socket_log import silence_peer_errors

_LOG = logging.getLogger("worldshard.gateway")

PING_SECONDS = 15.0
"""A client that is silent this long is pinged, and has as long again to answer."""

SWEEP_SECONDS = 1.0
SHUTDOWN_SECONDS = 1.0
BACKLOG = 4096

ACCEPTS_PER_TURN = 32
"""Frames go out between turns of the loop, however many clients are connecting."""

TLS_COST = 8
"""A TLS handshake costs as much as this many plain ones."""

_EXHAUSTED = frozenset({errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM})


class Server:
    def __init__(self, listeners: list[socket.socket], context: ServerContext) -> None:
        self._listeners = listeners
        self._context = context
        self._loop = asyncio.get_running_loop()
        self._cost = 1 if context.options.certificate is None else TLS_COST
        self.port: int = listeners[0].getsockname()[1]
        context.sessions.on_refusal = self._log_refusal
        silence_peer_errors(self._loop)
        self._sweep()

    async def close(self) -> None:
        """Stop listening, say goodbye to every client and close its socket."""
        context = self._context
        self._sweeper.cancel()
        while self._listeners:
            with self._listeners.pop() as listener:
                self._loop.remove_reader(listener.fileno())
        context.sessions.shut_down(context.clock())
        context.wake()
        for connection in context.connections:
            if not connection.closing:
                connection.abort()
        if context.connections:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(context.emptied.wait(), SHUTDOWN_SECONDS)
        if context.connections:
            for connection in context.connections:
                connection.abort()
            await context.emptied.wait()

    def _accept(self, listener: socket.socket) -> None:
        for _ in range(ACCEPTS_PER_TURN // self._cost):
            try:
                accepted, address = listener.accept()
            except BlockingIOError:
                return
            except OSError as error:
                if error.errno in _EXHAUSTED:
                    _LOG.warning("taking no connections for a moment: %s", error.strerror)
                    self._loop.remove_reader(listener.fileno())  # until the next sweep
                    return
            else:
                self._admit(accepted, address[0])

    def _admit(self, accepted: socket.socket, host: str) -> None:
        context, now, peer = self._context, self._context.clock(), parse_address(host)
        assert peer is not None
        proxied = is_within(peer, context.options.trusted_proxies)
        slot = context.quotas.admit(None if proxied else peer, now)
        if slot.over_limit is None or context.quotas.explanations.take(now, self._cost):
            accepted.setblocking(False)
            ServerConnection(context, accepted, peer, slot).start(Handshake)
        else:
            accepted.close()
            context.refusals.unanswered(peer, Code.TOO_MANY.value)

    def _log_refusal(self, link: ClientLink, code: Code) -> None:
        if isinstance(link, SocketLink):
            self._context.refusals.log(link.client, code.value)

    def _sweep(self) -> None:
        """Do the periodic checks of all connections, on one timer."""
        self._sweeper = self._loop.call_later(SWEEP_SECONDS, self._sweep)
        context, now = self._context, self._context.clock()
        for listener in self._listeners:
            self._loop.add_reader(listener.fileno(), self._accept, listener)
        context.quotas.forget_idle(now)
        if context.options.certificate is not None:
            context.options.certificate.refresh()
        long_ago = now - PING_SECONDS
        for connection in list(context.connections):
            connection.check_backlog(now)
            if connection.heard_at > long_ago or connection.closing or not connection.linked:
                continue
            if connection.pinged:
                connection.receiver.refuse(
                    Code.TIMEOUT, f"no answer to a ping in {PING_SECONDS:g} s"
                )
                connection.linger()
            else:
                connection.heard_at, connection.pinged = now, True
                connection.receiver.ping()


async def serve(
    sessions: Sessions,
    host: str,
    port: int,
    *,
    clock: Callable[[], float],
    wake: Callable[[], None],
    healthy: Callable[[], bool],
    options: Options | None = None,
) -> Server:
    """Take clients for `sessions`. Port 0 picks a free one, and a taken one raises `OSError`.

    `wake` is called after each event passed to `sessions`, so it should be cheap. It must make the
    driver call `advance` and send the outbox.
    """
    options = options or Options()
    quotas = Quotas(
        raise_file_limit(options.max_connections),
        options.max_connections_per_address,
        options.max_connects_per_second_per_address,
        clock(),
    )
    pages = Pages(options)
    refusals = Refusals(sessions.stats, clock)
    context = ServerContext(
        sessions, clock, wake, healthy, options, quotas, Origins(options), pages, refusals
    )
    return Server(await _listen(host, port), context)


async def _listen(host: str, port: int) -> list[socket.socket]:
    """Listen on each address of `host` that this machine has."""
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    listeners: list[socket.socket] = []
    missing = OSError(f"{host} has no address")
    with contextlib.ExitStack() as undo:
        for family, _, _, _, address in dict.fromkeys(found):
            try:
                listener = socket.create_server(
                    (address[0], port, *address[2:]), family=family, backlog=BACKLOG
                )
            except OSError as error:
                if error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                    raise
                missing = error
            else:
                listeners.append(undo.enter_context(listener))
                listener.setblocking(False)
                port = listener.getsockname()[1]
        if not listeners:
            raise missing
        undo.pop_all()
    return listeners
