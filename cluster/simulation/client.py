"""A client in the simulation: the real client core, on a connection that keeps order."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from cluster.simulation.network import Network
from gateway.client.core import ClientCore, Entity, Frame, Result
from gateway.client.redirect import SWITCH_SECONDS, RedirectBuffer
from gateway.protocol import encode
from gateway.protocol.errors import RESUMABLE
from gateway.protocol.messages import Bye
from gateway.sessions import Sessions
from shard.machine import Address, gateway_address


class SimulatedSocket:
    """A client's connection. Its `send` and `close` are the gateway's end."""

    def __init__(self, client: "SimulatedClient", address: Address, sessions: Sessions) -> None:
        self.client = client
        self.address = address
        self.sessions = sessions
        self.open = True

    def send(self, data: bytes, /) -> None:
        self.client.network.at(0.0, partial(self.client.receive, self, data))

    def send_all(self, messages: list[bytes], /) -> None:
        for data in messages:
            self.send(data)

    def close(self) -> None:
        self.client.network.at(0.0, self.drop)

    def drop(self) -> None:
        """End the connection with no goodbye from either side."""
        if self.open:
            self.open = False
            self.drive_gateway(partial(self.sessions.closed, self))
            self.client.lose(self)

    def drive_gateway(self, action: Callable[[float], object]) -> None:
        self.client.network.drive(self.address, action)


class SimulatedClient:
    def __init__(self, network: Network, core: ClientCore) -> None:
        self.network = network
        self.core = core
        core.clock = lambda: network.now
        self._step_at = math.inf
        self.socket: SimulatedSocket | None = None
        self.second: SimulatedSocket | None = None
        """Opened after a redirect, to take over when `socket` ends."""
        self._standby = RedirectBuffer()
        self.frames: list[Frame] = []
        self.results: dict[int, Result] = {}
        self.on_frame: Callable[[SimulatedClient, Frame], None] | None = None
        self.on_bytes: Callable[[bytes], None] | None = None

    @property
    def me(self) -> Entity:
        if self.core.me is None:
            raise RuntimeError(f"the client has had no frame; its ending is {self.core.ending}")
        return self.core.me

    @property
    def entities(self) -> dict[int, Entity]:
        return self.core.entities

    @property
    def connected(self) -> bool:
        return self.socket is not None and self.socket.open

    def connect(self, address: Address, sessions: Sessions) -> None:
        """Log in, or resume. An earlier connection is left open, and no longer read."""
        self._drop_second()
        socket = self.socket = SimulatedSocket(self, address, sessions)
        socket.drive_gateway(partial(sessions.open, socket))
        self.core.hello()
        self._flush()

    def move_to(self, x: float, y: float) -> None:
        self.core.move_to(x, y)
        self._flush()

    def steer(self, dx: float, dy: float, facing: float | None = None) -> None:
        self.core.steer(dx, dy, facing)
        self._take_steps()

    def move_camera(self, x: float, y: float, half_width: float, half_depth: float) -> None:
        self.core.move_camera(x, y, half_width, half_depth)
        self._flush()

    def describe(self, take: Callable[[Any], object]) -> None:
        self.core.describe(take)
        self._flush()

    def call(self, command: str, /, **arguments: Any) -> int:
        """Return the number under which the result will be in `results`."""
        number = self.core.call(command, arguments)
        self._flush()
        return number

    def log_out(self) -> None:
        self.core.bye()
        self._flush()
        if second := self.second:
            second.drive_gateway(partial(second.sessions.read, second, encode(Bye())))

    def receive(self, socket: SimulatedSocket, data: bytes) -> None:
        if socket.open and socket is self.socket:
            self._process(data)
        elif socket.open and socket is self.second:
            waiting = not self._standby.welcomed
            self._standby.hold(data)
            if waiting and self._standby.welcomed:
                self.network.at(
                    self.network.now + SWITCH_SECONDS, partial(self._force_switch, socket)
                )

    def lose(self, socket: SimulatedSocket) -> None:
        """Handle the end of a connection."""
        socket.open = False
        if socket is self.second and not self._standby.welcomed:
            self.second = None
        elif socket is self.socket and self.second is not None:
            if self.core.ending is not None and self.core.ending.code not in RESUMABLE:
                self._drop_second()
                return
            self.socket, self.second = self.second, None
            self.core.switch()
            for data in self._standby.held:
                self._process(data)

    def _process(self, data: bytes) -> None:
        if self.on_bytes:
            self.on_bytes(data)
        frame = self.core.receive(data)
        self.results.update((result.number, result) for result in self.core.take_results())
        if frame is not None:
            self.frames.append(frame)
            if self.on_frame:
                self.on_frame(self, frame)
            self._take_steps()
        self._flush()
        if (url := self.core.take_redirect()) and self.second is None:
            self._open_second(gateway_address(int(url.rpartition(":")[2])))

    def _take_steps(self) -> None:
        due = self.core.advance()
        self._flush()
        is_over = self.core.ending is not None and self.core.ending.code not in RESUMABLE
        if due < self._step_at and not is_over:
            self._step_at = due
            self.network.at(due, partial(self._on_timer, due))

    def _on_timer(self, due: float) -> None:
        if due == self._step_at:
            self._step_at = math.inf
            self._take_steps()

    def _open_second(self, address: Address) -> None:
        process = self.network.processes.get(address)
        if process is not None and isinstance(sessions := process.machine, Sessions):
            second = self.second = SimulatedSocket(self, address, sessions)
            self._standby = RedirectBuffer()
            second.drive_gateway(partial(sessions.open, second))
            second.drive_gateway(partial(sessions.read, second, self.core.greeting))

    def _force_switch(self, second: SimulatedSocket) -> None:
        if second is self.second and self.socket is not None:
            self.socket.drop()

    def _drop_second(self) -> None:
        second, self.second = self.second, None
        if second is not None:
            second.drop()

    def _flush(self) -> None:
        socket = self.socket
        for data in self.core.take_outgoing():
            if socket is not None and socket.open:
                socket.drive_gateway(partial(socket.sessions.read, socket, data))
