"""What a gateway knows about one connection."""

import math
from enum import Enum, auto
from typing import NamedTuple

from gateway.sessions.link import Link
from gateway.sessions.throttle import Throttle
from gateway.sessions.window import InputWindow
from shard.messages.play import SNAPSHOT, Application, Attach, Claim, LoginRequest

NO_TICK = SNAPSHOT - 1
"""No frame builds on this, so a client's first frame is a snapshot."""

NO_APPLICATION = Application()


class SessionState(Enum):
    OPEN = auto()
    LOGGING_IN = auto()
    ATTACHING = auto()
    PLAYING = auto()
    INSPECTING = auto()
    ENDED = auto()


class RelayedFrame(NamedTuple):
    """A frame with what its head says."""

    tick: int
    previous: int
    applied: int
    region: int
    data: bytes


class Session:
    """`entity`, `number`, `ticket` and `region` hold from `SessionState.ATTACHING` on."""

    __slots__ = (
        "application",
        "applied",
        "early",
        "entity",
        "haven",
        "heard_at",
        "heard_tick",
        "inputs",
        "link",
        "local",
        "login",
        "missed",
        "number",
        "paused",
        "redirected_at",
        "region",
        "send",
        "state",
        "throttle",
        "tick",
        "ticket",
        "timed",
        "timed_at",
    )

    login: LoginRequest

    def __init__(self, link: Link, local: bool, throttle: Throttle) -> None:
        self.throttle = throttle
        self.link = link
        self.local = local
        self.send = link.send
        self.state = SessionState.OPEN
        self.application = NO_APPLICATION
        self.entity = self.number = self.ticket = self.region = -1
        self.inputs = InputWindow()

        self.tick = NO_TICK
        """Of the last frame sent."""
        self.applied = 0
        self.timed, self.timed_at = 0, 0.0
        """The one input whose latency is being measured, or 0, and when it came."""
        self.early: dict[int, RelayedFrame] = {}
        """Frames that came before their predecessor, by its tick."""
        self.paused = False
        self.missed = False
        """Whether a frame was dropped during this pause."""

        self.heard_tick = NO_TICK
        """`tick` as of the last scan for silence, which spares each frame a look at the time."""
        self.heard_at = 0.0

        self.redirected_at = -math.inf
        self.haven = 0
        """Picks the URL of its last redirect."""

    def attach(self) -> Attach:
        return Attach(self.entity, self.number, self.ticket, self.application)

    def claim(self) -> Claim:
        return Claim(self.entity, self.number, self.ticket)
