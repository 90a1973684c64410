"""A game for the viewer's tests: arguments of every type, and every way for a move to fail."""

from dataclasses import dataclass
from enum import Enum, Flag
from typing import Annotated, Literal

from pydantic import Field

from worldshard import Entity, Game, Player, Refused, Terrain, command, owner, public

WALLS = Terrain.from_text(
    """
    ..........
    ..........
    ......#...
    ......#...
    ......#...
    ......#...
    ......#...
    ..........
    ..........
    ..........
    """,
    cell=10,
)


class Metal(Enum):
    TIN = 1
    GOLD = 2


class Finish(Flag):
    POLISHED = 1
    ENGRAVED = 4


@dataclass
class Part:
    name: str
    sizes: list[float]
    spare: bool = False


class Anvil(Entity):
    name: str = public("")


class Smith(Player):
    speed = 30.0
    name: str = public("")
    gait: str = owner("straight")
    paid: int = owner(0)

    def on_move(self, x: float, y: float) -> None:
        if self.gait == "straight":
            self.move_to(x, y)
        elif self.gait == "around":
            self.navigate_to(x, y)

    @command
    def walk(self, gait: Literal["straight", "around", "deaf"], speed: float = 30.0) -> None:
        self.gait, self.speed = gait, speed

    @command
    def forge(
        self,
        label: Annotated[str, Field(max_length=12)],
        count: Annotated[int, Field(ge=1, le=9)],
        metal: Metal,
        parts: list[Part],
        finish: Finish = Finish.POLISHED,
        heat: float | None = 1.5,
    ) -> str:
        """Make <b>something</b>.

        It says what it was given.
        """
        made = [(part.name, part.sizes, part.spare) for part in parts]
        return f"{label!r} {count} {metal.name} {made} {finish.value} {heat}"

    @command
    def store(self, shelves: dict[str, str], mark: bytes, at: tuple[float, float]) -> str:
        return f"{shelves} {mark!r} {[round(n) for n in at]}"

    @command
    def stamp(
        self, serials: list[int], marks: list[bytes], metals: list[Metal]
    ) -> tuple[str, float]:
        return f"{serials} {marks} {[metal.name for metal in metals]}", 0.123456

    @command
    def strike(self, anvil: int, times: int) -> str:
        if (found := self.find(Anvil, anvil)) is None:
            raise Refused("that is no anvil")
        return f"{found.name} {times}"

    @command
    def pay(self, amount: int) -> int:
        if amount > 100:
            raise Refused("that is too much")
        self.paid += amount
        return self.paid

    @command
    def pay_and_go(self) -> None:
        self.paid += 1
        self.kick("the shop is closing")


class Workshop(Game):
    def terrain(self, layer: int) -> Terrain:
        return WALLS

    def populate(self) -> None:
        self.spawn(Anvil(at=(25, 45), name="old anvil"))

    def new_player(self, login) -> Player:
        if login.options.get("guild") == "thieves":
            raise Refused("that guild is not welcome")
        return Smith(at=(45, 45), name=login.name)
