"""A transaction collects the effects of one handler or hook. They count only if that returns."""

from collections.abc import Callable
from random import Random
from typing import TYPE_CHECKING, Any, Protocol

from shard.clock import Moment
from shard.entities.course import Course
from shard.entities.leg import Leg
from shard.entities.resident import Resident
from shard.messages.storage import Mail
from shard.settings import WorldSettings

if TYPE_CHECKING:
    from shard.game.entity import Entity
    from shard.game.game import Game
    from shard.play.surroundings import Surroundings


class ShardContext(Protocol):
    """What game code can learn of the shard that it runs on."""

    settings: WorldSettings
    game: "Game"
    surroundings: "Surroundings"

    @property
    def moment(self) -> Moment: ...

    def random_for(self, entity: int) -> Random: ...

    def build(self, entity: "Entity") -> Resident: ...

    def expect_service(self, kind: str, name: str) -> None: ...


class Transaction:
    """The game object's."""

    __slots__ = ("_random", "actor", "context", "mail", "seed", "spawns")

    def __init__(self, context: ShardContext, actor: int, seed: int = 0) -> None:
        self.context = context
        self.seed = seed or actor
        """The entity whose randomness it draws on."""
        self.actor = actor
        self.spawns: list[Resident] = []
        self.mail: list[Mail] = []
        self._random: Random | None = None

    @property
    def random(self) -> Random:
        self._random = self._random or self.context.random_for(self.seed)
        return self._random

    @property
    def now(self) -> float:
        return self.context.moment.now

    @property
    def game(self) -> "Game":
        return self.context.game


class EntityTransaction(Transaction):
    """An entity's or a service's. It starts with the resident's values and may replace them."""

    __slots__ = (
        *(
            "destroyed",
            "events",
            "handler",
            "held_events",
            "kick",
            "motion",
            "own_events",
            "resident",
            "sender",
            "writes",
        ),
        *("camera", "groups", "numbers_used", "revealed_to", "timers", "traps", "view"),
    )

    def __init__(self, context: ShardContext, resident: Resident, sender: int | None) -> None:
        super().__init__(context, resident.id)
        self.resident = resident
        self.sender = sender
        self.handler: Callable[..., Any] | None = None
        """The game's method, unless that is a hook."""
        self.writes: dict[str, Any] = {}
        self.motion: tuple[Leg, Course | None] | None = None
        self.view = resident.view
        self.camera = resident.camera
        self.groups = resident.groups
        self.revealed_to = resident.revealed_to
        self.timers = resident.timers
        self.traps = resident.traps
        self.numbers_used = resident.numbers_used
        self.events: list[bytes] = []
        self.held_events: list[bytes] = []
        self.own_events: list[bytes] = []
        self.destroyed = False
        self.kick: str | None = None

    def read(self, name: str) -> Any:
        if name in self.writes:
            return self.writes[name]
        value = self.resident.trait(name)
        if isinstance(value, list | dict | tuple):
            value = self.writes[name] = self.resident.kind.checks[name](value)
        return value

    def new_number(self) -> int:
        """For a timer or a trap."""
        self.numbers_used += 1
        return self.numbers_used

    @property
    def connected(self) -> bool:
        return self.resident.connected

    @property
    def watched(self) -> bool:
        return self.context.surroundings.watched(self.resident)

    @property
    def leg(self) -> Leg:
        return self.resident.leg if self.motion is None else self.motion[0]

    @property
    def course(self) -> Course | None:
        return self.resident.course if self.motion is None else self.motion[1]

    @property
    def place(self) -> tuple[float, float, float]:
        return *self.leg.at(self.context.moment.before), self.leg.z

    @property
    def velocity(self) -> tuple[float, float]:
        leg = self.leg.as_of(self.context.moment.before)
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
