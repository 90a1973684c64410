"""A transaction collects the effects of one handler or hook. They count only if that returns."""

from collections.abc import Callable
from random import Random
from typing import Any

import msgspec

from shard.cameras import Camera
from shard.entities.course import Course
from shard.entities.leg import Leg
from shard.entities.owned import OwnedEntity, Timer, Trap
from shard.game.context import ShardContext
from shard.game.table_edits import TableEdit
from shard.maps import MAIN, MapSettings, Zone
from shard.messages.channels import Line
from shard.messages.storage import Mail
from shard.messages.walls import WallEdit
from shard.schema.read_only import SCALARS
from shard.schema.records import record_class
from shard.schema.tracking import Touched, Tracked, roll_back, tracked, watch_heap
from shard.views import View


class Lines(msgspec.Struct, eq=False, gc=False):
    """What a handler has published on channels."""

    lines: list[Line] = []
    size: int = 0


class Transaction(msgspec.Struct, eq=False, gc=False):
    """What the transactions of entities and of the game object have in common."""

    context: ShardContext
    game: Any
    now: float
    random: Random
    id: int
    spawns: list[OwnedEntity]
    mail: list[Mail]

    def describe(self) -> str:
        """The class and the method that are running."""
        return type(self.game).__name__

    def published(self) -> Lines:
        """Its handler's lines so far. Each kind of transaction keeps them in its own way."""
        raise NotImplementedError

    @property
    def whereabouts(self) -> tuple[Zone, int]:
        """The zone and the `instance_id` that its spawns have by default."""
        return MAIN, 0

    @property
    def own_instance(self) -> tuple[Zone, int]:
        """Like `whereabouts`, but it has not left before its handler returns."""
        return MAIN, 0


class GameTransaction(Transaction):
    """The transaction of the game object, which can only spawn, send and publish."""

    lines: Lines = msgspec.field(default_factory=Lines)

    def published(self) -> Lines:
        return self.lines


class Staged(msgspec.Struct, eq=False, gc=False):
    """What few handlers change. It starts with the entity's stored values."""

    view: View | None
    camera: Camera | None
    groups: tuple[str, ...]
    revealed_to: tuple[int, ...]
    timers: tuple[Timer, ...]
    traps: tuple[Trap, ...]
    numbers_used: int
    channels: dict[str, float] | None
    zone: Zone
    may_steer: bool | None
    events: list[bytes] = []
    held_events: list[bytes] = []
    own_events: list[bytes] = []
    kick: str | None = None
    tables: dict[str, TableEdit] | None = None
    lines: Lines | None = None
    walls: list[WallEdit] | None = None
    wall_cells: int = 0

    def new_number(self) -> int:
        """A number for a timer or a trap."""
        self.numbers_used += 1
        return self.numbers_used


class EntityTransaction(Transaction):
    """The transaction of an entity or a service."""

    owned: OwnedEntity
    sender: int | None
    handler: Callable[..., Any] | None
    """The game's method, unless that is a hook."""
    hook: str = ""
    writes: dict[str, Any] = {}
    touched: Touched = {}
    motion: tuple[Leg, Course | None] | None = None
    destroyed: bool = False
    staged: Staged | None = None

    @property
    def method_name(self) -> str:
        return getattr(self.handler, "__name__", self.hook)

    def describe(self) -> str:
        return f"{self.owned.kind.name}.{self.method_name}"

    def stage(self) -> Staged:
        if self.staged is None:
            e = self.owned
            self.staged = Staged(
                e.view,
                e.camera,
                e.groups,
                e.revealed_to,
                e.timers,
                e.traps,
                e.numbers_used,
                e.channels,
                e.zone,
                e.may_steer,
            )
        return self.staged

    def published(self) -> Lines:
        staged = self.stage()
        staged.lines = staged.lines or Lines()
        return staged.lines

    @property
    def latest(self) -> Staged | OwnedEntity:
        """For reading what can be staged."""
        return self.staged or self.owned

    @property
    def zone(self) -> Zone:
        return self.latest.zone

    @property
    def zone_of_others(self) -> Zone:
        """Where the entities are that its queries and its enter hooks find."""
        return self.context.queries.zone_around(self.owned)

    @property
    def whereabouts(self) -> tuple[Zone, int]:
        zone = self.latest.zone
        return self.own_instance if zone == self.owned.zone else (zone, 0)

    @property
    def own_instance(self) -> tuple[Zone, int]:
        owned, zone, latest = self.owned, self.owned.zone, self.latest.zone
        if owned.session and latest is not zone and latest == zone:  # it has entered anew
            return zone, 0
        return zone, owned.id if owned.kind.is_service and zone.instance else owned.instance_id

    @property
    def map(self) -> MapSettings:
        return self.context.maps[(self.staged or self.owned).zone.map]

    @property
    def layer(self) -> int:
        """As `Layers` numbers it."""
        layer: int = self.read("layer")
        layers = self.context.planner.layers
        return layer if layers.has_one_map else layers.number(self.latest.zone, layer)

    def table(self, name: str) -> TableEdit:
        staged = self.stage()
        edits = staged.tables = staged.tables or {}
        if name not in edits:
            assert self.owned.tables is not None
            edits[name] = TableEdit(self.owned.tables[name])
        return edits[name]

    def roll_back(self) -> None:
        """Undo what its handler has changed in place."""
        roll_back(self.touched.values())
        if self.staged is not None and self.staged.tables:
            for edit in self.staged.tables.values():
                edit.roll_back()

    def read(self, name: str) -> Any:
        if name in self.writes:
            return self.writes[name]
        owned = self.owned
        value = owned.props[name] if name in owned.props else owned.kind.built_in[name]
        if type(value) in SCALARS or name not in owned.kind.shapes:
            return value
        shape = owned.kind.shapes[name]
        if shape is None:
            if isinstance(value, list | dict | tuple | set) or record_class(type(value)):
                value = self.writes[name] = owned.kind.checks[name](value)
            return value
        if not isinstance(value, Tracked):
            value = owned.props[name] = tracked(value, shape, owned.id, name)
        return watch_heap(value) if shape.may_be_heap else value

    @property
    def connected(self) -> bool:
        return self.owned.connected

    @property
    def watched(self) -> bool:
        return self.context.queries.watched(self.owned)

    @property
    def leg(self) -> Leg:
        return self.owned.leg if self.motion is None else self.motion[0]

    @property
    def course(self) -> Course | None:
        return self.owned.course if self.motion is None else self.motion[1]

    @property
    def place(self) -> tuple[float, float, float]:
        leg = self.leg
        x, y = leg.at(self.context.time.before)
        return x, y, leg.z

    @property
    def velocity(self) -> tuple[float, float]:
        leg = self.leg.as_of(self.context.time.before)
        return leg.vx, leg.vy

    @property
    def facing(self) -> float:
        return self.leg.facing


def hook(name: str, *arguments: object) -> Callable[[Any], object]:
    """The code that runs an entity's method of this name."""

    def run(entity: Any) -> object:
        entity._current_transaction.hook = name
        return getattr(entity, name)(*arguments)

    return run


class _NoTransaction:
    def __getattr__(self, name: str) -> Any:
        raise RuntimeError(
            "an entity or the game can act only as `self`, inside its own handlers and hooks; "
            "use self.now, self.random or self.spawn, or keep an id and send it a message"
        )

    def __setattr__(self, name: str, value: object) -> None:
        self.__getattr__(name)


NO_TRANSACTION: Any = _NoTransaction()
