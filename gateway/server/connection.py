"""One accepted socket, from before its first byte until it is closed and no longer counted."""

import asyncio
import contextlib
import socket
from collections.abc import Callable
from dataclasses import dataclass, field
from ssl import SSLContext

import aiofastnet

from gateway.protocol import Code
from gateway.protocol.limits import MAX_WAITING_MESSAGES, MESSAGE_WEIGHT_BYTES
from gateway.server.certificate import Certificate
from gateway.server.options import Options
from gateway.server.origins import Origins
from gateway.server.pages import Pages
from gateway.server.quotas import Quotas, QuotaSlot
from gateway.server.refusals import Refusals
from gateway.sessions import Sessions
from gateway.sessions.throttle import TokenBucket
from gateway.transport.addresses import IpAddress

HANDSHAKE_SECONDS = 5.0
"""The time from the accept to the end of the HTTP request or TCP's first byte, including TLS."""

REFUSED_HANDSHAKE_SECONDS = 2.0

CLOSE_SECONDS = 2.0
"""How long a client has to read its goodbye, which closing at once could lose to a reset."""

KERNEL_BUFFER_BYTES = 64 * 1024
"""Left to itself, the kernel would queue megabytes of old frames for a client that has stalled."""

KERNEL_UNSENT_BYTES = 16 * 1024
"""How much of that buffer may be unsent. It is small, so a stall soon shows in our own buffer."""

STALL_SECONDS = 1.5
"""A write buffer that has neither emptied nor shrunk for this long counts as full."""

PAUSE_AT_BYTES = 256 * 1024
DRAINED_AT_BYTES = 16 * 1024

READ_BYTES = 4096
"""The size of one read. A client's allowance is checked after each."""

READ_COST = 2
"""What a read costs, in messages, so that bytes which never complete a message are not free."""

ALLOWANCE_FACTOR = 4
"""The read allowance is this many times the limit on messages, so a client meets that one first."""

CLOSING_ALLOWANCE = 100
"""Enough to read a well-behaved client to its end, and a flood for only a moment."""

MIN_READ_PAUSE_SECONDS = 0.05

TLS_FIRST_BYTE = 0x16
TLS_BUFFER_BYTES = 16 * 1024 + 512


@dataclass(slots=True)
class ServerContext:
    """What the connections of one server share."""

    sessions: Sessions
    clock: Callable[[], float]
    wake: Callable[[], None]
    healthy: Callable[[], bool]
    options: Options
    quotas: Quotas
    origins: Origins
    pages: Pages
    refusals: Refusals
    connections: set["ServerConnection"] = field(default_factory=set)
    emptied: asyncio.Event = field(default_factory=asyncio.Event)
    read_buffer: memoryview = field(default_factory=lambda: memoryview(bytearray(READ_BYTES)))
    """Each read is copied out before the next, so one buffer serves all."""


class ByteReceiver:
    """Receives a connection's bytes and events: first a `Handshake`, then a `SocketLink`."""

    def feed(self, data: bytes) -> int:
        """Return the work done, in messages."""
        return 0

    def refuse(self, code: Code, reason: str) -> None:
        """Tell the client why, and close."""

    def ping(self) -> None:
        pass

    def pause_writing(self) -> None:
        pass

    def resume_writing(self) -> None:
        pass

    def peer_closed(self) -> None:
        pass

    def lost(self) -> None:
        pass


_NO_RECEIVER = ByteReceiver()


class ServerConnection(asyncio.BufferedProtocol):
    transport: asyncio.Transport
    """It is set when the connection gets its first receiver."""

    def __init__(
        self, context: ServerContext, accepted: socket.socket, peer: IpAddress, slot: QuotaSlot
    ) -> None:
        self.context, self.peer, self.slot = context, peer, slot
        self.client = peer
        """The peer's address, or the one that a trusted proxy forwarded."""
        self.receiver = _NO_RECEIVER
        self.secure = self.linked = self.closing = self.pinged = False
        self.heard_at = context.clock()
        self._backlog, self._progress_at = 0, self.heard_at
        rate = ALLOWANCE_FACTOR * context.sessions.policy.messages_per_second
        self._allowance = TokenBucket(rate, rate + 2 * MAX_WAITING_MESSAGES, self.heard_at)
        self._socket = accepted
        self._loop = asyncio.get_running_loop()
        self._attaching: asyncio.Task[None] | None = None

    def start(self, first_receiver: Callable[["ServerConnection"], ByteReceiver]) -> None:
        self._first_receiver = first_receiver
        self.context.connections.add(self)
        self.context.emptied.clear()
        seconds = REFUSED_HANDSHAKE_SECONDS if self.slot.over_limit else HANDSHAKE_SECONDS
        self._deadline = self._loop.call_later(seconds, self._time_out)
        if (certificate := self.context.options.certificate) is None:
            self._attaching = self._loop.create_task(self._attach(None))
        else:
            self._loop.add_reader(self._socket.fileno(), self._detect_tls, certificate)

    def become_link(self, link: ByteReceiver) -> None:
        self.receiver, self.linked = link, True
        self._deadline.cancel()
        self.transport.set_write_buffer_limits(PAUSE_AT_BYTES, DRAINED_AT_BYTES)
        with contextlib.suppress(OSError):
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, KERNEL_BUFFER_BYTES)
            if option := getattr(socket, "TCP_NOTSENT_LOWAT", None):
                self._socket.setsockopt(socket.IPPROTO_TCP, option, KERNEL_UNSENT_BYTES)

    def check_backlog(self, now: float) -> None:
        """Pause a link that is falling behind, long before small frames would fill its buffer."""
        linked = self.linked and not self.closing
        before, self._backlog = self._backlog, linked and self.transport.get_write_buffer_size()
        if not self._backlog or self._backlog < before:
            self._progress_at = now
        elif now - self._progress_at >= STALL_SECONDS:
            self.transport.set_write_buffer_limits(1, 0)

    def linger(self, seconds: float | None = None) -> None:
        """Give the client a while to read what was sent and to hang up."""
        if not self.closing:
            self.closing = True
            self._allowance.size = CLOSING_ALLOWANCE
            self._deadline.cancel()
            self._deadline = self._loop.call_later(seconds or CLOSE_SECONDS, self.abort)

    def finish(self, seconds: float | None = None) -> None:
        """Linger, and tell the client that nothing more will come."""
        if not self.closing:
            self.linger(seconds)
            if self.secure:
                self.transport.close()
            else:
                with contextlib.suppress(OSError):
                    self.transport.write_eof()

    def abort(self) -> None:
        self.closing = True
        if self.receiver is not _NO_RECEIVER:
            self.transport.abort()
        else:
            # `_detect_tls` or `_attach` has the socket. It will see the end of it, and clean up.
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport  # type: ignore[assignment]
        self.receiver = self._first_receiver(self)
        if self.closing:
            self.abort()

    def get_buffer(self, sizehint: int) -> memoryview:
        return self.context.read_buffer

    def buffer_updated(self, nbytes: int) -> None:
        context, allowance = self.context, self._allowance
        self.heard_at, self.pinged = context.clock(), False
        work = self.receiver.feed(bytes(context.read_buffer[:nbytes]))
        allowance.fill(self.heard_at)
        allowance.tokens -= work + READ_COST + nbytes / MESSAGE_WEIGHT_BYTES
        if allowance.tokens < 0:
            self._throttle_reading()

    def eof_received(self) -> bool:
        self.linger()
        self.receiver.peer_closed()
        return False

    def pause_writing(self) -> None:
        self.receiver.pause_writing()

    def resume_writing(self) -> None:
        self._backlog, self._progress_at = 0, self.context.clock()
        self.transport.set_write_buffer_limits(PAUSE_AT_BYTES, DRAINED_AT_BYTES)
        self.receiver.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        context = self.context
        self.closing = True
        self._deadline.cancel()
        context.quotas.release(self.slot)
        context.connections.discard(self)
        if not context.connections:
            context.emptied.set()
        receiver, self.receiver = self.receiver, _NO_RECEIVER
        receiver.lost()
        receiver.peer_closed()

    def _detect_tls(self, certificate: Certificate) -> None:
        try:
            first = self._socket.recv(1, socket.MSG_PEEK)
        except BlockingIOError:
            return
        except OSError:
            first = b""
        self._loop.remove_reader(self._socket.fileno())
        self.secure = first == bytes([TLS_FIRST_BYTE])
        tls = certificate.context if self.secure else None
        self._attaching = self._loop.create_task(self._attach(tls))

    async def _attach(self, tls: SSLContext | None) -> None:
        size = None if tls is None else TLS_BUFFER_BYTES
        try:
            await aiofastnet.connect_accepted_socket(
                self._loop,
                lambda: self,
                self._socket,
                ssl=tls,
                ssl_incoming_bio_size=size,
                ssl_outgoing_bio_size=size,
            )
        except Exception as error:
            if tls is not None and not self.closing:
                self.context.refusals.unanswered(self.client, "bad_tls")
            self._socket.close()
            self.connection_lost(None)
            if not isinstance(error, OSError):
                raise
        finally:
            self._attaching = None

    def _throttle_reading(self) -> None:
        """Stop reading until the allowance has refilled, which delays only this client."""
        debt = -self._allowance.tokens
        self.transport.pause_reading()
        if debt > self._allowance.size:
            self.receiver.refuse(Code.TOO_FAST, "too many pings or fragments")
        if not self.closing:
            seconds = max(MIN_READ_PAUSE_SECONDS, debt / self._allowance.rate)
            self._loop.call_later(seconds, self._read_again)

    def _read_again(self) -> None:
        if self.receiver is not _NO_RECEIVER:
            self.transport.resume_reading()
            if self.secure:
                # aiofastnet would leave what it has read already until more bytes arrive.
                self.transport._retry_ssl_read()  # type: ignore[attr-defined]

    def _time_out(self) -> None:
        self.receiver.refuse(Code.TIMEOUT, f"no whole request within {HANDSHAKE_SECONDS:g} s")
        if not self.closing:
            code = Code.TOO_MANY if self.slot.over_limit else Code.TIMEOUT
            self.context.refusals.unanswered(self.client, code.value)
        self.abort()
