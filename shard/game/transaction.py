"""A transaction collects the effects of one handler or hook. They count only if that returns."""

from collections.abc import Callable
from random import Random
from typing import Any

from shard.entities.course import Course
from shard.entities.leg import Leg
from shard.entities.owned import OwnedEntity
from shard.game.context import ShardContext
from shard.messages.storage import Mail


class Transaction:
    """The transaction of the game object, which can only spawn and send."""

    __slots__ = ("_random", "context", "id", "mail", "seed", "spawns")

    def __init__(self, context: ShardContext, entity: int, seed: int = 0) -> None:
        self.context = context
        self.seed = seed or entity
        """The entity whose randomness it draws on."""
        self.id = entity
        self.spawns: list[OwnedEntity] = []
        self.mail: list[Mail] = []
        self._random: Random | None = None

    @property
    def random(self) -> Random:
        self._random = self._random or self.context.random_for(self.seed)
        return self._random

    @property
    def now(self) -> float:
        return self.context.time.now

    @property
    def game(self) -> Any:
        return self.context.game


class EntityTransaction(Transaction):
    """The transaction of an entity or a service. It starts with the stored values."""

    __slots__ = (
        *("owned", "sender", "handler", "writes", "motion", "destroyed", "kick"),
        *("events", "held_events", "own_events"),
        *("camera", "groups", "numbers_used", "revealed_to", "timers", "traps", "view"),
    )

    def __init__(self, context: ShardContext, owned: OwnedEntity, sender: int | None) -> None:
        super().__init__(context, owned.id)
        self.owned = owned
        self.sender = sender
        self.handler: Callable[..., Any] | None = None
        """The game's method, unless that is a hook."""
        self.writes: dict[str, Any] = {}
        self.motion: tuple[Leg, Course | None] | None = None
        self.view = owned.view
        self.camera = owned.camera
        self.groups = owned.groups
        self.revealed_to = owned.revealed_to
        self.timers = owned.timers
        self.traps = owned.traps
        self.numbers_used = owned.numbers_used
        self.events: list[bytes] = []
        self.held_events: list[bytes] = []
        self.own_events: list[bytes] = []
        self.destroyed = False
        self.kick: str | None = None

    def read(self, name: str) -> Any:
        if name in self.writes:
            return self.writes[name]
        value = self.owned.prop(name)
        if isinstance(value, list | dict | tuple):
            value = self.writes[name] = self.owned.kind.checks[name](value)
        return value

    def new_number(self) -> int:
        """A number for a timer or a trap."""
        self.numbers_used += 1
        return self.numbers_used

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
        return *self.leg.at(self.context.time.before), self.leg.z

    @property
    def velocity(self) -> tuple[float, float]:
        leg = self.leg.as_of(self.context.time.before)
        return leg.vx, leg.vy


class _NoTransaction:
    def __getattr__(self, name: str) -> Any:
        raise RuntimeError(
            "an entity or the game can act only as `self`, inside its own handlers and hooks; "
            "use self.now, self.random or self.spawn, or keep an id and send it a message"
        )

    def __setattr__(self, name: str, value: object) -> None:
        self.__getattr__(name)


NO_TRANSACTION: Any = _NoTransaction()
