"""Encodes requests for sql/batches.sql, and decodes its answers."""

import hashlib
from itertools import chain

import msgspec

from cluster.store.fencing import LiveRegions
from cluster.store.format import pack_map, with_reason
from cluster.store.postgres.text import escaped_json, original_json
from shard.machine import Message
from shard.messages.map_changes import SetGoal
from shard.messages.players import Locate, Located, LoggedIn, LoginDenied, LoginRequest, Occupied
from shard.messages.storage import Arrival, Commit, GroupLink, Mail, Open, Record
from shard.region_map import RegionMap


class Stored(Message):
    ids: tuple[int, int] | None
    arrivals: list[Arrival]
    mail: list[Mail]
    links: list[GroupLink]


class Loaded(Message):
    epoch: int
    last_tick: int
    ids: tuple[int, int]
    populated: bool
    entities: list[Record]


class MapState(Message):
    changed: bool
    settled: bool
    goal: bytes
    generation: int


class RolledBack(Message):
    new_generation: int | None
    """None if an earlier request has started it."""


class TakenOver(Message):
    pass


class NotOwned(Message):
    pass


class Unstorable(Message):
    reason: str


Outcome = (
    Stored | Loaded | MapState | RolledBack | TakenOver | NotOwned | Unstorable
    | LoggedIn | LoginDenied | Occupied | Located
)  # fmt: skip


class Served(msgspec.Struct, array_like=True):
    dropped: tuple[int, int, list[Mail]]
    """How many messages and events, and some examples."""
    outcomes: list[Outcome]


_encode = msgspec.json.Encoder().encode


def request_line(region: int, message: Message, live: LiveRegions, tick: int) -> bytes:
    """Raise ValueError for an inconsistent commit. A message of any other type asks for the map."""
    match message:
        case Commit():
            settled = message.map_version * message.settled
            head = region, message.epoch, message.tick, settled, message.want_ids
            loss = message.acknowledged, live.proves_loss(message), max(message.tick - tick, 0)
            return _line("commit", *head, _changes(region, message), *loss)
        case Open():
            return _line("open", region, message.nonce)
        case LoginRequest():
            proof = message.nonce, hashlib.sha256(message.secret).digest()
            if message.resume is not None:
                return _line("resume", message.resume, *proof, tick)
            return _line("login", message.account, *proof, message.unchecked, tick)
        case Locate():
            return _line("locate", message.claims)
        case SetGoal():
            return _line("set_goal", live.version, message.goal)
    return _line("ask_map", live.version)


def map_change_line(current: RegionMap, new: RegionMap, tick: int) -> bytes:
    before, after = current.covers().keys(), new.covers().keys()
    changes = sorted(after - before), sorted(before - after)
    return _line("change_map", current.version, pack_map(new), *changes, min(new.bounds()), tick)


def read_served(text: str) -> Served:
    served = msgspec.json.decode(original_json(text.encode()), type=Served)
    inboxes = (outcome.mail for outcome in served.outcomes if isinstance(outcome, Stored))
    for mail in chain(served.dropped[2], *inboxes):
        with_reason(mail)
    return served


def read_arrivals(text: str) -> list[Arrival]:
    return msgspec.json.decode(text, type=list[Arrival])


def _line(*fields: object) -> bytes:
    return escaped_json(_encode(fields))


def _changes(region: int, commit: Commit) -> dict[str, object]:
    """A commit's changes, with only each entity's last entry: a statement writes a row once."""
    records, groups = commit.records, commit.groups
    leaving = {r.id: r for r in records if r.owner != region}
    if len(leaving) != sum(r.owner != region for r in records):
        raise ValueError("an entity is handed over twice")
    parts = {
        "adopted": list(set(commit.adopted)),
        "walks": dict(zip(commit.walkers, commit.legs, strict=True)),
        "consumed": list(set(commit.consumed)),
        "followed": commit.followed,
        "staying": {r.id: r for r in records if r.owner == region},
        "leaving": leaving,
        "moves": [
            (r.id, r.owner, r.session, bool(r.state), groups.get(r.id))
            for r in records
            if r.owner != region or r.id in groups
        ],
        "destroyed": commit.destroyed,
        "sent": commit.sent,
        "services": commit.services,
        "populated": commit.populated,
        "held": commit.hold_mail_for,
    }
    return {name: part for name, part in parts.items() if part}
