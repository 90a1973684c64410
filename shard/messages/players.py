"""Between a gateway, the store and the regions: logins, client input and frames.

A *session* is one login, and numbers its inputs from 1. A *ticket* is one connection of a
session. Both come from one counter per account, so a higher ticket is always the newer.
"""

from enum import StrEnum

import msgspec
import numpy as np

from shard.machine import Message
from shard.messages.channels import Subscriptions

GUEST_PREFIX, TOKEN_PREFIX = "guest:", "token:"
"""An account is one of these and a name, so a guest can never claim a token's account."""

EXACTLY = "="
"""Begins the address of one account. One that begins with ":" means either kind of that name."""


class Ending(StrEnum):
    """Why a connection no longer controls its player."""

    REPLACED = "replaced"
    """The account has a newer session. The client must not resume."""
    SUPERSEDED = "superseded"
    """The same session has a newer connection."""
    EXPIRED = "expired"
    """The player has been logged out, or the session is unknown."""
    REFUSED = "refused"
    """The game did not admit the login."""
    KICKED = "kicked"


class LoginRequest(Message):
    """Gateway to store: start a session or resume one. A repeat gets the same answer."""

    nonce: bytes
    """Random, and new for each connection."""
    secret: bytes
    """Random and kept by the client: a new session's secret, or that of the one to resume."""
    account: str = ""
    """The account, for a new session."""
    resume: int | None = None
    """The entity whose session to resume."""
    unchecked: bool = False
    """The game has yet to admit it, so it must not end a session that is under way."""


class Occupied(Message):
    """The account's player is on the map. Have this region check the login, then ask again."""

    nonce: bytes
    entity: int
    region: int


class LoginDetails(msgspec.Struct, array_like=True):
    """What the game is shown of a login."""

    name: str = ""
    options: bytes = b"\x80"
    """A msgpack map."""
    claims: bytes | None = None
    """The claims of its token as a msgpack map, or None for a guest."""
    admitted: bool = False


class CheckLogin(Message):
    """Gateway to region: does the game admit this login, which would replace another?"""

    nonce: bytes
    entity: int
    details: LoginDetails


class Verdict(Message):
    nonce: bytes
    refusal: str | None


class LoggedIn(Message):
    nonce: bytes
    entity: int
    session: int
    ticket: int
    region: int


class LoginDenied(Message):
    nonce: bytes
    ending: Ending


class Claim(msgspec.Struct, array_like=True):
    entity: int
    session: int
    ticket: int


class Locate(Message):
    """Gateway to store: where are these players, whose frames have stopped?"""

    claims: list[Claim]


class PlayerLocation(msgspec.Struct, array_like=True):
    """Either the player's region or why the ticket no longer holds."""

    entity: int
    ticket: int
    region: int | None
    ending: Ending | None


class Located(Message):
    players: list[PlayerLocation]


class Attach(msgspec.Struct, array_like=True):
    """Send this player's frames here, starting with a snapshot. A repeat changes nothing.

    A region keeps it for a second if the player has not arrived there yet.
    """

    entity: int
    session: int
    ticket: int
    details: LoginDetails = msgspec.field(default_factory=LoginDetails)
    """Read only by the session's first attach."""
    missed: int = -1
    """The tick of a frame that the client did not get, so that it needs a later snapshot."""
    protocol: int = 1
    """The version that the client speaks."""


class Detach(msgspec.Struct, array_like=True):
    """The connection has ended. This is also the answer to a frame for an unknown ticket."""

    entity: int
    ticket: int
    logout: bool = False
    """Leave the map now instead of after the grace period."""


class MoveInput(msgspec.Struct, tag=0, array_like=True):
    """Walk to a finite point, which is held within the map. It has no result."""

    number: int
    x: float
    y: float


class CallInput(msgspec.Struct, tag=1, array_like=True):
    number: int
    command: str
    arguments: bytes
    """A msgpack map with string keys."""
    drawn: float | None = None
    """The tick that its client says it was drawing, which is finite."""


class CameraInput(msgspec.Struct, tag=2, array_like=True):
    """Ask for the camera to be this finite rectangle. It has no result."""

    number: int
    x: float
    y: float
    half_width: float
    half_depth: float


Input = MoveInput | CallInput | CameraInput


class InputBatch(msgspec.Struct, array_like=True):
    """Every input of a player that no frame has shown as applied, in order, or the oldest of them.

    A region applies those above the last that it applied, so a batch may be lost or repeated. It
    drops the batch of a player whom it does not own.
    """

    entity: int
    ticket: int
    inputs: list[Input]
    acknowledged: int = 0
    """The client has every result up to this input number."""
    awaited: list[int] = []
    """Later calls that a frame has shown as applied. The store may have lost them since."""


class Inputs(Message):
    """Gateway to region. An empty one is a heartbeat."""

    attaches: list[Attach] = []
    batches: list[InputBatch] = []
    detaches: list[Detach] = []
    step_heads: bytes = b""
    """Packed `STEPS_HEAD` rows."""
    steps: bytes = b""
    round_trips: dict[int, float] = {}
    """In seconds, by player, for those that have just been measured."""


class Dismissal(msgspec.Struct, array_like=True):
    entity: int
    ticket: int
    ending: Ending
    reason: str = ""
    last_frame: bytes = b""
    """Only events and results, so it can follow any earlier frame."""


SNAPSHOT = -1

FRAME_HEAD = np.dtype(
    [
        ("entity", "<i8"),
        ("ticket", "<i8"),
        ("previous", "<i8"),  # the tick of the frame that this one builds on, or SNAPSHOT
        ("applied", "<i8"),  # the number of the last input applied
        ("region", "<i8"),  # the owner from the next tick on, where inputs go
        ("end", "<i8"),  # where the frame ends in `data`; it starts where the one before ends
    ]
)


class Frames(Message):
    """Region to gateway: one tick's frame for each of that gateway's players in the region."""

    tick: int
    heads: bytes
    """Packed `FRAME_HEAD` rows."""
    data: bytes
    """The frames, each ready to be sent to its client."""
    dismissals: list[Dismissal] = []
    subscriptions: dict[int, Subscriptions] = {}
    """By player, if they have changed or its frame is a snapshot. Not for a snapshot with none."""
    last_shown: int = -1
    """None of these players has had an earlier frame of a later tick than this."""
    fingerprint: str = ""
    """That of the description of the game that made these frames."""


class AskDescription(Message):
    """Gateway to region."""


class GameDescribed(Message):
    fingerprint: str
    description: bytes
    shared: bool
    """Whether the game lets any player have it."""
