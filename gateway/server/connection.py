"""One accepted socket, from before its first byte until it is closed and no longer counted."""

import asyncio
import contextlib
import socket
from collections.abc import Callable
from ssl import SSLContext

import aiofastnet

from gateway.addresses import Address
from gateway.protocol import Code
from gateway.protocol.limits import MAX_WAITING_MESSAGES, MESSAGE_WEIGHT_BYTES
from gateway.server.edge import Edge
from gateway.server.quotas import Bucket, QuotaSlot

HANDSHAKE_SECONDS = 5.0
"""From the accept to the end of the HTTP request, or to TCP's first byte. TLS is within it."""

REFUSED_HANDSHAKE_SECONDS = 2.0

CLOSE_SECONDS = 2.0
"""How long a client has to take its goodbye. Closing at once could lose it to a reset."""

KERNEL_BUFFER_BYTES = 64 * 1024
"""Left to itself, the kernel would queue megabytes of old frames for a client that has stalled."""

KERNEL_UNSENT_BYTES = 16 * 1024
"""Of that buffer. The rest is for bytes on their way, so a stall soon shows in our own buffer."""

STALL_SECONDS = 1.5
"""A write buffer that has neither emptied nor shrunk for this long counts as full."""

PAUSE_AT_BYTES = 256 * 1024
DRAINED_AT_BYTES = 16 * 1024

READ_COST = 2
"""Reading is metered in messages, so that bytes which never complete one are not free."""

ALLOWANCE_FACTOR = 4
"""Times the sessions' rate of messages, which a client therefore meets first."""

CLOSING_ALLOWANCE = 100
"""Enough to read a decent client to its end, and a flood for only a moment."""

SHORTEST_REST_SECONDS = 0.05

TLS_FIRST_BYTE = 0x16
TLS_BUFFER_BYTES = 16 * 1024 + 512


class ByteReceiver:
    """What a connection's bytes go to: first a handshake, and then perhaps a link."""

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

    def hung_up(self) -> None:
        pass

    def lost(self) -> None:
        pass


_NO_RECEIVER = ByteReceiver()


class ServerConnection(asyncio.BufferedProtocol):
    transport: asyncio.Transport
    """It is set when the connection gets its first receiver."""

    def __init__(self, edge: Edge, accepted: socket.socket, peer: Address, seat: QuotaSlot) -> None:
        self.edge, self.peer, self.seat = edge, peer, seat
        self.client = peer
        """The peer, or whom a trusted proxy speaks for."""
        self.receiver = _NO_RECEIVER
        self.secure = self.linked = self.closing = self.pinged = False
        self.heard_at = edge.clock()
        self._backlog, self._flowed_at = 0, self.heard_at
        rate = ALLOWANCE_FACTOR * edge.options.messages_per_second
        self._allowance = Bucket(rate, rate + 2 * MAX_WAITING_MESSAGES, self.heard_at)
        self._socket = accepted
        self._loop = asyncio.get_running_loop()
        self._deadline: asyncio.TimerHandle | None = None
        self._attaching: asyncio.Task[None] | None = None

    def start(self, first_receiver: Callable[["ServerConnection"], ByteReceiver]) -> None:
        self._first_receiver = first_receiver
        self.edge.connections.add(self)
        self.edge.emptied.clear()
        seconds = REFUSED_HANDSHAKE_SECONDS if self.seat.excess else HANDSHAKE_SECONDS
        self._set_deadline(seconds, self._time_out)
        if self.edge.options.certificate is None:
            self._attaching = self._loop.create_task(self._attach(None))
        else:
            self._loop.add_reader(self._socket.fileno(), self._look_for_tls)

    def become_link(self, link: ByteReceiver) -> None:
        self.receiver, self.linked = link, True
        self._clear_deadline()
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
            self._flowed_at = now
        elif now - self._flowed_at >= STALL_SECONDS:
            self.transport.set_write_buffer_limits(1, 0)

    def linger(self, seconds: float | None = None) -> None:
        """Give the client a while to read what was sent and to hang up."""
        if not self.closing:
            self.closing = True
            self._allowance.size = CLOSING_ALLOWANCE
            self._set_deadline(seconds or CLOSE_SECONDS, self.abort)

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
            # Whatever holds the socket at this moment sees its end, and lets go by its usual path.
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport  # type: ignore[assignment]
        self.receiver = self._first_receiver(self)
        if self.closing:
            self.abort()

    def get_buffer(self, sizehint: int) -> memoryview:
        return self.edge.read_buffer

    def buffer_updated(self, nbytes: int) -> None:
        edge, allowance = self.edge, self._allowance
        self.heard_at, self.pinged = edge.clock(), False
        work = self.receiver.feed(bytes(edge.read_buffer[:nbytes]))
        allowance.fill(self.heard_at)
        allowance.tokens -= work + READ_COST + nbytes / MESSAGE_WEIGHT_BYTES
        if allowance.tokens < 0:
            self._rest()

    def eof_received(self) -> bool:
        self.linger()
        self.receiver.hung_up()
        return False

    def pause_writing(self) -> None:
        self.receiver.pause_writing()

    def resume_writing(self) -> None:
        self._backlog, self._flowed_at = 0, self.edge.clock()
        self.transport.set_write_buffer_limits(PAUSE_AT_BYTES, DRAINED_AT_BYTES)
        self.receiver.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        edge = self.edge
        self.closing = True
        self._clear_deadline()
        edge.quotas.release(self.seat)
        edge.connections.discard(self)
        if not edge.connections:
            edge.emptied.set()
        receiver, self.receiver = self.receiver, _NO_RECEIVER
        receiver.lost()

    def _look_for_tls(self) -> None:
        try:
            first = self._socket.recv(1, socket.MSG_PEEK)
        except BlockingIOError:
            return
        except OSError:
            first = b""
        self._loop.remove_reader(self._socket.fileno())
        certificate = self.edge.options.certificate
        assert certificate is not None
        self.secure = first == bytes([TLS_FIRST_BYTE])
        context = certificate.context if self.secure else None
        self._attaching = self._loop.create_task(self._attach(context))

    async def _attach(self, context: SSLContext | None) -> None:
        size = None if context is None else TLS_BUFFER_BYTES
        try:
            await aiofastnet.connect_accepted_socket(
                self._loop,
                lambda: self,
                self._socket,
                ssl=context,
                ssl_incoming_bio_size=size,
                ssl_outgoing_bio_size=size,
            )
        except Exception as error:
            if context is not None and not self.closing:
                self.edge.refusals.at_door(self.client, "bad_tls")
            self._socket.close()
            self.connection_lost(None)
            if not isinstance(error, OSError):
                raise
        finally:
            self._attaching = None

    def _rest(self) -> None:
        """Stop reading until the allowance is back, which holds the client up and nobody else."""
        debt = -self._allowance.tokens
        self.transport.pause_reading()
        if debt > self._allowance.size:
            self.receiver.refuse(Code.TOO_FAST, "too many pings or fragments")
        if not self.closing:
            seconds = max(SHORTEST_REST_SECONDS, debt / self._allowance.rate)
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
            code = Code.TOO_MANY if self.seat.excess else Code.TIMEOUT
            self.edge.refusals.at_door(self.client, code.value)
        self.abort()

    def _set_deadline(self, seconds: float, action: Callable[[], None]) -> None:
        self._clear_deadline()
        self._deadline = self._loop.call_later(seconds, action)

    def _clear_deadline(self) -> None:
        if self._deadline is not None:
            self._deadline.cancel()
            self._deadline = None
