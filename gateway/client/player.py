"""The asyncio client that programs use."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from copy import copy
from ssl import SSLContext
from typing import Any, Self

from gateway.client import sockets
from gateway.client.backlog import Backlog
from gateway.client.connection import ClientConnection, State
from gateway.client.core import ClientCore, Entity, Frame
from gateway.client.errors import Disconnected, OutcomeUnknown, error_of
from gateway.client.terrain import KnownTerrain
from gateway.protocol import Code
from gateway.protocol.messages import Welcome
from shard.cameras import Camera
from shard.views import View


class Client:
    """One player's session, from `connect`. Its state is current whether or not it is iterated."""

    def __init__(self, connection: ClientConnection) -> None:
        self._connection, self._core = connection, connection.core
        connection.on_frame, connection.on_end = self._on_frame, self._on_end
        self._backlog = Backlog()
        self._core.clock, self._steers = time.monotonic, False
        self._next_step: asyncio.TimerHandle | None = None
        self._next_ping: asyncio.TimerHandle | None = None
        self._on_fingerprint: Callable[[str], object] | None = None
        self._last_fingerprint: str | None = None
        self._changed = asyncio.Event()
        self._pending: dict[int, tuple[str, asyncio.Future[Any]]] = {}
        """The command and the outcome of each unanswered call, by its input number."""
        self.entities: Mapping[int, Entity] = self._core.entities
        """Everything in view but the player, by id."""

    @property
    def me(self) -> Entity:
        assert self._core.me is not None
        return self._core.me

    @property
    def id(self) -> int:
        """The id of the player's entity."""
        return self.me.id

    @property
    def view(self) -> View | None:
        """How far the player sees."""
        return self._core.view

    @property
    def camera(self) -> Camera | None:
        """The camera that is in effect, after the world's limits."""
        return self._core.camera

    @property
    def tick(self) -> int:
        """The tick of the newest frame received."""
        return self._core.tick

    @property
    def tick_rate(self) -> float:
        return self._welcome.tick_rate

    @property
    def map(self) -> str:
        """The name of the map that the player is on."""
        return self._core.zone.map

    @property
    def instance(self) -> str | None:
        return self._core.zone.instance

    @property
    def map_size(self) -> tuple[float, float]:
        """That of the player's map."""
        return self._core.map_size or (self._welcome.width, self._welcome.height)

    @property
    def terrain(self) -> KnownTerrain | None:
        """The walls around the player, if its layer has any and the world sends them."""
        return self._core.terrain

    @property
    def fingerprint(self) -> str | None:
        """That of the running game's description. A deploy can change it."""
        return self._core.fingerprint

    @property
    def url(self) -> str:
        """The URL of the gateway in use, or last tried."""
        return self._connection.url

    @property
    def resumes(self) -> int:
        """How many times the session was resumed after a lost connection."""
        return self._connection.resumes

    @property
    def connected(self) -> bool:
        """False while a lost connection is being resumed, and once the session is over."""
        return self._connection.is_up and self.ending is None

    @property
    def state(self) -> State:
        """One of "connected", "resuming" and "closed"."""
        return "closed" if self.ending else "connected" if self.connected else "resuming"

    @property
    def round_trip(self) -> float | None:
        """Seconds to the gateway and back, by the last ping that was answered."""
        return self._core.round_trip

    @property
    def bytes_received(self) -> int:
        """In all the session's messages, without the transport's own bytes."""
        return self._core.bytes_received

    @property
    def mistake(self) -> str | None:
        """Under `worldshard dev`: why the game's files as last saved are not running."""
        return self._core.mistake

    @property
    def ending(self) -> Disconnected | None:
        """Why the session is over, or None while it lasts."""
        return self._connection.ending

    @property
    def unapplied_inputs(self) -> int:
        """How many moves, cameras and calls no frame has yet shown as applied."""
        return self._core.unapplied_inputs

    @property
    def can_steer(self) -> bool:
        """Whether the world lets this player steer just now."""
        return self._core.prediction.is_allowed

    @property
    def predicted_position(self) -> tuple[float, float]:
        """Where to draw the player at this moment. It follows `steer` at once."""
        predicted = self._core.prediction.position(time.monotonic())
        return predicted or self.me.position_at(self.render_tick())

    @property
    def predicted_facing(self) -> float:
        return self._core.predicted_facing

    @property
    def correction(self) -> float:
        """How far the server's last word has moved the predicted player. 0 if it was right."""
        return self._core.prediction.correction

    def render_tick(self) -> float:
        """The fractional tick to draw now, with `Entity.position_at`. A call carries the last."""
        return self._core.render_tick()

    def steer(self, dx: float, dy: float, facing: float | None = None) -> None:
        """Walk in a direction at the player's speed until told otherwise. (0, 0) stops.

        `facing` is in radians. Without it the player faces the way that it walks.
        """
        self._check_alive()
        self._core.steer(dx, dy, facing)
        self._steers = True
        self._take_steps()

    def move_to(self, x: float, y: float) -> None:
        """Have the server walk the player to a point, at the game's own speed."""
        self._check_alive()
        self._core.move_to(x, y)
        self._connection.flush()

    def move_camera(self, x: float, y: float, half_width: float, half_depth: float) -> None:
        """Ask to see a rectangle as well. It is applied once it settles, if the game allows it."""
        self._check_alive()
        self._core.move_camera(x, y, half_width, half_depth)
        self._connection.flush()

    async def call(self, command: str, /, **arguments: Any) -> Any:
        """Run a command exactly once, through lost connections too, and return its result.

        Raises `CommandError` if the world turned it down, `OutcomeUnknown` if the session ended
        after it was sent, and `Disconnected` if it ended before. Cancelling does not recall it.
        """
        self._check_alive()
        outcome = asyncio.get_running_loop().create_future()
        self._pending[self._core.call(command, arguments)] = command, outcome
        self._connection.flush()
        return await outcome

    async def describe(self) -> dict[str, Any] | None:
        """The game's description, or None if the world does not give it to this client."""
        self._check_alive()
        answers: list[dict[str, Any] | None] = []

        def take(description: dict[str, Any] | None) -> None:
            answers.append(description)
            self._changed.set()

        self._core.describe(take)
        self._connection.flush()
        while not answers:
            self._check_alive()
            self._changed.clear()
            await self._changed.wait()
        return answers[0]

    async def close(self) -> None:
        """Log out. Leaving the context of `connect` does this."""
        await self._connection.close()

    log_out = close

    async def wait_closed(self) -> Disconnected:
        """Wait until the session is over, for whatever reason, and return `ending`."""
        while self.ending is None:
            self._changed.clear()
            await self._changed.wait()
        return self.ending

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Frame:
        while (frame := self._backlog.take()) is None:
            if self.ending is not None and self.ending.code == Code.LOGGED_OUT:
                raise StopAsyncIteration
            self._check_alive()
            self._changed.clear()
            await self._changed.wait()
        return frame

    @property
    def _welcome(self) -> Welcome:
        assert self._core.welcome is not None
        return self._core.welcome

    def _check_alive(self) -> None:
        if self.ending is not None:
            raise copy(self.ending) from self.ending.__cause__

    def _take_steps(self) -> None:
        if self._next_step is not None:
            self._next_step.cancel()
        wait, self._next_step = self._core.advance() - time.monotonic(), None
        self._connection.flush()
        if wait < math.inf and self.ending is None:
            self._next_step = asyncio.get_running_loop().call_later(
                max(wait, 0.001), self._take_steps
            )

    def _ping_every(self, seconds: float) -> None:
        if seconds > 0 and self.ending is None:
            self._core.ping()
            self._connection.flush()
            loop = asyncio.get_running_loop()
            self._next_ping = loop.call_later(seconds, self._ping_every, seconds)

    def _on_frame(self, frame: Frame) -> None:
        before, self._last_fingerprint = self._last_fingerprint, self.fingerprint
        if self._on_fingerprint and before and self.fingerprint and before != self.fingerprint:
            asyncio.get_running_loop().call_soon(self._on_fingerprint, self.fingerprint)
        if self._steers:
            self._take_steps()
        self._backlog.put(frame)
        self._changed.set()
        for number, error, value in self._core.take_results():
            command, outcome = self._pending.pop(number)
            if outcome.done():
                continue
            if error is None:
                outcome.set_result(value)
            else:
                outcome.set_exception(error_of(command, error, value))

    def _on_end(self, ending: Disconnected) -> None:
        if self._next_ping is not None:
            self._next_ping.cancel()
        self._changed.set()
        for number, (command, outcome) in self._pending.items():
            if outcome.done():
                continue
            if self._core.was_sent(number):
                unknown = OutcomeUnknown(f"{command} may or may not have taken effect: {ending}")
                unknown.__cause__ = ending
                outcome.set_exception(unknown)
            else:
                outcome.set_exception(copy(ending))
        self._pending.clear()


@asynccontextmanager
async def connect(
    url: str | Sequence[str],
    *,
    name: str | None = None,
    token: str | None = None,
    options: Mapping[str, Any] | None = None,
    ssl: SSLContext | None = None,
    login_timeout: float = 30.0,
    resume_timeout: float | None = None,
    ping_interval: float | None = None,
    delay: float | None = None,
    teleport_distance: float | None = None,
    on_queued: Callable[[int], object] | None = None,
    on_state: Callable[[State], object] | None = None,
    on_fingerprint: Callable[[str], object] | None = None,
) -> AsyncIterator[Client]:
    """Log in as the guest `name` or with a `token`, and log out on leaving the context.

    `url` is ws://, wss://, tcp:// or tls://, or a list of one world's gateways to try in turn.
    `options` go to the game. Entering returns once the first frame is in, or raises `Unreachable`
    or `LoginRefused`. A lost connection is resumed for up to `resume_timeout` seconds, by
    default the world's grace period and 30 more. While a login waits in the gateway's queue it does
    not time out, and `on_queued` is told its place, and then 0. `on_state` and `on_fingerprint`
    are told each later value of `Client.state` and `Client.fingerprint`.

    A gateway that is silent for twice `ping_interval` counts as lost. The default is 3 seconds, and
    0 sends no pings. `delay` is the seconds by which `render_tick` trails the frames, and a jump
    over `teleport_distance` is not blended. Both are worked out unless they are given.
    """
    sizes = {"ping_interval": ping_interval, "delay": delay, "teleport_distance": teleport_distance}
    for setting, size in sizes.items():
        if size is not None and not 0 <= size < math.inf:
            raise ValueError(f"{setting} must be a finite number that is 0 or more, not {size}")
    core = ClientCore(
        name=name, token=token, options=options, delay=delay, teleport_distance=teleport_distance
    )
    connection = ClientConnection(url, core, login_timeout, resume_timeout, ssl, ping_interval)
    connection.on_queued, connection.on_state = on_queued, on_state
    client = Client(connection)
    client._on_fingerprint = on_fingerprint
    await connection.open()
    client._ping_every(sockets.PING_SECONDS if ping_interval is None else ping_interval)
    try:
        yield client
    finally:
        await client.close()
