"""A game with every sort of value, and with names and text that could break generated code."""

from dataclasses import dataclass, field
from datetime import date, timedelta
from enum import Enum, Flag, IntEnum
from typing import Annotated, Literal, NamedTuple, NotRequired, TypedDict

from pydantic import Field

from worldshard import Entity, Game, Player, command, event, owner, public, server, team

TEXT = 'a "b" \\ */ <c> & {d} `${e}` \\u0022\n\r\u2028\u2029\x85\u202e\0 é 龍 🐉'


class Rarity(IntEnum):
    COMMON = 1
    RARE = 2


class Perks(Flag):
    SWIM = 1
    FLY = 2


Mood = Enum(
    "Mood",
    {
        TEXT: TEXT,
        "class": "a",
        "Class": "b",
        "value__": "c",
        "Mood": "d",
        "1st": "",
        "UNKNOWN": "e",
    },
)
Mixed = Enum("Mixed", {"HALF": 0.5, "HUGE": 2**63, "NOTHING": None, "WORD": "w", "YES": True})


class Spot(NamedTuple):
    x: float
    new: int


@dataclass
class Item:
    name: str
    count: int = 1
    rarity: Rarity = Rarity.COMMON
    tags: set[str] = field(default_factory=set)


@dataclass
class Sword:
    damage: int
    sort: Literal["sword"] = "sword"


@dataclass
class Shield:
    damage: int
    sort: Literal["shield"] = "shield"


Note = TypedDict(
    "Note", {"to-do": str, "Note": NotRequired[int], "ToString": NotRequired[str | None]}
)


@dataclass
class Promise:
    """Its name is TypeScript's."""


@dataclass
class String:
    string: str = ""


@event
class LevelUp:
    level: int
    prize: Item | None = None


@event(name='odd "*/ <event>')
class Client:
    name: str
    entity: int
    fields: list[int]


@event(name="item")
class Value:
    pass


class Beast(Entity):
    hp: int = public(30)
    orders: str = team("wait")
    secret: int = server(0)
    size: int = public(1)


class Wolf(Beast):
    wolf: bool = public(True)
    size: float = public(1.5)
    HP: int = public(31)


class System(Entity):
    pass


class Armoured(Entity):
    armour: String | str | list[int] | Rarity | float = public("hide")
    seed: Annotated[int, Field(ge=0, le=2**64 - 1)] = public(2**64 - 1)


class WarWolf(Wolf, Armoured):
    wolf: bool = team(True)


class delete(Entity):
    pass


class 龍(Entity):
    名前: str = public("竜")


class Visitor(Player):
    name: str = public("")

    @command
    def greet(self, times: Annotated[int, Field(ge=1, le=3)] = 1) -> str:
        return "hi" * times


class Hero(Visitor):
    gold: int = owner(5)
    plan: str = team("north")
    big: int = public(2**60)
    blob: bytes = public(b"\0\xff")
    scores: dict[int, float] = public({7: 1.5})
    stock: dict[Rarity, int] = public({Rarity.RARE: 3})
    spot: Spot = public(Spot(1.0, 2))
    pair: tuple[int, str] = public((1, "a"))
    single: tuple[int] = public((1,))
    eight: tuple[int, int, int, int, int, int, int, int] = public((1, 2, 3, 4, 5, 6, 7, 8))
    bag: list[Item] = owner([Item("rope", tags={"b", "a"})])
    perks: Perks = public(Perks.SWIM | Perks.FLY)
    mood: Mood = public(Mood(TEXT))
    mixed: Mixed = public(Mixed.HUGE)
    stance: Literal["calm", 'a "*/\n'] = public("calm")
    held: Sword | Shield | None = public(Shield(2))
    either: int | str = public("x")
    target: int | None = public(None)
    note: Note = public({"to-do": "nap"})
    born: date = public(date(2020, 2, 29))
    rest: timedelta = public(timedelta(seconds=1.5))
    promise: Promise = public(Promise())
    string: String = public(String())
    kind_: int = public(1)
    props: int = public(2)
    to_string: int = public(3)
    toString: int = public(4)
    hero: int = public(5)
    namespace: int = public(6)
    get_type: int = public(7)
    get_Hero: int = public(8)

    @command
    def stow(self, item: Item, times: int = 1) -> Item:
        self.bag += [item] * times
        self.emit(LevelUp(len(self.bag), item))
        return item

    stow.__doc__ = f"{TEXT}\n/// </summary>\n#error text"

    @command
    def hold(self, thing: Sword | Shield | None = Sword(9)) -> Sword | Shield | None:  # noqa: B008
        self.held = thing
        return thing

    @command
    def echo(
        self,
        blob: bytes,
        big: int,
        spot: Spot,
        mood: Mood,
        mixed: Mixed,
        perks: Perks,
        stance: Literal["calm", 'a "*/\n'],
        note: Note,
        by_mood: dict[Mood, list[int | None]],
    ) -> tuple[bytes, int, Spot, Mood, Mixed, Perks, str, Note, dict[Mood, list[int | None]]]:
        return blob, big, spot, mood, mixed, perks, stance, note, by_mood

    @command
    def count(self, by_number: dict[int, int]) -> int:
        return len(by_number)

    @command(name='say "*/ <it> \\ é')
    def say(self, params: str, Params: int = 0, *, default: str = TEXT, this: bool) -> str:
        self.emit(Client(params, Params, [1]))
        self.emit(Value())
        self.emit("undeclared", n=1)
        return default

    @command(name="close")
    def shut(self) -> None:
        pass

    @command(name="Close")
    def shut_too(self):
        return {"any": [1, None]}


class Ghost(Visitor):
    @command
    def haunt(self, whom: int) -> bool:
        return whom > 0


class Spectre(Ghost):
    @command
    def haunt(self, whom: int, loudly: bool | None = None) -> bool:
        return bool(loudly)


class Awkward(Game):
    def new_player(self, login):
        return (Ghost if login.name == "ghost" else Hero)(at=(50, 50), name=login.name)

    def populate(self):
        for kind in WarWolf, 龍:
            self.spawn(kind(at=(52, 50)))
