"""What WebSocket and TCP have in common as links of `Sessions`."""

import asyncio
from collections.abc import Callable

from gateway.protocol import Code
from gateway.server.connection import ByteReceiver, ServerConnection


class SocketLink(ByteReceiver):
    send: Callable[[bytes], None]

    def __init__(self, connection: ServerConnection) -> None:
        self._connection = connection
        self._edge = connection.edge
        self._paused = False
        self.client = connection.client

    def send_all(self, messages: list[bytes], /) -> None:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def open(self, *, local: bool) -> None:
        """A connection that is over a limit is opened too, so that its goodbye is counted."""
        edge, connection = self._edge, self._connection
        connection.become_link(self)
        edge.sessions.open(self, edge.clock(), local=local)
        if connection.seat.excess is not None:
            self.refuse(Code.TOO_MANY, connection.seat.excess.reason)
        edge.wake()

    def refuse(self, code: Code, reason: str) -> None:
        self._edge.sessions.refuse(self, code, reason, self._edge.clock())
        self._edge.wake()

    def hung_up(self) -> None:
        self._edge.sessions.closed(self, self._edge.clock())
        self._edge.wake()

    def lost(self) -> None:
        self.hung_up()

    def pause_writing(self) -> None:
        self._paused = True
        self._edge.sessions.pause(self, self._edge.clock())
        # This runs inside a send, so `Sessions` is in the middle of a call.
        asyncio.get_running_loop().call_soon(self._edge.wake)

    def resume_writing(self) -> None:
        self._paused = False
        self._edge.sessions.drained(self, self._edge.clock())
        self._edge.wake()
