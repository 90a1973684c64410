"""The messages on a client's connection. Each is a msgpack array that starts with its tag.

A client's messages have no further items. The server's may gain trailing items within a version.
"""

from typing import Annotated, Any

from msgspec import Meta, Raw, Struct, field

from gateway.protocol.limits import MAX_NAME_LENGTH, MAX_NUMBER, SECRET_BYTES
from shard.cameras import Camera
from shard.frames.layout import DELETE, FRAME, SET, SPLICE, SURVEY
from shard.messages.steering import MAX_STEP_NUMBER, MAX_STEPS, STEP
from shard.views import Extent

VERSIONS = 1, 2
"""A gateway speaks each of these, to whichever client asks for it."""
VERSION = VERSIONS[-1]

WELCOME, GOODBYE, HELLO, MOVE, CALL, ACK, BYE, CAMERA = range(FRAME + 1, FRAME + 9)
PING, PONG, CHART = range(CAMERA + 1, SURVEY)
REDIRECT, QUEUED, DEVELOPMENT, STEER = range(SURVEY + 1, SURVEY + 5)
FINGERPRINT, DESCRIBE, DESCRIPTION = range(STEER + 1, STEER + 4)
LOOK, FOLLOW, FIND, PLAN, TRAPS, DETAILS, FOUND, DECLINED = range(DESCRIPTION + 1, DESCRIPTION + 9)

EMPTY_MAP, NIL = Raw(b"\x80"), Raw(b"\xc0")

Number = Annotated[int, Meta(ge=0, le=MAX_NUMBER)]
Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
Secret = Annotated[bytes, Meta(min_length=SECRET_BYTES, max_length=SECRET_BYTES)]


class EventEntry(Struct, array_like=True, omit_defaults=True, gc=False):
    entity: int
    name: str
    fields: dict[str, Any]
    channel: str | None = None
    """From version 2 on, if it is a line of a channel."""


Path = Annotated[list[str | int], Meta(min_length=1)]
"""A property's name, and then a key or an index for each level within it."""
Count = Annotated[int, Meta(ge=0)]


class SetEdit(Struct, tag=SET, array_like=True, gc=False):
    path: Path
    value: Any


class DeleteEdit(Struct, tag=DELETE, array_like=True, gc=False):
    path: Path


class SpliceEdit(Struct, tag=SPLICE, array_like=True, gc=False):
    path: Path
    start: Count
    removed: Count
    items: list[Any]


Edit = SetEdit | DeleteEdit | SpliceEdit


class TerrainEntry(Struct, array_like=True):
    """Blocks of the terrain around the player. An empty entry says that there is no terrain."""

    cell: Annotated[float, Meta(gt=0)] | None = None
    bounds: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 0.0)
    window: tuple[int, int, int, int] = (0, 0, 0, 0)
    blocks: list[tuple[int, int, Annotated[bytes, Meta(min_length=128, max_length=128)]]] = []


class ViewEntry(Struct, array_like=True, omit_defaults=True):
    shape: str | None
    radius: Extent | None
    leave_radius: Extent | None
    camera: Camera | None
    map: tuple[str, str | None, float, float] | None = None
    """The name, the instance, the width and the height of any map but `main`."""
    terrain: TerrainEntry | None = None


class FrameMessage(Struct, tag=FRAME, array_like=True, gc=False):
    """One tick's changes, laid out by `shard.frames.layout`. A gateway only adds lines to it."""

    tick: int
    applied: int
    snapshot: bool
    left: list[int]
    states: list[tuple[int, bytes, str, dict[str, Any]]]
    moves: bytes
    changes: list[tuple[int, dict[str, Any] | list[Edit]]]
    events: list[EventEntry]
    results: list[tuple[int, str | None, Any]]
    view: list[ViewEntry]
    destroyed: list[int]
    pending: list[int] = field(default_factory=list)
    steering: bytes = b""
    """A packed `shard.messages.steering.PROGRESS`, or nothing."""


class Welcome(Struct, tag=WELCOME, array_like=True, frozen=True):
    """The answer to a hello. A snapshot follows it at once."""

    entity: int
    secret: bytes
    """A client resumes its session with this and `entity`."""
    tick_rate: Annotated[float, Meta(gt=0)]
    width: float
    height: float
    grace: float
    """Seconds for which a session outlives its connection."""


class Goodbye(Struct, tag=GOODBYE, array_like=True, frozen=True):
    """The last message of a connection, or the refusal of a hello."""

    code: str
    reason: str


class Chart(Struct, tag=CHART, array_like=True, frozen=True):
    """The region map, sent to an inspector in place of a welcome and whenever it changes."""

    name: str
    tick_rate: float
    width: float
    height: float
    regions: list[tuple[int, float, float, float, float]]
    """The id and corners of each region."""
    maps: list[tuple[str, float, float, float | None]] = []
    """The name and size of each map, and where on the plane it starts unless it is instanced."""


class Survey(Struct, tag=SURVEY, array_like=True, frozen=True):
    """One region's figures and entity positions, for an inspector."""

    region: int
    tick: int
    figures: dict[str, float]
    kinds: list[str]
    dots: bytes
    """Packed `shard.frames.survey.DOT` rows."""
    zones: list[tuple[str, str | None, int, int]] = []
    places: bytes = b""
    """A packed `shard.frames.survey.PLACE` for each dot. A world of one map has neither."""
    traits: bytes = b""
    """A packed `shard.frames.survey.TRAITS` for each dot."""


class Redirect(Struct, tag=REDIRECT, array_like=True, frozen=True):
    """Resume at another gateway, and keep this connection until it ends."""

    url: str


class Queued(Struct, tag=QUEUED, array_like=True, frozen=True):
    """The login waits for its turn, or at place 0 has just got it."""

    place: int


class Development(Struct, tag=DEVELOPMENT, array_like=True, frozen=True):
    """The world runs in `worldshard dev`, so it may be silent for any length of time."""

    mistake: str | None
    """Why the game's files as they were last saved are not running."""


class Fingerprint(Struct, tag=FINGERPRINT, array_like=True, frozen=True):
    """That of the game's description: before a player's first frame, and whenever it changes."""

    fingerprint: str


class Description(Struct, tag=DESCRIPTION, array_like=True, frozen=True):
    game: Any
    """A map, or None if this client may not have it."""


class Resume(Struct, array_like=True, forbid_unknown_fields=True):
    entity: Number
    secret: Secret


class Greeting(Struct, omit_defaults=True):
    """A map with exactly one of `name`, `token` and `resume`, or `inspect` and perhaps `token`.

    Unknown keys are ignored, and nil means absent.
    """

    name: str | None = None
    token: str | None = None
    resume: Resume | None = None
    options: Raw = EMPTY_MAP
    """A map for the game, read when a session starts."""
    inspect: bool | None = None


class _FixedLength(Struct, array_like=True, forbid_unknown_fields=True):
    pass


class Hello(_FixedLength, tag=HELLO):
    version: int
    greeting: Greeting


class MoveMessage(_FixedLength, tag=MOVE):
    number: Number
    x: float
    y: float


class CameraMessage(_FixedLength, tag=CAMERA):
    number: Number
    x: float
    y: float
    half_width: float
    half_depth: float


class SteerMessage(_FixedLength, tag=STEER):
    first: Annotated[int, Meta(ge=1, le=MAX_STEP_NUMBER - MAX_STEPS)]
    """The number of the first of `steps`."""
    steps: Annotated[bytes, Meta(min_length=STEP.size, max_length=MAX_STEPS * STEP.size)]


class CallMessage(_FixedLength, tag=CALL, omit_defaults=True):
    number: Number
    command: Name
    arguments: Raw
    """A map."""
    drawn: float | None = None
    """From version 2 on: the tick that the client was drawing."""


class Ack(_FixedLength, tag=ACK):
    """The client has the result of every call up to this input number."""

    number: Number


class Bye(_FixedLength, tag=BYE):
    """Log out now, without the grace period."""


class Describe(_FixedLength, tag=DESCRIBE):
    """Asks for the game's description."""


class Ping(_FixedLength, tag=PING):
    """From either side, to be answered with a pong of the same number."""

    number: Number


class Pong(_FixedLength, tag=PONG):
    number: Number


Coordinate = Annotated[float, Meta(ge=-1e9, le=1e9)]
Layer = Annotated[int, Meta(ge=0, lt=1 << 31)]
AreaItem = tuple[str, str | None, Layer, Coordinate, Coordinate, Coordinate, Coordinate]
"""A map, an instance, a layer, and x0, y0, x1 and y1."""


class LookMessage(_FixedLength, tag=LOOK):
    """From an inspector, for the `Plan` and the `Traps` of an area. None ends that."""

    area: AreaItem | None


class FollowMessage(_FixedLength, tag=FOLLOW):
    """From an inspector, for the `Details` of an entity. None ends that."""

    entity: Number | None


class FindMessage(_FixedLength, tag=FIND):
    """From an inspector, for the players of a name."""

    name: str


InspectorRequest = LookMessage | FollowMessage | FindMessage


class Plan(Struct, tag=PLAN, array_like=True, frozen=True):
    area: AreaItem
    walls: Raw
    rooms: Raw
    """`shard.inspection.plans` writes these two."""
    room_count: int


class Traps(Struct, tag=TRAPS, array_like=True, frozen=True):
    area: AreaItem
    traps: bytes
    """Packed `shard.inspection.reporter.TRAP` rows."""
    count: int


class Details(Struct, tag=DETAILS, array_like=True, frozen=True):
    entity: int
    state: str
    account: tuple[str, bool] | None
    """A player's name, and whether it is a guest."""
    facts: Raw
    tick: int = 0
    exact: bool = False
    sees: tuple[int, list[tuple[int, str]]] = field(default_factory=lambda: (0, []))
    seen_by: tuple[int, list[tuple[int, str]]] = field(default_factory=lambda: (0, []))
    """These two are a count, and the id and kind of the first of them."""


class Found(Struct, tag=FOUND, array_like=True, frozen=True):
    name: str
    players: list[tuple[int, str, bool, bool]]
    """The id and name of each, whether it is a guest, and whether it is online."""


class Declined(Struct, tag=DECLINED, array_like=True, frozen=True):
    request: InspectorRequest
    reason: str


ServerMessage = (
    FrameMessage
    | Welcome
    | Goodbye
    | Ping
    | Pong
    | Chart
    | Survey
    | Redirect
    | Queued
    | Development
    | Fingerprint
    | Description
    | Plan
    | Traps
    | Details
    | Found
    | Declined
)
ClientMessage = (
    Hello
    | MoveMessage
    | SteerMessage
    | CameraMessage
    | CallMessage
    | Ack
    | Bye
    | Describe
    | InspectorRequest
    | Ping
    | Pong
)
