"""One connection to a gateway, by WebSocket or TCP, with or without TLS."""

import asyncio
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from ssl import SSLCertVerificationError, SSLError

from picows import WSCloseCode, WSError, WSFrame, WSListener, WSMsgType, WSTransport, ws_connect

from gateway.client.endpoints import Endpoint
from gateway.protocol import encode, printable
from gateway.protocol.messages import Ping
from gateway.transport.framing import FragmentJoiner, LengthPrefixReader, length_prefixed
from gateway.transport.socket_log import SOCKET_LOG

MAX_SERVER_MESSAGE_BYTES = 64 * 1024 * 1024
OPEN_SECONDS = 5.0
PING_SECONDS = 3.0
"""A gateway that is silent this long is pinged, and has as long again to answer."""

_BINARY, _CLOSE = WSMsgType.BINARY, WSMsgType.CLOSE
_CONTROL = frozenset({WSMsgType.PING, WSMsgType.PONG})


class ClientSocket(ABC):
    """Connects, sends `hello` and passes each message to `on_message`.

    Whatever `on_message` raises closes the socket and is kept as `fault`.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        hello: bytes,
        on_message: Callable[[bytes], None],
        ping_interval: float | None = None,
    ) -> None:
        self._ping_interval = PING_SECONDS if ping_interval is None else ping_interval
        self.endpoint, self.on_message = endpoint, on_message
        self.fault: Exception | None = None
        self.is_open = self.timed_out = False
        self.minds_silence = self._ping_interval > 0
        self.problem = "no answer"
        """Why the socket has closed, or why it has brought nothing so far."""
        self._close_reason = "the connection was closed"
        self.closed = asyncio.Event()
        self.task = asyncio.create_task(self._run(hello))

    @abstractmethod
    async def _connect(self) -> None: ...

    @abstractmethod
    def send(self, message: bytes) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def cancel(self) -> None:
        """Close, even while it is still connecting."""
        self.is_open = False
        self.close()
        self.task.cancel()

    async def _run(self, hello: bytes) -> None:
        try:
            await self._connect()
            self.problem = "the world did not answer"
            if not self.closed.is_set():
                self.is_open = True
                self.send(hello)
                await self.closed.wait()
            self.problem = self._close_reason
        except TimeoutError:
            self.problem, self.timed_out = "no answer", True
        except OSError as error:
            self.problem = _describe(error)
        except WSError as error:
            self.problem = _describe_answer(error)
        finally:
            self.is_open = False
            self.close()


class WebSocket(ClientSocket, WSListener):
    _fragments: FragmentJoiner | None = None
    """Made on demand, because only a proxy would split a message."""
    _transport: WSTransport | None = None

    async def _connect(self) -> None:
        async with asyncio.timeout(2 * OPEN_SECONDS):
            await ws_connect(
                lambda: self,
                self.endpoint.url,
                ssl_context=self.endpoint.ssl,
                websocket_handshake_timeout=OPEN_SECONDS,
                logger_name=SOCKET_LOG,
                enable_auto_ping=self._ping_interval > 0,
                auto_ping_idle_timeout=self._ping_interval or PING_SECONDS,
                auto_ping_reply_timeout=self._ping_interval or PING_SECONDS,
                max_frame_size=MAX_SERVER_MESSAGE_BYTES,
                max_redirects=0,
                read_buffer_init_size=4096,
            )
        if self._transport is None:
            self.close()

    def send(self, message: bytes) -> None:
        if self._transport is not None:
            self._transport.send(_BINARY, message)

    def close(self) -> None:
        self.closed.set()
        if self._transport is not None and not self._transport.is_disconnected:
            self._transport.send_close(WSCloseCode.OK)
            self._transport.disconnect(graceful=False)

    def send_user_specific_ping(self, transport: WSTransport) -> None:
        if self.minds_silence:
            transport.send_ping()
        else:  # picows cannot turn its pings off, so each counts as answered
            asyncio.get_running_loop().call_soon(transport.notify_user_specific_pong_received)

    def on_ws_connected(self, transport: WSTransport) -> None:
        self._transport = transport
        if self.closed.is_set():
            self.close()

    def on_ws_frame(self, transport: WSTransport, frame: WSFrame) -> None:
        kind = frame.msg_type
        try:
            if transport.is_close_frame_sent or kind is _CLOSE:
                self.close()
            elif kind is _BINARY and frame.fin and self._fragments is None:
                self.on_message(frame.get_payload_as_bytes())
            elif kind not in _CONTROL:
                self._fragments = self._fragments or FragmentJoiner(MAX_SERVER_MESSAGE_BYTES)
                if (message := self._fragments.add(frame)) is not None:
                    self.on_message(message)
        except Exception as fault:
            self.fault = fault
            self.close()

    def on_ws_disconnected(self, transport: WSTransport) -> None:
        self.closed.set()


class TcpSocket(ClientSocket, asyncio.Protocol):
    _transport: asyncio.Transport | None = None
    _fresh = True
    _pinged = False

    async def _connect(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._messages = LengthPrefixReader(MAX_SERVER_MESSAGE_BYTES)
        async with asyncio.timeout(OPEN_SECONDS):
            await self._loop.create_connection(
                lambda: self, self.endpoint.host, self.endpoint.port, ssl=self.endpoint.ssl
            )

    def send(self, message: bytes) -> None:
        if self._transport is not None and not self._transport.is_closing():
            self._transport.write(length_prefixed(message))

    def close(self) -> None:
        self.closed.set()
        transport, self._transport = self._transport, None
        if transport is not None:
            transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport  # type: ignore[assignment]
        self._heard_at = self._loop.time()
        self._silence_timer = self._loop.call_later(self._ping_interval, self._check_silence)
        if self.closed.is_set():
            self.close()

    def data_received(self, data: bytes) -> None:
        self._heard_at, self._pinged = self._loop.time(), False
        fresh, self._fresh = self._fresh, False
        if fresh and data[:1].isalpha():
            self._close_reason = "not a gateway (it answered in text)"
            self.close()
            return
        try:
            for message in self._messages.add(data):
                if self._transport is None:
                    return
                self.on_message(message)
        except Exception as fault:
            self.fault = fault
            self.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self._silence_timer.cancel()
        self._transport = None
        self.closed.set()

    def _check_silence(self) -> None:
        if not self.minds_silence:
            return
        wait = self._heard_at + self._ping_interval - self._loop.time()
        if self._pinged:
            self._close_reason = "no answer to a ping"
            self.close()
            return
        if wait <= 0:
            self._pinged, wait = True, self._ping_interval
            self.send(encode(Ping(0)))
        self._silence_timer = self._loop.call_later(wait, self._check_silence)


def open_socket(
    endpoint: Endpoint,
    hello: bytes,
    receive: Callable[[bytes], None],
    ping_interval: float | None = None,
) -> ClientSocket:
    return (WebSocket if endpoint.websocket else TcpSocket)(endpoint, hello, receive, ping_interval)


def _describe(error: OSError) -> str:
    if isinstance(error, SSLCertVerificationError):
        return f"its certificate is not trusted ({getattr(error, 'verify_message', error)})"
    if isinstance(error, SSLError):
        return f"no TLS handshake ({getattr(error, 'reason', error)})"
    if isinstance(error, ConnectionRefusedError):
        return "Connection refused"
    # On Windows, `strerror` does not know the numbers of a socket's errors.
    if type(error).__module__ == "builtins" and error.errno and sys.platform != "win32":
        return os.strerror(error.errno)
    return str(error) or "the connection was closed"


def _describe_answer(error: WSError) -> str:
    """A gateway explains a refusal in one line of plain text."""
    head, body = (bytes(getattr(error, part, b"") or b"") for part in ("raw_header", "raw_body"))
    if b"content-type: text/plain" not in head.lower() or not body.strip():
        return f"not a gateway ({error})"
    status = b" ".join(head.split(maxsplit=2)[1:2])
    return printable((b"%b (HTTP %b)" % (body.strip()[:200], status)).decode(errors="replace"))
