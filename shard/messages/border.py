"""Between regions. Nothing here is resent: a gap is mended by a snapshot or from the store."""

import msgspec

from shard.machine import Message
from shard.messages.storage import Record
from shard.views import Visibility


class GhostUpdate(msgspec.Struct, array_like=True):
    """What a ghost's row cannot hold, encoded as frames carry it."""

    place: int
    """The ghost's place in the batch."""
    kind: int
    state: tuple[bytes, bytes] | None
    """For everyone and for its team. Sent when it is first listed and whenever it changes."""
    visibility: Visibility | None
    """Sent with `state`."""
    changes: list[bytes]
    team_changes: list[bytes]
    events: list[bytes]
    edits: list[bytes] | None = None
    team_edits: list[bytes] | None = None
    landed: bool = False
    """It has teleported, so it has passed through no trap on the way."""
    corners: list[tuple[float, float, float]] | None = None
    """What its leg no longer shows of this tick's path, as in `Updates.corners`."""


class Removal(msgspec.Struct, array_like=True):
    """An entity that has left the map, as it was at the end."""

    entity: int
    tick: int
    """The tick on which this is to be shown."""
    position: tuple[float, float, float]
    visibility: Visibility
    events: list[bytes]
    destroyed: bool
    as_shown: bool
    """The previous tick showed it like this, so it has the same watchers."""


class BatchSender(msgspec.Struct, array_like=True, frozen=True):
    """One process of a region."""

    nonce: bytes
    loaded_tick: int
    """The last commit that the store had when it took the region over."""


class BorderBatch(Message):
    """What a region tells another in step 3 of a tick. It also closes every earlier tick."""

    epoch: int
    sender: BatchSender
    tick: int
    ghosts: bytes
    """Every entity that the receiver should mirror, as packed `LISTING` rows."""
    legs: bytes
    """The leg of each of them, as packed `LEG` rows."""
    updates: list[GhostUpdate]
    adopted: list[int]
    """The entities that the sender took over on this tick, listed here or not."""
    interests: bytes
    """The far-seeing watchers that reach the receiver, as packed `INTEREST` rows."""
    handoffs_follow: bool
    removals: list[Removal]
    watched: bytes
    """The receiver's entities that the sender's players saw a tick ago, as packed 64-bit ids."""
    wants_reply: bool = False
    """The receiver sees into the sender from afar, so the sender waits for its next `watched`."""
    vacated: bool = False
    """The sender is retiring and has handed everything over, so it is not to be waited for."""
    code_version: str = ""
    """The sender's. Another version may number its kinds differently, and ignores this."""
    trails: bytes = b""
    """The recent positions of those that are newly listed or have teleported, if it keeps any."""


class PublicState(msgspec.Struct, array_like=True):
    """What game code is shown of another entity."""

    kind: int
    state: bytes
    position: tuple[float, float, float]
    velocity: tuple[float, float]
    facing: float


class Handoffs(Message):
    """The entities that changed owner in the commit of `tick`, sent when their frames are out."""

    epoch: int
    tick: int
    entities: list[tuple[Record, list[bytes]]]
    """Each with what the old owner's `EntityPart`s have packed for it."""
    tombstones: dict[int, int] = {}
    """If there are players among them: the latest destructions, each with its tick."""
    removals: list[Removal] = []
    """The entities that left the map in the receiver's region, after a teleport."""
    code_version: str = ""


class MailPosted(Message):
    """The store has mail for the receiver, which came after its commit of this tick."""

    tick: int


class Resync(Message):
    """Send the state of every ghost in the next batch."""
