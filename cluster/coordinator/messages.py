"""Between the coordinator and every other process, each of which is a *member*."""

import msgspec

from shard.machine import Address, Message
from shard.play.crash_marker import CodeRun
from shard.region_map import Rect

HEARTBEAT_SECONDS = 0.25

COULD_NOT_START = "it could not start: "
"""Begins the cause of a failure that is not a crash."""


class Process(msgspec.Struct, frozen=True, array_like=True):
    """The process that holds an address, and how to reach it."""

    term: float
    """The number that the coordinator started it under. The higher one holds the address."""
    node: str
    pid: int
    endpoint: str
    """Of its links."""
    metrics: str
    """The host and port that Prometheus scrapes."""
    node_id: str = ""


class Report(msgspec.Struct, array_like=True):
    """What a member says of itself."""

    ready: bool = False
    stats: dict[str, int | float] = {}
    bounds: Rect | None = None
    """Of a region."""
    trouble: str | None = None
    """Why the store cannot answer."""
    populating: bool = False
    newcomers: int = 0
    """The entities that a region is about to take in."""


class Heartbeat(Message):
    process: Process
    report: Report
    version: tuple[float, int]
    """Of the last directory that the member took."""
    world_started: bool


class Directory(Message):
    """The answer to a heartbeat, and sent unasked when it changes."""

    version: tuple[float, int]
    """When this coordinator started, and how many changes it has made."""
    world_started: bool
    """Every member has been ready at once. It stays true when one dies."""
    endpoints: list[tuple[Address, str]]
    """Empty if the member has this edition. A new coordinator may not know every member yet."""
    quarantined: tuple[CodeRun, ...] = ()
    members: list[Address] = msgspec.field(default_factory=list)
    """Every address that the world has, running or not. Any other has retired. Empty whenever
    `endpoints` is, and until the coordinator has read the region map."""


COORDINATOR_MESSAGES: tuple[type[Message], ...] = (Heartbeat, Directory)
