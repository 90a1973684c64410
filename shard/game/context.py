"""What the entity API needs of the region that it runs in."""

from collections.abc import Container
from dataclasses import dataclass
from hashlib import blake2b
from typing import TYPE_CHECKING
from uuid import UUID

from shard.clock import GameTime
from shard.entities.leg import Leg
from shard.entities.next_commit import NextCommit
from shard.entities.owned import EntitiesById, OwnedEntity, PlayerSession
from shard.maps import MAIN, Maps, Zone, checked_facing
from shard.messages.storage import INSTANCES_OF, NOBODY, Mail, Purpose
from shard.schema.events import DeclaredEvents
from shard.schema.handlers import Handler
from shard.schema.kinds import Kinds
from shard.settings import WorldSettings

if TYPE_CHECKING:  # a game's import loads no kernels
    from shard.entities.round_trips import RoundTrips
    from shard.interest.hits import HitQueries
    from shard.interest.queries import GameQueries
    from shard.movement.planner import WalkPlanner


@dataclass
class ShardContext:
    settings: WorldSettings
    maps: Maps
    time: GameTime
    queries: "GameQueries"
    hits: "HitQueries"
    planner: "WalkPlanner"
    round_trips: "RoundTrips"
    _kinds: Kinds
    _next_commit: NextCommit
    _entities: EntitiesById
    _nonce: bytes
    """Random, and new for each process."""
    _tasks: int = 0
    spawned: int = 0
    """By the handler that set off the `on_spawn` which is running, and by the hooks since then."""
    unplaced: int = 0
    """Those of them that the region has yet to take in."""
    limits_spawns: bool = True
    logged_out: Container[int] = ()
    """The logged-out players that calls from outside are running on."""

    @property
    def events(self) -> DeclaredEvents:
        return self._kinds.events

    def check_room(self, spawns: int) -> None:
        """Raise unless a handler that has spawned so many may spawn one more."""
        settings = self.settings
        if self.limits_spawns and self.spawned + spawns >= settings.max_spawns:
            raise RuntimeError(
                f"one handler, with the on_spawn hooks that it sets off, can spawn "
                f"{settings.max_spawns:,} entities at most (world.max_spawns)"
            )
        if (
            self.limits_spawns
            and len(self._entities) + self.unplaced + spawns >= settings.max_entities
        ):
            raise RuntimeError(
                f"this region is full: it can own {settings.max_entities:,} entities at most "
                "(world.max_entities)"
            )

    def build(
        self, entity: object, zone: Zone, instance_id: int, entity_id: int | None = None
    ) -> OwnedEntity:
        """The entity that a call like `Wolf(at=(1, 2))` describes. It is not in the world yet."""
        if "_blueprint" not in getattr(entity, "__dict__", ()):
            raise TypeError(f"cannot spawn {entity!r}; describe a new one, as in Wolf(at=(1, 2))")
        at, given = vars(entity)["_blueprint"]
        kind = self._kinds.named(type(entity).__name__)
        if named := {k: given[k] for k in Zone._fields if k in given and k not in kind.checks}:
            given = {name: value for name, value in given.items() if name not in named}
            there = self.maps.zone(zone, named.get("map"), named.get("instance"))
            zone, instance_id = there, instance_id if there == zone else 0
        leg = Leg.standing(*self.maps[zone.map].on_map(at), self.time.before)
        if "facing" in given and "facing" not in kind.checks:
            given = dict(given)
            leg = leg.turned(checked_facing(given.pop("facing")))
        props = kind.defaults | {name: kind.checked(name, value) for name, value in given.items()}
        owned = OwnedEntity.new(entity_id or self._next_commit.new_id(), kind, props)
        owned.packed_leg, owned.view = leg.pack(), kind.cls.first_view
        owned.zone, owned.instance_id = zone, instance_id
        if kind.is_player:
            owned.has_world_view = owned.view is None
            owned.view, owned.session = owned.view or self.settings.view, PlayerSession()
        return owned

    def new_task(self, sender: int, handler: Handler, arguments: bytes) -> Mail:
        """Its key is not an id, because a store that is restored gives those out again."""
        if self._kinds.task_handlers.get(handler.name) is not handler:
            raise TypeError(
                f"workers could not find the task {handler.name}; define it at the top of a "
                "module, and import it at the top of the game's"
            )
        self._tasks += 1
        key = UUID(bytes=blake2b(b"%b %d" % (self._nonce, self._tasks)).digest()[:16], version=4)
        return Mail(sender, NOBODY, handler.name, arguments, Purpose.TASK, name=str(key))

    def expect_service(self, kind_name: str, name: str) -> None:
        """Give the store what it needs to find this service, or to make it unless an instance."""
        services, address = self._next_commit.draft.services, f"{kind_name}:{name}"
        if address in services:
            return
        if kind_name.startswith(INSTANCES_OF):
            self.maps.zone(MAIN, kind_name[1:], name)  # raises if there can be no such instance
            services[address] = b""
        else:
            kind = self._kinds.named(kind_name)
            if not kind.is_service:
                raise TypeError(f"{kind_name} is not a Service")
            if kind in self._kinds.instances.values():
                raise TypeError(f"the address of an instance is {kind_name}.named(name)")
            new = OwnedEntity.new(NOBODY, kind, kind.defaults | {"name": name})
            services[address] = new.to_record(None).state

    def new_instance(self, zone: Zone) -> bytes:
        """The state with which the store is to make its `Instance`."""
        by_map = self._kinds.instances
        kind = by_map.get(zone.map) or by_map[""]
        new = OwnedEntity.new(NOBODY, kind, kind.defaults | {"name": zone.instance})
        new.zone = zone
        return new.to_record(None).state
