"""A game that uses every form of type, and has names that no client may learn: all say `secret`."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum, IntFlag
from typing import Annotated, Any, Literal, NamedTuple, NewType, NotRequired, TypedDict
from uuid import UUID

from pydantic import BaseModel, Field

from worldshard import (
    Entity,
    Game,
    Pending,
    Player,
    Service,
    command,
    event,
    external,
    message,
    owner,
    public,
    server,
    team,
)

Gold = NewType("Gold", int)


class Rarity(Enum):
    COMMON = "c"
    RARE = "r"


class Curse(IntFlag):
    SLOW = 1
    WEAK = 2


class Cell(NamedTuple):
    column: int
    row: int


class Note(TypedDict):
    text: str
    by: NotRequired[UUID]


class Rune(BaseModel):
    power: int = Field(1, gt=0, lt=10)


@dataclass
class Item:
    name: str
    rarity: Rarity = Rarity.COMMON
    runes: list[Rune] = field(default_factory=list)


@dataclass
class SecretPlan:
    secret_step: int = 0


@event
class LevelUp:
    """It has gained a level."""

    level: Annotated[int, Field(ge=1)]
    prize: Item | None = None


@event(name="hi there")
class Greeting:
    pass


class Creature(Entity):
    """The secret of this class is in its docstring."""

    hp: float = public(1.0)
    home: Cell = team(Cell(0, 0))
    secret_plan: SecretPlan = server(SecretPlan())
    secret_of_nobody: int = owner(0)

    @message
    def secret_message(self) -> int:
        return 1


class Wolf(Creature):
    curses: Curse = public(Curse.SLOW)


class SecretSpawner(Entity):
    seen = False


class SecretBoss(Creature):
    described = False


class Ghost(Entity):
    seen, described = False, True


class SecretBank(Service):
    secret_sum: int = server(0)


class Hero(Player):
    motto: str = public("a secret default")
    bag: dict[int, Item] = owner({})
    gold: Gold = owner(Gold(0))
    notes: tuple[Note, ...] = owner(())
    born: datetime | None = owner(None)

    @command(name="buy it")
    def secret_method(
        self,
        what: Literal["rope", 2],
        count: Annotated[int | None, Field(ge=1, le=9)] = None,
        rarity: Rarity = Rarity.RARE,
        tags: Annotated[frozenset[str], Field(max_length=3)] = frozenset(),
    ) -> Pending[int] | Item:
        """Buy something.

        It costs gold.
        """
        return Item("rope")

    @command
    def wait(self, time: timedelta, at: tuple[float, bytes]) -> dict[str, Any]:
        return {}

    @command
    def rest(self):
        pass

    @external
    def secret_grant(self) -> None:
        pass


class Described(Game):
    share_description: bool = False
    secret_setting: int = 0

    def new_player(self, login):
        return Hero(at=(10, 10), motto="")
