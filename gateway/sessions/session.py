"""What a gateway knows about one connection."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, Protocol

from gateway.sessions.input_window import InputWindow
from gateway.sessions.throttle import Throttle
from shard.messages.channels import Subscriptions
from shard.messages.players import SNAPSHOT, LoginDetails, LoginRequest

NO_TICK = SNAPSHOT - 1
"""No frame builds on this, so a client's first frame is a snapshot."""


class ClientLink(Protocol):
    """One client's connection, which carries whole messages in order. It must be hashable.

    Any method may call `Sessions.pause` or `Sessions.closed` before it returns.
    """

    def send(self, data: bytes, /) -> None:
        """Queue one message. Never block and never raise, even if the peer is gone."""

    def send_all(self, messages: list[bytes], /) -> None:
        """Queue several messages, at the cost of one write."""

    def close(self) -> None:
        """Close after what was queued. The last message sent was a goodbye with the reason."""


class SessionState(Enum):
    OPEN = auto()
    AWAITING_KEYS = auto()
    LOGGING_IN = auto()
    ATTACHING = auto()
    PLAYING = auto()
    INSPECTING = auto()
    ENDED = auto()


class RelayedFrame(NamedTuple):
    tick: int
    previous: int
    applied: int
    region: int
    data: bytes
    subscriptions: Subscriptions | None
    last_shown: int
    fingerprint: str


@dataclass(slots=True, eq=False, repr=False)
class Session:
    """`entity`, `number`, `ticket` and `region` are valid from `SessionState.ATTACHING` on."""

    link: ClientLink
    send: Callable[[bytes], None]
    """The link's `send`, except while `Relay.deliver` gathers frames into one write."""
    local: bool
    throttle: Throttle
    state: SessionState = SessionState.OPEN
    version: int = 1
    """Of the protocol, from its hello."""
    login: LoginRequest = field(init=False)
    details: LoginDetails = field(init=False)
    entity: int = -1
    number: int = -1
    ticket: int = -1
    region: int = -1
    inputs: InputWindow = field(default_factory=InputWindow)

    tick: int = NO_TICK
    """The tick of the last frame sent."""
    applied: int = 0
    timed_input: int = 0
    """The number of the one input whose latency is being measured, or 0."""
    timed_at: float = 0.0
    early: dict[int, RelayedFrame] = field(default_factory=dict)
    """Frames that came before their predecessor, by the predecessor's tick."""
    paused: bool = False
    missed: int = -1
    """The tick of the newest frame that it did not get, until a snapshot has made up for that."""

    channels: Subscriptions = field(default_factory=dict)
    """As of the last frame sent."""
    lines_from: int = NO_TICK
    """Lines of earlier ticks were for the player's earlier connections."""
    newest_line: int = NO_TICK
    """No line of its channels is due later than this tick, so most frames need not look for any."""

    fingerprint: str = ""
    """That of the game's description, as of the last frame sent."""
    described_at: float = -math.inf

    heard_tick: int = NO_TICK
    """`tick` as of the last scan for silence, so that relaying a frame need not note the time."""
    heard_at: float = 0.0
    locate_at: float = -math.inf
    redirected_at: float = -math.inf
    redirect_index: int = 0
    """Which URL its last redirect named."""
