"""A player's client in a test world. It gets the same bytes that a real one would."""

from collections.abc import Callable, Mapping
from typing import Any

from cluster.simulation import SimulatedClient, Simulation
from gateway.client.core import Entity, Event, Frame
from gateway.client.errors import Disconnected, OutcomeUnknown, error_for, error_of
from gateway.client.terrain import KnownTerrain
from shard.cameras import Camera
from shard.views import View

Until = Callable[[Callable[[], object]], object]


class Call:
    """A command that has been sent. Its result may not be in yet."""

    def __init__(self, client: SimulatedClient, until: Until, command: str, number: int) -> None:
        self._client = client
        self._until = until
        self._command = command
        self._number = number

    @property
    def done(self) -> bool:
        return self._number in self._client.results or self._client.core.ending is not None

    def result(self) -> Any:
        """Step the world until it is done. Return its result, or raise as a real client does."""
        self._until(lambda: self.done)
        if self._number not in self._client.results:
            raise OutcomeUnknown(f"the session ended before {self._command} was answered")
        _, error, value = self._client.results[self._number]
        if error is not None:
            raise error_of(self._command, error, value)
        return value


class Client:
    """Made by `World.join`."""

    def __init__(self, simulation: Simulation, until: Until, client: SimulatedClient) -> None:
        self._simulation = simulation
        self._until = until
        self._client = client
        self.entities: Mapping[int, Entity] = client.entities
        """Everything in view but the player, by id."""
        self.frames: list[Frame] = client.frames
        """Every frame so far."""
        self.received = bytearray()
        """Every byte so far."""
        self.tick_rate = simulation.settings.tick_rate
        self.resumes = 0
        """How many times `reconnect` has resumed the session."""
        client.on_bytes = self.received.extend
        self._await_frame()

    @property
    def me(self) -> Entity:
        return self._client.me

    @property
    def id(self) -> int:
        return self._client.me.id

    @property
    def map(self) -> str:
        return self._client.core.zone.map

    @property
    def instance(self) -> str | None:
        return self._client.core.zone.instance

    @property
    def map_size(self) -> tuple[float, float]:
        settings = self._simulation.settings
        return self._client.core.map_size or (settings.width, settings.height)

    @property
    def terrain(self) -> KnownTerrain | None:
        return self._client.core.terrain

    @property
    def fingerprint(self) -> str | None:
        return self._client.core.fingerprint

    @property
    def view(self) -> View | None:
        return self._client.core.view

    @property
    def camera(self) -> Camera | None:
        return self._client.core.camera

    @property
    def tick(self) -> int:
        """The tick of the newest frame received."""
        return self._client.core.tick

    @property
    def connected(self) -> bool:
        """False from `disconnect` to `reconnect`, and once the session is over."""
        return self._client.connected and self._client.core.ending is None

    @property
    def ending(self) -> Disconnected | None:
        """Why the session is over, or None while it lasts."""
        core = self._client.core
        if core.ending is None:
            return None
        return error_for(core.ending, admitted=core.welcome is not None)

    @property
    def events(self) -> list[Event]:
        """The events of all the frames so far."""
        return [event for frame in self.frames for event in frame.events]

    @property
    def unapplied_inputs(self) -> int:
        """How many moves, cameras and calls no frame has yet shown as applied."""
        return self._client.core.unapplied_inputs

    @property
    def can_steer(self) -> bool:
        """Whether the world lets this player steer just now."""
        return self._client.core.prediction.is_allowed

    @property
    def predicted_position(self) -> tuple[float, float]:
        """Where to draw the player at this moment. It follows `steer` at once."""
        return self._client.core.predicted_position

    @property
    def predicted_facing(self) -> float:
        return self._client.core.predicted_facing

    @property
    def correction(self) -> float:
        """How far the server's last word has moved the predicted player. 0 if it was right."""
        return self._client.core.prediction.correction

    def render_tick(self) -> float:
        """The fractional tick to draw now, with `Entity.position_at`. A call carries the last."""
        return self._client.core.render_tick()

    def steer(self, dx: float, dy: float, facing: float | None = None) -> None:
        self._client.steer(dx, dy, facing)

    def move_to(self, x: float, y: float) -> None:
        self._client.move_to(x, y)

    def move_camera(self, x: float, y: float, half_width: float, half_depth: float) -> None:
        self._client.move_camera(x, y, half_width, half_depth)

    def call(self, command: str, /, **arguments: Any) -> Any:
        """Run a command, stepping the world until its result is in."""
        return self.start(command, **arguments).result()

    def start(self, command: str, /, **arguments: Any) -> Call:
        """Send a command without stepping, so that several can meet in one tick."""
        self._check_session()
        return Call(self._client, self._until, command, self._client.call(command, **arguments))

    def describe(self) -> dict[str, Any] | None:
        """Step the world until it gives the game's description, or None if it withholds it."""
        answers: list[dict[str, Any] | None] = []
        self._client.describe(answers.append)
        self._until(lambda: answers or self._client.core.ending)
        self._check_session()
        return answers[0]

    def disconnect(self) -> None:
        """Lose the connection. The player stays on the map for the grace period."""
        if self._client.socket is not None:
            self._client.socket.drop()

    def reconnect(self) -> None:
        self._simulation.resume(self._client)
        self._await_frame()
        self.resumes += 1

    def log_out(self) -> None:
        """Step the world until the player has left the map."""
        self._client.log_out()
        self._until(lambda: all(owned.id != self.id for _, owned in self._simulation.entities()))

    close = log_out

    def _await_frame(self) -> None:
        count = len(self.frames)
        self._until(lambda: len(self.frames) > count or self._client.core.ending)
        self._check_session()

    def _check_session(self) -> None:
        if ending := self.ending:
            raise ending
