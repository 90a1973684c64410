"""Between a gateway and a region, on behalf of the gateway's inspectors."""

from typing import NamedTuple

import msgspec

from shard.machine import Message
from shard.maps import Zone
from shard.messages.storage import Record
from shard.region_map import Rect

REPORT_SECONDS = 0.25
WANTED_SECONDS = 3.0
"""How long a region goes on reporting after a gateway last asked."""

MAX_LISTED = 1000
"""How many are listed of the entities that one sees, and of those that see it."""

MAX_TRAPS = 2000
TRAP_BYTES = 20


class AskSurveys(Message):
    """Send surveys for the next few seconds."""


class Surveyed(Message):
    survey: bytes
    """Ready to be sent to an inspector."""


class Area(NamedTuple):
    """What an inspector looks at."""

    zone: Zone
    layer: int
    bounds: Rect


class AskReports(Message):
    """Report on these for the next few seconds, in place of what this gateway asked for before."""

    areas: list[tuple[Area, bytes | None]]
    """Each with the digest of the plan that the gateway has, or None if this region is not the one
    to draw it. Every region reports its traps."""
    entities: list[int]


class Plan(msgspec.Struct, array_like=True):
    digest: bytes
    walls: bytes
    rooms: bytes
    """These two are msgpack, ready to be sent to an inspector."""
    room_count: int


class AreaReport(Message):
    area: Area
    traps: bytes
    """Packed `shard.inspection.reporter.TRAP` rows, for an even sample of the region's own."""
    trap_count: int
    has_walls: bool
    """It could draw the walls of that layer."""
    plan: Plan | None
    """If it was asked to draw one, and the gateway's is out of date."""


class Listed(msgspec.Struct, array_like=True):
    count: int = 0
    entities: list[tuple[int, str]] = []
    """The lowest ids, each with its kind."""


class Sighting(msgspec.Struct, array_like=True):
    """What one region knows of a followed entity."""

    seen_by: Listed
    """Of the region's own watchers."""
    sees: Listed | None = None
    """None unless the region owns it."""
    facts: bytes | None = None
    """As msgpack. An owner that has too many to send leaves some for the next round."""


class EntityReport(Message):
    """Every region sends one on its first tick of a round, so as a rule all on the same tick."""

    round: int
    tick: int
    map_version: int
    sightings: dict[int, Sighting]


class AskStoredFacts(Message):
    """Have a region read the record of a logged-out player, which takes the game's code."""

    record: Record


class StoredFacts(Message):
    entity: int
    facts: bytes
