"""What a client sees, kept current by applying frames."""

import struct
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from gateway.client.edits import Originals, edited, remember
from gateway.client.interpolation import Segment, Timeline, carried_on, facing_of
from gateway.client.terrain import KnownTerrain
from gateway.protocol import ProtocolError
from gateway.protocol.messages import EventEntry, FrameMessage
from shard.cameras import Camera
from shard.frames.layout import MOTION, MOTION_1, MOVE, MOVE_1, STEPS_PER_UNIT
from shard.maps import MAIN, Zone
from shard.schema.equality import same
from shard.views import View

MOTIONS_KEPT = 20
"""An entity keeps so many of its earlier motion records, for `position_at`."""


class Event(NamedTuple):
    entity: int
    name: str
    fields: dict[str, Any]

    @property
    def channel(self) -> str | None:
        """The channel that it was published on, if any. Its `entity` is then 0."""
        return None


class _Line(Event):
    """The channel is not an item of the tuple, since programs unpack an event into three."""

    _channel: str | None = None

    @property
    def channel(self) -> str | None:
        return self._channel

    def __repr__(self) -> str:
        return f"{Event(*self)!r} on channel {self._channel!r}"


def _event_of(entry: EventEntry) -> Event:
    if entry.channel is None:
        return Event(entry.entity, entry.name, entry.fields)
    line = _Line(entry.entity, entry.name, entry.fields)
    line._channel = entry.channel
    return line


@dataclass(slots=True)
class Frame:
    """What one tick changed for this client. Apply `left` before `entered`."""

    tick: int
    entered: list[int]
    left: list[int]
    snapshot: bool
    """Whether the server restated the whole view. The other fields are differences even so."""
    changed: dict[int, dict[str, Any]]
    """The new values of properties, by entity, for those that were already in view."""
    events: list[Event]
    destroyed: list[int]
    """Those of `left` that were destroyed. The others are just out of view."""
    skipped: int = 0
    """How many earlier frames were folded into this one because nobody took them in time."""


class Entity:
    """Something in view. Once it has left, it stays as it was last seen."""

    __slots__ = (
        "_clock",
        "_motion",
        "_originals",
        "_past",
        "_segments",
        "_since",
        "id",
        "kind",
        "props",
    )

    def __init__(
        self, record: tuple[Any, ...], kind: str, props: dict[str, Any], clock: Timeline
    ) -> None:
        self.id: int = record[0]
        self.kind = kind
        self.props = props
        self._originals: Originals = {}
        remember(self._originals, props)
        self._motion = record
        self._since = clock.tick
        self._past: tuple[Any, ...] = ()
        """The tick and the record of each earlier motion in turn, from the newest."""
        self._segments: tuple[Segment, ...] = ()
        self._clock = clock

    @property
    def position(self) -> tuple[float, float]:
        """Where it is at the tick of the newest frame."""
        return carried_on(self._motion, (self._clock.tick - self._since) / self._clock.tick_rate)

    def position_at(self, tick: float) -> tuple[float, float]:
        """Where to draw it at a tick from `Client.render_tick`."""
        segment, tick = self._segment_at(tick)
        return segment.position_at(tick)

    def facing_at(self, tick: float) -> float:
        """Which way to draw it facing at that tick. It turns the short way round, in 0.1 s."""
        segment, tick = self._segment_at(tick)
        return segment.facing_at(tick)

    @property
    def altitude(self) -> float:
        return float(self._motion[3]) / STEPS_PER_UNIT

    @property
    def velocity(self) -> tuple[float, float]:
        """In units a second."""
        return self._motion[4], self._motion[5]

    @property
    def facing(self) -> float:
        """In radians from -pi to pi: 0 along +x, and counter-clockwise."""
        return facing_of(self._motion)

    def __repr__(self) -> str:
        x, y = self.position
        return f"<{self.kind!r} {self.id} at ({x:.3f}, {y:.3f}) {self.props!r}>"

    def _segment_at(self, tick: float) -> tuple[Segment, float]:
        """Also return the tick, held to those at which the entity has been seen."""
        if not self._segments or self._segments[-1].record is not self._motion:
            self._add_segments()
        tick = min(tick, self._clock.tick) if self._clock.has_stopped else tick
        tick = max(tick, self._segments[0].start)
        return next(each for each in reversed(self._segments) if each.start <= tick), tick

    def _add_segments(self) -> None:
        """Only now, so that an entity which nobody draws costs nothing."""
        motions: tuple[Any, ...] = self._since, self._motion, *self._past
        segments, new = [*self._segments[-MOTIONS_KEPT:]], []
        for at in range(0, len(motions), 2):
            if segments and motions[at + 1] is segments[-1].record:
                break
            new.append(motions[at : at + 2])
        else:
            segments.clear()
        for since, record in reversed(new):
            if segments and segments[-1].tick == since:  # a frame can have a state and a move
                segments.pop()
            segments.append(Segment(since, record, segments[-1] if segments else None, self._clock))
        self._segments = tuple(segments)


class ClientView:
    """`entities` is everything in view but `me`, and is always the same dictionary."""

    def __init__(self) -> None:
        self.me: Entity | None = None
        """The player itself, from the first frame on."""
        self.entities: dict[int, Entity] = {}
        self.view: View | None = None
        self.camera: Camera | None = None
        self.zone = MAIN
        self.map_size: tuple[float, float] | None = None
        """None on `main`, whose size is in the welcome."""
        self.terrain: KnownTerrain | None = None
        self._own_id = -1
        self._pending: set[int] = set()
        self._clock = Timeline(-1, 1.0)

    @property
    def tick(self) -> int:
        """The tick of the newest frame, or -1 before the first."""
        return self._clock.tick

    def _begin(self, own_id: int, tick_rate: float, version: int) -> None:
        self._own_id = own_id
        self._motion, self._move = (MOTION_1, MOVE_1) if version == 1 else (MOTION, MOVE)
        self._clock.tick_rate = tick_rate

    def _update_view(self, message: FrameMessage) -> Frame:
        events = [*map(_event_of, message.events)] if message.events else []
        frame = Frame(message.tick, [], [], message.snapshot, {}, events, message.destroyed)
        if message.left or message.snapshot:
            self._remove(message, frame)
        tick = self._clock.tick = message.tick
        try:
            for entity_id, motion, kind, props in message.states:
                self._apply_state((entity_id, *self._motion.unpack(motion)), kind, props, frame)
            if message.moves:
                find, kept = self.entities.get, 2 * MOTIONS_KEPT - 2
                for record in self._move.iter_unpack(message.moves):
                    entity = find(record[0]) or self._known(record[0])
                    entity._past = (entity._since, entity._motion) + entity._past[:kept]  # noqa: RUF005
                    entity._motion = record
                    entity._since = tick
        except struct.error as error:
            raise ProtocolError(f"frame {tick} has a broken motion record: {error}") from None
        for entity_id, change in message.changes:
            entity = self._known(entity_id)
            props = change if isinstance(change, dict) else edited(entity._originals, change)
            self._change(entity, props, frame)
        for entry in message.view:
            self.camera, shape = entry.camera, entry.shape
            self.view = None if shape is None else View(entry.radius, entry.leave_radius, shape)
            self.zone = MAIN if entry.map is None else Zone(*entry.map[:2])
            self.map_size = None if entry.map is None else entry.map[2:]
            if (sent := entry.terrain) is not None:
                self.terrain = KnownTerrain(sent, tick, self.terrain) if sent.cell else None
        if self.me is None:
            raise ProtocolError(f"frame {tick} does not hold the player itself")
        if message.snapshot:
            self._drop_lost_properties(self.me, message)
        return frame

    def _drop_lost_properties(self, me: Entity, snapshot: FrameMessage) -> None:
        """A snapshot restates all that the player has, so a deploy has removed any other."""
        restated = [props for entity_id, _, _, props in snapshot.states if entity_id == me.id]
        restated += [c for owner, c in snapshot.changes if owner == me.id and isinstance(c, dict)]
        for name in set(me.props).difference(*restated):
            del me.props[name]

    def _remove(self, message: FrameMessage, frame: Frame) -> None:
        gone = [entity_id for entity_id in message.left if entity_id != self._own_id]
        if message.snapshot:
            staying = {*(state[0] for state in message.states), *message.pending}.difference(gone)
            gone = [entity_id for entity_id in self.entities if entity_id not in staying]
        stopped = replace(self._clock, has_stopped=True)
        for entity_id in gone:
            if entity := self.entities.pop(entity_id, None):
                entity._clock = stopped
                frame.left.append(entity_id)
            elif entity_id not in self._pending:
                raise ProtocolError(f"entity {entity_id} left at tick {frame.tick} unseen")
        frame.destroyed = [entity_id for entity_id in frame.destroyed if entity_id in frame.left]
        if message.snapshot:
            self._pending = set(message.pending)

    def _apply_state(
        self, record: tuple[Any, ...], kind: str, props: dict[str, Any], frame: Frame
    ) -> None:
        own = record[0] == self._own_id
        entity = self.me if own else self.entities.get(record[0])
        if entity is None:
            entity = Entity(record, kind, props, self._clock)
            if own:
                self.me = entity
            else:
                self.entities[entity.id] = entity
                frame.entered.append(entity.id)
            return
        past = entity._since, entity._motion, *entity._past[: 2 * MOTIONS_KEPT - 2]
        entity._past = past if entity._since <= frame.tick else ()  # ticks can fall at a resume
        entity.kind, entity._motion, entity._since = kind, record, frame.tick
        self._change(entity, props, frame)
        if not own:  # the player's state leaves out its owner-only properties
            for name in entity.props.keys() - props.keys():
                del entity.props[name]

    def _change(self, entity: Entity, props: dict[str, Any], frame: Frame) -> None:
        old = entity.props
        remember(entity._originals, props)
        new = {name: v for name, v in props.items() if name not in old or not same(old[name], v)}
        old.update(props)
        if new:
            frame.changed.setdefault(entity.id, {}).update(new)

    def _known(self, entity_id: int) -> Entity:
        entity = self.me if entity_id == self._own_id else self.entities.get(entity_id)
        if entity is None:
            raise ProtocolError(
                f"frame {self.tick} updates entity {entity_id}, which is not in view"
            )
        return entity
