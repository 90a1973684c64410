"""A client as a state machine: bytes in, bytes out, and no clock of its own."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, NamedTuple, get_args

import msgspec

from gateway.client.movement_rule import Point, after_step
from gateway.client.prediction import Prediction
from gateway.client.render_clock import RenderClock
from gateway.client.view import ClientView, Entity, Event, Frame
from gateway.protocol import (
    ProtocolError,
    decode_client_message,
    decode_server_message,
    encode,
    messages,
    pack_map,
)
from gateway.protocol.limits import INPUT_WINDOW
from gateway.protocol.messages import FrameMessage, Goodbye, Welcome
from shard.cameras import Camera, checked_camera
from shard.messages.steering import PROGRESS

__all__ = ["ClientCore", "Entity", "Event", "Frame", "ProtocolError", "Result"]

_KNOWN_TAGS = {kind.__struct_config__.tag for kind in get_args(messages.ServerMessage)}


class Result(NamedTuple):
    number: int
    error: str | None
    """The error's code, or None for success."""
    value: Any
    """What the command returned, or the error's text."""


class _AnyMessage(msgspec.Struct, array_like=True):
    tag: int


class _Input(NamedTuple):
    number: int
    data: bytes
    kind: type


class ClientCore(ClientView):
    """One session and its view, over any number of connections.

    For each connection call `hello`, then `receive` for each message. After any call, send what
    `take_outgoing` returns, one message each. Inputs may be given at any time: they wait for a
    welcome and for room in the window. Whatever a gateway would refuse raises `ValueError` here.
    """

    def __init__(
        self,
        *,
        name: str | None = None,
        token: str | None = None,
        options: Mapping[str, Any] | None = None,
        version: int = messages.VERSION,
        delay: float | None = None,
        teleport_distance: float | None = None,
    ) -> None:
        super().__init__()
        self._clock.teleport_distance = teleport_distance
        self.version = version
        if (name is None) == (token is None):
            raise ValueError("give either name= or token=")
        packed = pack_map(options or {}, "options")
        greeting = messages.Greeting(name=name, token=token, options=packed)
        self._login = _checked(messages.Hello(version, greeting))
        self.welcome: Welcome | None = None
        self.ending: Goodbye | None = None
        """The server's goodbye on the current connection."""
        self.applied = 0
        """The highest input number that a frame has shown as applied."""
        self.on_queued: Callable[[int], object] = lambda place: None
        self.on_development: Callable[[], object] = lambda: None
        self.fingerprint: str | None = None
        """That of the running game's description."""
        self._description_wanted_by: list[Callable[[Any], object]] = []
        self.clock: Callable[[], float] = float
        """Returns seconds. A caller sets it to draw or to steer. To steer, also call `advance`."""
        self.prediction = Prediction(self._after_step)
        self._render_clock = RenderClock(delay)
        self.mistake: str | None = None
        """In a world in development, why the game's files as last saved are not running."""
        self.bytes_received = 0
        self.round_trip: float | None = None
        """Seconds, of the last `ping` that was answered."""
        self._pings, self._pinged_at = 0, 0.0

        self._welcomed = self._playing = False  # on the current connection
        self._redirect: str | None = None
        self._outgoing: list[bytes] = []
        self._last_number = self._last_sent = 0
        self._sent: deque[_Input] = deque()
        self._waiting: deque[_Input] = deque()
        self._unanswered: dict[int, None] = {}
        self._results: list[Result] = []
        self._last_answered = self._acknowledged = 0

    @property
    def greeting(self) -> bytes:
        """The hello for a new connection: the login, or a resume once there is a session."""
        if self.welcome is None:
            return self._login
        resume = messages.Resume(self.welcome.entity, self.welcome.secret)
        return encode(messages.Hello(self.version, messages.Greeting(resume=resume)))

    def hello(self) -> None:
        """Start a connection. Whatever was still to be sent on the one before is discarded."""
        self.switch()
        self._outgoing.append(self.greeting)

    def switch(self) -> None:
        """Like `hello`, for a connection on which the caller sends `greeting` itself."""
        self.connection_lost()
        self.ending = self._redirect = None

    def connection_lost(self) -> None:
        """Hold inputs back until the next welcome."""
        self._welcomed = self._playing = False
        self._acknowledged, self.mistake = 0, None
        self._outgoing.clear()
        self._waiting.extendleft(reversed(self._sent))
        self._sent.clear()

    def receive(self, data: bytes) -> Frame | None:
        """Take one message. After a `ProtocolError` the view is not to be trusted."""
        self.bytes_received += len(data)
        try:
            message = decode_server_message(data)
        except ProtocolError:
            if _has_unknown_tag(data):
                return None
            raise
        if isinstance(message, FrameMessage):
            return self._apply(message)
        if isinstance(message, Goodbye):
            self.connection_lost()
            self.ending = message
        elif isinstance(message, messages.Ping):
            self._outgoing.append(encode(messages.Pong(message.number)))
        elif isinstance(message, messages.Pong):
            if 0 < message.number == self._pings:
                self.round_trip = self.clock() - self._pinged_at
        elif isinstance(message, messages.Redirect):
            self._redirect = message.url if self._playing else None
        elif isinstance(message, messages.Queued):
            self.on_queued(message.place)
        elif isinstance(message, messages.Development):
            self.mistake = message.mistake
            self.on_development()
        elif isinstance(message, messages.Fingerprint):
            self.fingerprint = message.fingerprint
        elif isinstance(message, messages.Description):
            wanted_by, self._description_wanted_by = self._description_wanted_by, []
            for take in wanted_by:
                take(deepcopy(message.game))
        elif isinstance(message, Welcome):
            if self._welcomed or (self.welcome and self.welcome.entity != message.entity):
                raise ProtocolError("the server sent a second welcome, or one for another player")
            self.welcome, self._welcomed = message, True
            self._begin(message.entity, message.tick_rate, self.version)
            self.prediction.tick_rate = message.tick_rate
            self._render_clock.reset(message.tick_rate)
            self._send_waiting()
            if self._description_wanted_by:
                self._outgoing.append(encode(messages.Describe()))
        return None

    def move_to(self, x: float, y: float) -> int:
        """Walk to a point, and return the input's number. It replaces a move that is unsent."""
        if not (math.isfinite(x) and math.isfinite(y)):
            raise ValueError(f"a position must be finite, not ({x}, {y})")
        self._replace(messages.MoveMessage(0, float(x), float(y)))
        return self._last_number

    def steer(self, dx: float, dy: float, facing: float | None = None) -> None:
        self.prediction.steer(dx, dy, facing, self.clock())

    def advance(self) -> float:
        """Take and send the steps that are due. Return when to call it again, and call it after
        `steer` and after a frame too."""
        if (message := self.prediction.advance(self.clock())) and self._playing:
            self._outgoing.append(encode(message))
        return self.prediction.due

    @property
    def predicted_position(self) -> Point:
        assert self.me is not None
        return self.prediction.position(self.clock()) or self.me.position

    @property
    def predicted_facing(self) -> float:
        assert self.me is not None
        return self.me.facing if (facing := self.prediction.facing) is None else facing

    def render_tick(self) -> float:
        return self._render_clock.read(self.clock())

    def move_camera(self, x: float, y: float, half_width: float, half_depth: float) -> None:
        """Ask for a camera. This replaces such a request that is still waiting to be sent."""
        self._replace(
            messages.CameraMessage(0, *checked_camera(Camera(x, y, half_width, half_depth)))
        )

    def call(self, command: str, arguments: Mapping[str, Any]) -> int:
        """Run a command once. Return the number that its `Result` will have."""
        number, packed = self._last_number + 1, pack_map(arguments, "arguments")
        has_tick = self.version > 1 and self.tick >= 0
        drawn = self._render_clock.shown(self.clock()) if has_tick else None
        data = _checked(messages.CallMessage(number, command, packed, drawn))
        self._unanswered[number] = None
        self._queue(_Input(number, data, messages.CallMessage))
        return number

    def describe(self, take: Callable[[Any], object]) -> None:
        """Ask for the game's description. `take` gets it, or None if it is withheld."""
        if self._welcomed and not self._description_wanted_by:
            self._outgoing.append(encode(messages.Describe()))
        self._description_wanted_by.append(take)

    def ping(self) -> None:
        """Measure `round_trip`, if there is a connection."""
        if self._welcomed:
            self._pings, self._pinged_at = self._pings + 1, self.clock()
            self._outgoing.append(encode(messages.Ping(self._pings)))

    def bye(self) -> None:
        """Log out. Inputs that have not been applied may be lost."""
        self._outgoing.append(encode(messages.Bye()))

    @property
    def unapplied_inputs(self) -> int:
        return len(self._sent) + len(self._waiting)

    def was_sent(self, number: int) -> bool:
        """Whether this input may have reached the server, on any connection."""
        return number <= self._last_sent

    def take_outgoing(self) -> list[bytes]:
        taken, self._outgoing = self._outgoing, []
        return taken

    def take_redirect(self) -> str | None:
        """The URL at which the gateway has asked for a second connection, if it has."""
        taken, self._redirect = self._redirect, None
        return taken

    def take_results(self) -> list[Result]:
        taken, self._results = self._results, []
        return taken

    def _apply(self, message: FrameMessage) -> Frame:
        if not self._playing:
            if not (self._welcomed and message.snapshot):
                raise ProtocolError("a connection must start with a welcome and a snapshot")
            self._playing = True
        elif message.tick <= self.tick:
            raise ProtocolError(f"frame {message.tick} came after frame {self.tick}")
        zone, frame = self.zone, self._update_view(message)
        self._render_clock.frame_arrived(message.tick, self.clock())
        self._clock.frame_came_while_drawing(self._render_clock.last_read)
        if len(message.steering) not in (0, PROGRESS.size):
            raise ProtocolError(f"frame {message.tick} has a broken record of steering")
        if message.steering or message.snapshot:
            self.prediction.take_progress(message.steering, self.clock(), jumps=zone != self.zone)
        if message.applied > self.applied:
            self.applied = message.applied
            while self._sent and self._sent[0].number <= self.applied:
                self._sent.popleft()
            self._send_waiting()
        if message.results:
            self._answer(message.results)
        return frame

    def _after_step(self, start: Point, direction: tuple[int, int], speed: float) -> Point:
        welcome = self.welcome
        assert welcome is not None
        size = self.map_size or (welcome.width, welcome.height)
        return after_step(start, direction, speed, welcome.tick_rate, size, self.terrain)

    def _answer(self, results: list[tuple[int, str | None, Any]]) -> None:
        for number, error, value in results:
            if number in self._unanswered:
                del self._unanswered[number]
                self._results.append(Result(number, error, value))
                self._last_answered = max(self._last_answered, number)
        complete = min(self._last_answered, next(iter(self._unanswered), math.inf) - 1)
        if complete > self._acknowledged:
            self._acknowledged = int(complete)
            self._outgoing.append(encode(messages.Ack(self._acknowledged)))

    def _replace(self, message: messages.MoveMessage | messages.CameraMessage) -> None:
        waiting = self._waiting
        if waiting and waiting[-1].kind is type(message) and not self.was_sent(waiting[-1].number):
            self._last_number = waiting.pop().number - 1
        message.number = self._last_number + 1
        self._queue(_Input(message.number, encode(message), type(message)))

    def _queue(self, new: _Input) -> None:
        self._last_number = new.number
        self._waiting.append(new)
        self._send_waiting()

    def _send_waiting(self) -> None:
        while self._welcomed and self._waiting and len(self._sent) < INPUT_WINDOW:
            sent = self._waiting.popleft()
            self._sent.append(sent)
            self._outgoing.append(sent.data)
            self._last_sent = max(self._last_sent, sent.number)


def _has_unknown_tag(data: bytes) -> bool:
    """A newer server may have more messages."""
    try:
        return msgspec.msgpack.decode(data, type=_AnyMessage).tag not in _KNOWN_TAGS
    except (msgspec.DecodeError, RecursionError):
        return False


def _checked(message: messages.ClientMessage) -> bytes:
    data = encode(message)
    decode_client_message(data)
    return data
