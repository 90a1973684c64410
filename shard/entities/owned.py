"""An entity that this region owns, with all that is stored and handed off with it."""

import math
from collections.abc import Mapping
from operator import attrgetter
from typing import Any, Protocol

import msgspec
from msgspec.structs import astuple, replace

from shard.cameras import Camera, Steering
from shard.entities.course import Course
from shard.entities.leg import Leg
from shard.entities.table_rows import TableRows
from shard.maps import MAIN, Zone
from shard.messages.storage import Record
from shard.schema.kinds import Kind, Kinds
from shard.views import View


class Timer(msgspec.Struct, frozen=True, gc=False, array_like=True):
    number: int
    due: float
    period: float | None
    method: str
    arguments: bytes

    def next_after(self, time: float) -> "Timer":
        """A repeating timer moved on by whole periods, until it is due after `time`."""
        if self.period is None or self.due > time:
            return self
        due = self.due + (math.floor((time - self.due) / self.period) + 1) * self.period
        return Timer(self.number, due, self.period, self.method, self.arguments)


class Trap(msgspec.Struct, frozen=True, array_like=True):
    number: int
    radius: float
    enter: str | None
    leave: str | None


class PlayerSession(msgspec.Struct, omit_defaults=True, gc=False):
    number: int = msgspec.field(default=0, name="session")
    ticket: int = 0
    """The number of its newest connection."""
    gateway: int | None = None
    leaves_at: float | None = None
    """When the grace period ends. None while it is connected."""
    joined: bool = False
    """The game has admitted a login, and `on_logout` has not run since."""
    applied: int = 0
    """The number of its last input that has taken effect."""
    results: list[tuple[int, bytes]] = msgspec.field(default_factory=list)
    """The input number and frame entry of each result that the client has not acknowledged."""
    waiting: dict[int, float] = msgspec.field(default_factory=dict)
    """By input number: when to give up on a call whose result waits for a reply."""
    steering: Steering | None = None
    tombstones: dict[int, int] | None = msgspec.field(default=None, name="graves")
    """Between two owners: the latest destructions that it may have seen, with their ticks."""
    generation: int = 0
    """The store's generation when its client's gateway was last heard from."""
    events: tuple[bytes, ...] = ()
    """Between two owners: the events for its client, if it was passed on before it had a frame."""
    kicked: str | None = None
    """The reason, from a kick until the logout. No input is applied meanwhile."""
    protocol: int = 1
    """The version that its newest connection speaks."""
    round_trip: float = 0.0
    """As of its last handoff."""


class StoredState(msgspec.Struct, omit_defaults=True, eq=False, gc=False):
    """Stored by field name, so a new field needs a default and a renamed one its old `name`."""

    kind_name: str
    props: dict[str, Any]
    version: int = 0
    schema_version: int = 0
    view: View | None = None
    has_world_view: bool = False
    """Its view is the world file's, and changes with that."""
    camera: Camera | None = None
    steered: bool = False
    """Its client has set the camera."""
    groups: tuple[str, ...] = ()
    revealed_to: tuple[int, ...] = ()
    timers: tuple[Timer, ...] = ()
    traps: tuple[Trap, ...] = ()
    numbers_used: int = 0
    """The last number that it gave to a timer or a trap."""
    reported: dict[int, dict[int, str]] | None = msgspec.field(default=None, name="told")
    """By sensor: the id and kind of each entity that its enter hook has reported."""
    reported_watched: bool = msgspec.field(default=False, name="told_watched")
    pending_hooks: tuple[str, ...] = msgspec.field(default=(), name="owed")
    """The hooks that are to run once it has reached the region that will keep it."""
    held_events: tuple[bytes, ...] = ()
    """Emitted after a teleport, to be shown where that lands."""
    session: PlayerSession | None = msgspec.field(default=None, name="seat")
    timers_paused: bool = False
    """None of its timers has fired since it was stored: it was set aside, or they had to wait."""
    table_ids: dict[str, int] | None = None
    """By name: the id under which the store has the rows of each of a service's tables."""
    channels: dict[str, float] | None = None
    """A player's, each with the time since which it is subscribed. It is never changed in place."""
    zone: Zone = MAIN
    instance_id: int = 0
    """In an instance: the id of its `Instance`, which tells it from a later one of the same name.
    0 while that is not known."""
    came_from: tuple[str, float, float] | None = None
    """In an instance: the map and the point from which a player last entered one."""
    may_steer: bool | None = None
    """Whether a player's client may steer it. None leaves that to the world file."""

    @property
    def awaits_login(self) -> bool:
        """It is a logged-out player, whose next login the game has not admitted yet."""
        return self.session is not None and not self.session.joined

    def skip_fired_timers(self, last_run: float | None) -> None:
        """Move its repeating timers past the last time at which its region can have run it."""
        if last_run is not None and self.timers and not (self.timers_paused or self.awaits_login):
            self.timers = tuple([timer.next_after(last_run) for timer in self.timers])


def _plain(value: object) -> object:
    """Checks let subclasses through, such as NumPy's scalars."""
    plains: tuple[Any, ...] = float, int, str, bytes
    return next(plain(value) for plain in plains if isinstance(value, plain))


def _rename_methods(state: StoredState, renamed: dict[str, str]) -> None:
    for timer in state.timers:
        if timer.method in renamed:
            new = replace(timer, method=renamed[timer.method])
            state.timers = tuple(new if each is timer else each for each in state.timers)
    if state.traps:
        current: Any = renamed.get
        state.traps = tuple(
            replace(t, enter=current(t.enter, t.enter), leave=current(t.leave, t.leave))
            for t in state.traps
        )


def with_timers_paused(record: Record, last_run: float | None) -> Record | None:
    """The record to store for an entity that is set aside, or None if this one will do.

    It needs nothing of the game, which may be unable to load the entity.
    """
    try:
        state = _decode(record.state)
    except msgspec.DecodeError:
        return None  # which may be why it is set aside
    if state.timers_paused or not any(timer.period for timer in state.timers):
        return None
    state.skip_fired_timers(last_run)
    state.timers_paused = True
    return replace(record, state=_encode(state))


_state_of = attrgetter(*StoredState.__struct_fields__)
_encode = msgspec.msgpack.Encoder(enc_hook=_plain).encode
_decode = msgspec.msgpack.Decoder(StoredState).decode
_decode_course = msgspec.msgpack.Decoder(Course).decode

RELOCATE = "relocate"
"""Among the pending hooks of an entity whose place is gone. It runs in whichever region has it."""

OFF_MAP = -1
NO_LEG = Leg.standing(0.0, 0.0, 0.0, 0.0)
"""The leg of a service, which has no place."""


class Steerer(Protocol):
    """Holds the legs of entities that a kernel steers."""

    def leg(self, row: int) -> Leg: ...

    def with_progress(self, row: int, course: Any) -> Course: ...

    def saved(self, row: int) -> None: ...


class OwnedEntity(StoredState, kw_only=True):
    """The garbage collector does not walk these, so nothing in one may refer back to it."""

    id: int
    kind: Kind
    packed_leg: bytes = NO_LEG.pack()
    """A third the size of a `Leg` and its floats."""
    own_course: Course | None = None
    steered_by: Steerer | None = None
    """While a kernel moves it, this keeps its leg and its course's progress."""
    hop: int = 0
    newest_session: int = 0
    row: int = OFF_MAP
    own_shown: dict[str, bytes] | None = None
    """Its large owner and team properties as its client has them, if that takes edits."""
    tables: dict[str, TableRows] | None = None

    @property
    def leg(self) -> Leg:
        if self.steered_by is None:
            return Leg.unpack(self.packed_leg)
        return self.steered_by.leg(self.row)

    @property
    def course(self) -> Course | None:
        if self.steered_by is None:
            return self.own_course
        return self.steered_by.with_progress(self.row, self.own_course)

    @property
    def connected(self) -> bool:
        return self.session is not None and self.session.gateway is not None

    def set_motion(self, leg: Leg, course: Course | None) -> None:
        self.packed_leg, self.own_course, self.steered_by = leg.pack(), course, None

    def prop(self, name: str) -> Any:
        """The value of a property, which for a built-in one need not be stored."""
        return self.props[name] if name in self.props else self.kind.built_in[name]

    @classmethod
    def new(cls, entity: int, kind: Kind, props: dict[str, Any]) -> "OwnedEntity":
        version, hooks = kind.cls.schema_version, ("on_spawn",)
        return cls(kind.name, props, 0, version, pending_hooks=hooks, id=entity, kind=kind)

    @classmethod
    def from_record(cls, record: Record, kinds: Kinds) -> "OwnedEntity":
        state = _decode(record.state)
        kind = kinds.named(state.kind_name)
        state.props = kind.restored(state.props, state.schema_version)
        state.kind_name, state.schema_version = kind.name, kind.cls.schema_version
        if kind.renamed_methods:
            _rename_methods(state, kind.renamed_methods)
        owned = cls(
            *astuple(state), id=record.id, kind=kind, hop=record.hop, newest_session=record.session
        )
        if record.leg:
            leg, course = Leg.split(record.leg)
            owned.set_motion(leg, _decode_course(course) if course else None)
        return owned

    def pack_motion(self) -> bytes:
        leg = self.packed_leg if self.steered_by is None else self.leg.pack()
        return leg if self.own_course is None else leg + _encode(self.course)

    def to_record(self, owner: int | None) -> Record:
        stored = StoredState(*_state_of(self))
        stored.props = self.kind.storable(self.id, self.props)
        motion = self.pack_motion()
        return Record(self.id, owner, self.hop, self.newest_session, motion, _encode(stored))


class StandIn(OwnedEntity, kw_only=True):
    """Takes the place of an `Instance` that is set aside, so that it still moves and closes.

    It has nothing of the game's, and is stored as the record that it stands for.
    """

    original: Record

    @classmethod
    def of(cls, record: Record, kinds: Kinds) -> "StandIn | None":
        """None unless the record is that of an `Instance`."""
        try:
            state = _decode(record.state)
        except msgspec.DecodeError:
            return None
        zone, kind = state.zone, kinds.instances[""]
        # Its class cannot tell, since that may be gone.
        has_no_place = record.leg in (b"", NO_LEG.pack()) and not state.instance_id
        if not (has_no_place and zone.instance and state.props.get("name") == zone.instance):
            return None
        props = kind.defaults | {"name": zone.instance}
        return cls(
            kind.name, props, zone=zone, id=record.id, kind=kind, hop=record.hop, original=record
        )

    def to_record(self, owner: int | None) -> Record:
        return replace(self.original, owner=owner, hop=self.hop)


EntitiesById = Mapping[int, OwnedEntity]
