"""Between a region and the store. A region repeats a request until it is answered."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from enum import StrEnum
from typing import Final, TypeVar

import msgspec

from shard.machine import Message
from shard.maps import Zone
from shard.messages.tables import AskSlice, Slice, TableChanges
from shard.messages.walls import Blocks, WallEdit
from shard.region_map import RegionMap

T = TypeVar("T")

INSTANCES_OF = "@"
"""This and a map's name take the place of a class's name in the address of an `Instance`."""


def instance_address(zone: Zone) -> str:
    return f"{INSTANCES_OF}{zone.map}:{zone.instance}"


class Record(msgspec.Struct, array_like=True):
    """An entity as it is stored."""

    id: int
    owner: int | None
    """None for a player who is logged out."""
    hop: int
    """How many times it has been handed to a region. It tells a new arrival from a repeat."""
    session: int
    """A player's newest login as far as the sender knows, and 0 for any other entity."""
    leg: bytes
    """Its leg and its course. Opaque to the store, and empty for a service that is new."""
    state: bytes
    """Opaque to the store. Empty for a new account that the game has not admitted yet."""


class Arrival(msgspec.Struct, array_like=True):
    """An entity that a region owns and has not adopted yet. It may do so after `tick`."""

    record: Record
    tick: int


NOBODY = 0
"""No entity has this id. It is the sender of what the game object sends."""


class Purpose:
    MESSAGE: Final = 0
    REQUEST: Final = 1
    REPLY: Final = 2
    """Its arguments are [error code or nil, value or reason]."""
    EVENT: Final = 3
    """Its arguments are an entry of a frame's events."""
    LOOKUP: Final = 4
    """A request that the store answers, with the id behind a name or the name behind an id."""
    TASK: Final = 5
    """A request that a worker answers. Its name is its idempotency key."""
    CALL: Final = 6
    """From outside the world, for an `@external` handler. Its arguments are JSON."""
    RECEIPT: Final = 7
    """The outcome of a call, for the store to keep. Its arguments are as a reply's."""


class DeliveryFailure(StrEnum):
    """Why a message or a request did not reach its handler. Each equals the text of that reason."""

    NO_SUCH_NAME = "no player has that name: it is mistyped, or the player is gone"
    GONE = "its target is gone, or no entity ever had that id"
    NOT_OPEN = "no instance of that name is open"
    LOGGED_OUT = "its target is logged out"
    INBOX_FULL = "its target's inbox is full"
    NO_SUCH_HANDLER = "its target has no such handler, and cannot take it"
    BAD_ARGUMENTS = "its arguments do not fit its target's handler"
    SET_ASIDE = "it or its target has been set aside, and is not run"


NAME_OF = "#"
"""Begins the `name` of a lookup that asks for a player's name. The player's id follows."""

NO_MEMBERS = "no member of the group is on the map"
"""Why an event reached nobody."""


class Mail(msgspec.Struct, array_like=True, gc=False):
    sender: int
    target: int
    """NOBODY until the store has looked `name` up."""
    handler: str
    arguments: bytes
    purpose: int = Purpose.MESSAGE
    continuation: bytes = b""
    """What the asker wants done with the reply. Opaque.

    A returned message that has no `reason` may have one here, as release 0.1 stored it.
    """
    name: str = ""
    """It is ":name" for a player, "Class:name" for a service, or the group of an event.

    A task has its key here, and so has its result if a `then` waits for that.
    """
    returned: bool = False
    """It could not be delivered and is on its way back, with sender and target swapped."""
    number: int = 0
    """Its place in the order of delivery, given by the store."""
    reason: str | None = None
    """Why it is returned."""
    call: str = ""
    """The key of the call from outside that it is, or that waits for it."""

    @property
    def must_be_kept(self) -> bool:
        """It may carry what was paid, so no limit applies to it."""
        return self.returned or self.purpose == Purpose.REPLY

    @property
    def reaches_logged_out(self) -> bool:
        """A call from outside waits for it, and must not have to wait for a login."""
        return bool(self.call) and (self.purpose == Purpose.CALL or self.must_be_kept)

    @property
    def may_return(self) -> bool:
        return not self.returned and self.purpose != Purpose.EVENT

    def turned_back(self, reason: str) -> "Mail":
        return msgspec.structs.replace(
            self, sender=self.target, target=self.sender, returned=True, reason=str(reason)
        )


def unless_held(held: Container[int], their_mail: Iterable[Mail]) -> Callable[[Mail], bool]:
    """A filter that leaves out the mail for the `held` entities, but for what calls need.

    A reply that a call needs brings along all its sender's mail to that target, to keep the order.
    """
    replies = {(m.sender, m.target) for m in their_mail if m.reaches_logged_out and m.sender}
    return lambda m: m.target not in held or m.reaches_logged_out or (m.sender, m.target) in replies


def by_sender(inbox: Iterable[Mail]) -> dict[int, list[Mail]]:
    queues: defaultdict[int, list[Mail]] = defaultdict(list)
    for mail in inbox:
        queues[mail.sender].append(mail)
    return queues


def in_turns(queues: Iterable[Iterable[T]]) -> Iterator[T]:
    """Each queue's first, then each one's second, and so on."""
    waiting: Iterable[Iterator[T]] = map(iter, queues)
    while waiting:
        this_turn, waiting = waiting, (served := list[Iterator[T]]())
        for queue in this_turn:
            if (item := next(queue, None)) is not None:
                served.append(queue)
                yield item


class Call(msgspec.Struct, array_like=True):
    """A call from outside. The store sends its mail unless it has a receipt under that key."""

    mail: Mail
    fingerprint: bytes
    """Of its target, handler and arguments, to tell a repeat from another use of the key."""
    seconds: float
    """How long its receipt is kept."""


class GroupLink(msgspec.Struct, array_like=True):
    """From `tick` on, `region` and the receiver both own members of a group, or no longer do."""

    group: str
    region: int
    linked: bool
    tick: int
    number: int


EPOCHS_PER_GENERATION = 10**9


def generation_of(epoch: int) -> int:
    """A store starts a new generation of epochs each time that it finds it has lost commits."""
    return epoch // EPOCHS_PER_GENERATION


class Acknowledged(msgspec.Struct, array_like=True, frozen=True):
    """What the store last told a region. If the store no longer has it, it has lost commits."""

    nonce: bytes
    """Of the region's `Open`. After a loss, another process may be given the same epoch."""
    tick: int
    """Of the region's last stored commit."""
    ids_end: int = 0
    """The end of the range of ids that came with that answer, if one did."""


class Open(Message):
    """Take the region over under a new epoch. A repeat with the same nonce keeps the epoch."""

    nonce: bytes


class Opened(Message):
    nonce: bytes
    epoch: int
    world_time: float
    last_tick: int
    """The region's last committed tick."""
    regions: RegionMap
    entities: list[Record]
    ids: tuple[int, int]
    """A range of unused entity ids."""
    populate: bool
    """The world is new, and this region is to populate it."""
    walls: Blocks = []
    """Every block of walls that has been edited."""


class Commit(Message):
    """One tick's changes, applied whole and at most once."""

    epoch: int
    tick: int
    adopted: list[int] = []
    records: list[Record] = []
    """Entities that are new or changed. One with another owner is thereby handed over."""
    destroyed: list[int] = []
    walkers: list[int] = []
    legs: list[bytes] = []
    """The walk of each of `walkers`, who changed in no other way."""
    consumed: list[int] = []
    """Numbers of the mail that was handled."""
    sent: list[Mail] = []
    services: dict[str, bytes] = {}
    """For each service that `sent` names, the state to make it with if there is none.
    That of an `Instance` is empty, since mail opens none."""
    want_ids: bool = False
    populated: bool = False
    groups: dict[int, tuple[str, ...]] = {}
    """The groups of each entity whose groups changed."""
    followed: list[int] = []
    """Numbers of the group links that were applied, and of the notices of walls that came."""
    map_version: int = 1
    """Of the newest map that the region knows."""
    settled: bool = False
    """That map is in effect here, and the region has handed over all that lies outside it."""
    hold_mail_for: list[int] = []
    """Entities whose mail is to be left out of the answer, so that it takes no other's place."""
    acknowledged: Acknowledged | None = None
    saw_loss: bool = False
    """Another region has loaded without a commit of which it had told this one."""
    calls: list[Call] = []
    instances: dict[str, tuple[int, bytes]] = {}
    """The addresses of `Instance`s to look up. One that is missing and has a state here is made,
    for the region that is given."""
    tables: dict[int, TableChanges] = {}
    """By the table's id."""
    dropped_tables: list[int] = []
    slices: list[AskSlice] = []
    walls: list[WallEdit] = []
    """In the order of the calls."""
    closed_instances: list[int] = []
    """Those of `destroyed` that are `Instance`s, whose walls go with them."""


class Committed(Message):
    """The answer to a commit. Arrivals and mail are repeated until adopted and consumed."""

    epoch: int
    tick: int
    world_time: float
    arrivals: list[Arrival]
    mail: list[Mail]
    ids: tuple[int, int] | None = None
    links: list[GroupLink] = []
    regions: RegionMap | None = None
    """If the commit named another version."""
    too_early: list[int] = []
    """The regions whose commit of this tick came too early to be answered with a request or a reply
    that this commit has sent them."""
    slices: list[Slice] = []
    instances: dict[str, int] = {}
    """The id of each that the commit asked about, if it exists."""
    walls: Blocks = []
    """The blocks that have changed. They are repeated until `wall_notices` are `followed`."""
    wall_notices: list[int] = []


class Fenced(Message):
    """The store takes nothing more from this epoch of the region."""

    epoch: int
    """0 in answer to an `Open` of a region that has retired."""
    reason: str
    tick: int | None = None
    """The tick of the refused commit, where a late repeat of a stored one is refused alike."""
    retired: bool = False
    """The region has left the map, so nothing takes the place of its process."""

    @classmethod
    def for_retired(cls, region: int, epoch: int) -> "Fenced":
        return cls(epoch, f"region {region} has retired", retired=True)
