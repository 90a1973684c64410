"""Keeps a `ClientCore` connected: it reconnects at any gateway, and follows redirects."""

import asyncio
import contextlib
import random
from collections import deque
from collections.abc import Callable, Sequence
from ssl import SSLContext
from typing import Literal

from gateway.client.core import ClientCore, Frame
from gateway.client.endpoints import Endpoint, parse_endpoints, redirected
from gateway.client.errors import Disconnected, Unreachable, error_for
from gateway.client.redirect import SWITCH_SECONDS, RedirectBuffer
from gateway.client.sockets import ClientSocket, open_socket
from gateway.protocol import Code, ProtocolError, encode
from gateway.protocol.errors import RESUMABLE
from gateway.protocol.limits import QUEUE_NOTICE_SECONDS
from gateway.protocol.messages import Bye

LOGOUT_SECONDS = 2.0
FIRST_BACKOFF_SECONDS = 0.05
MAX_BACKOFF_SECONDS = 2.0

NOTICE_SECONDS = 30.0
"""A gateway may take this long to notice a lost connection, and start the grace period."""

State = Literal["connected", "resuming", "closed"]


class ClientConnection:
    """Set `on_frame` and `on_end` before `open`."""

    on_frame: Callable[[Frame], None]
    """Runs after each frame has been applied."""
    on_end: Callable[[Disconnected], None]

    def __init__(
        self,
        url: str | Sequence[str],
        core: ClientCore,
        timeout: float = 30.0,
        resume_timeout: float | None = None,
        ssl: SSLContext | None = None,
        ping_interval: float | None = None,
    ) -> None:
        self._ping_interval = ping_interval
        self._given = parse_endpoints(url, ssl)
        self._endpoints = deque(self._given)
        """The gateways in the order in which they will be tried."""
        self.core = core
        core.on_queued, core.on_development = self._wait_for_turn, self._wait_without_limit
        self.on_queued: Callable[[int], object] | None = None
        self.on_state: Callable[[State], object] | None = None
        """Told of each change after the login. A redirect is none."""
        self.ending: Disconnected | None = None
        self.resumes = 0
        self.url = self._endpoints[0].url
        """The URL of the gateway in use, or last tried."""
        self.on_message: Callable[[bytes], None] = self.receive
        """A bot replaces this with a filter, which calls `receive` for what it cannot handle."""
        self._timeout, self._resume_timeout = timeout, resume_timeout
        self._socket: ClientSocket | None = None
        self._second: ClientSocket | None = None
        """Opened after a redirect, to take over when `_socket` closes."""
        self._buffer = RedirectBuffer()
        self._deadline: asyncio.Timeout | None = None
        """Running whenever the client is waiting for a connection's first frame."""
        self._time_left = timeout
        """Of that deadline, while a world in development has lifted it."""
        self._opened_or_ended = asyncio.Event()
        self._leaving = self._timed_out = False
        self._last_fault = "no answer"
        self._task: asyncio.Task[None] | None = None

    @property
    def is_up(self) -> bool:
        """False while it is connecting or resuming, and after the end."""
        return self._socket is not None and self._deadline is None

    async def open(self) -> None:
        """Return after the first frame, or raise `Disconnected`."""
        self._task = asyncio.create_task(self._run(), name=f"worldshard client of {self.url}")
        try:
            await self._opened_or_ended.wait()
        except asyncio.CancelledError:
            await self.close()
            raise
        if self.ending is not None and self.core.me is None:
            raise self.ending

    async def close(self) -> None:
        """Log out, and wait a moment for the gateway to confirm it."""
        task = self._task
        if task is None or task.done():
            return
        try:
            if not self._leaving:
                self._leaving = True
                self.core.bye()
                self.flush()
                if self._second is not None and self._second.is_open:
                    self._second.send(encode(Bye()))  # it may have the session already
            if self._socket is not None and self._socket.is_open:
                await asyncio.wait([task], timeout=LOGOUT_SECONDS)
        finally:
            task.cancel()
            self._end(Disconnected(Code.LOGGED_OUT, "the client has logged out"))
        await asyncio.wait([task])

    def flush(self) -> None:
        """Send what the core has queued."""
        if self._socket is not None and self._socket.is_open:
            for message in self.core.take_outgoing():
                self._socket.send(message)

    async def _run(self) -> None:
        try:
            await self._stay_connected()
        except Disconnected as ending:
            self._end(ending)
        except ProtocolError as error:
            self._end(Disconnected(error.code, f"the gateway broke the protocol: {error}"))
        except Exception as error:
            failure = Disconnected("failed", f"the client failed: {error!r}")
            failure.__cause__ = error
            self._end(failure)

    async def _stay_connected(self) -> None:
        seconds = self._timeout
        while not self._leaving:
            try:
                async with asyncio.timeout(seconds) as self._deadline:
                    await self._connect_until_played()
            except TimeoutError:
                reason = f"no session at {self.url} within {seconds:g} s: {self._last_fault}"
                raise Unreachable("unreachable", reason) from None
            if not self._leaving:
                self._announce("resuming")
            usual = NOTICE_SECONDS + (self.core.welcome.grace if self.core.welcome else 0.0)
            seconds = usual if self._resume_timeout is None else self._resume_timeout

    async def _connect_until_played(self) -> None:
        """Return once a connection has brought frames and then been lost."""
        backoff = FIRST_BACKOFF_SECONDS
        while self._deadline is not None and not self._leaving:
            if self.core.me is not None or self._timed_out:
                await asyncio.sleep(random.uniform(backoff / 2, backoff))
                backoff = min(2 * backoff, MAX_BACKOFF_SECONDS)
            await self._try_each_gateway()

    async def _try_each_gateway(self) -> None:
        """A first login raises if no gateway takes it, unless one was only too slow to answer."""
        faults, self._timed_out = [], False
        refusal: Disconnected | None = None
        for _ in range(len(self._endpoints)):
            await self._connect_once()
            if goodbye := self.core.ending:
                refusal = error_for(goodbye, admitted=self.core.me is not None)
                if goodbye.code not in RESUMABLE:
                    raise refusal
            if self._deadline is None or self._leaving:
                return
            faults.append(f"{self.url}: {self._last_fault}")
        if self.core.me is None and not self._timed_out:
            raise refusal or Unreachable("unreachable", f"cannot connect to {'; '.join(faults)}")

    async def _connect_once(self) -> None:
        """Return when a connection has ended and there is no second one to take over."""
        self.core.switch()
        socket = self._socket = self._open_socket(self._endpoints[0], self.on_message)
        self._endpoints.rotate(-1)
        self.url = socket.endpoint.url
        try:
            while True:
                await asyncio.wait([socket.task])
                socket.task.result()
                if socket.fault is not None:
                    raise socket.fault
                resumable = self.core.ending is None or self.core.ending.code in RESUMABLE
                if self._leaving or not resumable or (second := self._usable_second()) is None:
                    return
                socket = second
                self._switch(socket)
        finally:
            self._last_fault = self.core.ending.reason if self.core.ending else socket.problem
            too_late = self.core.ending is not None and self.core.ending.code == Code.TIMEOUT
            self._timed_out |= socket.timed_out or too_late
            socket.cancel()
            if self._second is not None:
                self._second.cancel()
            self._socket = self._second = None
            self.core.connection_lost()
            self._limit_wait_again()

    def receive(self, message: bytes) -> None:
        socket = self._socket
        assert socket is not None
        frame = self.core.receive(message)
        self.flush()
        if frame is not None:
            if self._deadline is not None:
                self._on_first_frame(self._deadline)
            self.on_frame(frame)
        elif self.core.ending is not None:
            socket.close()
        elif url := self.core.take_redirect():
            self._open_second(socket, url)

    def _wait_for_turn(self, place: int) -> None:
        """Time in the gateway's queue does not count against the timeout."""
        if self._deadline is not None and (when := self._deadline.when()) is not None:
            loop = asyncio.get_running_loop()
            with contextlib.suppress(RuntimeError):  # it has just run out
                renewed = loop.time() + self._timeout + QUEUE_NOTICE_SECONDS
                self._deadline.reschedule(max(when, renewed))
            if self.on_queued is not None:
                loop.call_soon(self.on_queued, place)

    def _wait_without_limit(self) -> None:
        """A world in development may stand in a debugger, even in the middle of this login."""
        assert self._socket is not None
        self._socket.minds_silence = False
        if self._deadline is not None:
            with contextlib.suppress(RuntimeError):  # it has just run out
                if (when := self._deadline.when()) is not None:
                    self._time_left = when - asyncio.get_running_loop().time()
                self._deadline.reschedule(None)

    def _limit_wait_again(self) -> None:
        if self._deadline is not None and self._deadline.when() is None:
            with contextlib.suppress(RuntimeError):  # it has ended
                self._deadline.reschedule(asyncio.get_running_loop().time() + self._time_left)

    def _on_first_frame(self, deadline: asyncio.Timeout) -> None:
        with contextlib.suppress(RuntimeError):  # it has just run out
            deadline.reschedule(None)
        self._deadline = None
        self.resumes += self._opened_or_ended.is_set()
        self._announce("connected")
        self._opened_or_ended.set()

    def _announce(self, state: State) -> None:
        if self.on_state is not None and self._opened_or_ended.is_set():
            asyncio.get_running_loop().call_soon(self.on_state, state)

    def _open_socket(self, endpoint: Endpoint, receive: Callable[[bytes], None]) -> ClientSocket:
        return open_socket(endpoint, self.core.greeting, receive, self._ping_interval)

    def _open_second(self, first: ClientSocket, url: str) -> None:
        endpoint = redirected(first.endpoint, url)
        if endpoint is None or self._leaving or self._usable_second():
            return
        buffer = self._buffer = RedirectBuffer()

        def hold(message: bytes) -> None:
            waiting = not buffer.welcomed
            buffer.hold(message)
            if buffer.refused:
                second.close()
            elif waiting and buffer.welcomed:
                asyncio.get_running_loop().call_later(SWITCH_SECONDS, first.close)

        second = self._second = self._open_socket(endpoint, hold)

    def _usable_second(self) -> ClientSocket | None:
        """A second socket that was welcomed has buffered frames, even if it has closed since."""
        second = self._second
        return second if second and (self._buffer.welcomed or not second.closed.is_set()) else None

    def _switch(self, socket: ClientSocket) -> None:
        self._second = None
        self._socket, self.url, socket.on_message = socket, socket.endpoint.url, self.on_message
        others = [given for given in self._given if given.url != self.url]
        self._endpoints = deque([socket.endpoint, *others])
        self.core.switch()
        held, self._buffer = self._buffer.held, RedirectBuffer()
        for message in held:
            if self.core.ending is None:
                self.on_message(message)

    def _end(self, ending: Disconnected) -> None:
        if self.ending is None:
            self.ending = ending
            self._announce("closed")
            self._opened_or_ended.set()
            self.on_end(ending)
