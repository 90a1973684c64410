"""A strategy map: two teams, an army for each player, and fog of war.

A player is a commander without a body. Its client moves a camera, which shows only what the units
of its team see. Run it with `worldshard dev` in this folder.
"""

from __future__ import annotations

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from worldshard import (
    Entity,
    Game,
    Login,
    Player,
    Refused,
    View,
    command,
    event,
    message,
    owner,
    public,
    server,
    team,
)

BASES = {1: (100.0, 100.0), 2: (500.0, 500.0)}
RANGE = 12.0
PRICES = {"soldier": 10, "scout": 25}

Point = tuple[float, float]
Selection = Annotated[list[int], Field(max_length=500)]


@event
class Notice:
    """A word from the game."""

    text: str


class Unit(Entity):
    first_view = View(30)

    hp: int = public(20)
    commander: int = team(0)
    destination: Point | None = team(None)
    """Allies see where it is going. Enemies see only which way it walks."""
    enemies: list[int] = server([])

    team: int = public(0)

    def on_spawn(self) -> None:
        self.set_trap(RANGE, enter=self.engage, leave=self.disengage)

    @message
    def march(self, to: Point) -> None:
        self.destination = to
        self.move_to(*to)

    def on_arrive(self) -> None:
        self.destination = None

    def engage(self, other: Unit) -> None:
        if other.team != self.team:
            if not self.enemies:
                self.every(1, self.shoot)
            self.enemies.append(other.id)

    def disengage(self, other: Unit) -> None:
        self.enemies = [enemy for enemy in self.enemies if enemy != other.id]
        if not self.enemies:
            self.cancel(self.shoot)

    def shoot(self) -> None:
        self.send(self.enemies[0], Unit.hit, self.random.randint(3, 7))

    @message
    def hit(self, damage: int) -> None:
        self.hp -= damage
        if self.hp <= 0:
            self.destroy()

    def on_destroy(self) -> None:
        self.send(self.commander, Commander.bereaved)


class Soldier(Unit):
    speed = 8.0


class Scout(Unit):
    first_view = View(80)
    speed = 20.0
    hp = 5


class Commander(Player):
    seen = False
    game: ClassVar[Strategy]

    units: list[int] = owner([])
    supplies: int = owner(100)
    team: int = owner(0)

    def on_spawn(self) -> None:
        self.clear_view()
        self.set_camera(*self.position, 100, 100)
        for _ in range(self.game.soldiers):
            self.spawn_unit(Soldier)
        self.every(5, self.harvest)

    def on_join(self) -> None:
        self.subscribe("news")
        enemy = 3 - self.team
        x, y = BASES[enemy]
        goal = (
            f"Destroy the army of team {enemy} (in another tab) at {x:g}, {y:g}. "
            "Open order, select units, and choose a point."
        )
        self.emit_to_owner(Notice(goal))

    def on_move(self, x: float, y: float) -> None:
        """A commander stays at its base."""

    def harvest(self) -> None:
        self.supplies += 5

    def spawn_unit(self, kind: type[Unit]) -> int:
        x, y = self.position
        at = x + self.random.uniform(-20, 20), y + self.random.uniform(-20, 20)
        self.units.append(self.spawn(kind(at=at, team=self.team, commander=self.id)))
        return self.units[-1]

    @command
    def recruit(self, kind: Literal["soldier", "scout"]) -> int:
        """Spend supplies: 10 on a soldier, or 25 on a scout, which sees far. Return its id."""
        if self.supplies < PRICES[kind]:
            raise Refused(f"a {kind} costs {PRICES[kind]}")
        self.supplies -= PRICES[kind]
        return self.spawn_unit(Scout if kind == "scout" else Soldier)

    @command
    def order(self, units: Selection, x: float, y: float) -> None:
        """March these units to a point, in rows of ten. They shoot any enemy that comes near."""
        if not set(units) <= set(self.units):
            raise Refused("those are not all your units")
        for index, unit in enumerate(units):
            self.send(unit, Unit.march, (x + index % 10 * 2, y + index // 10 * 2))

    @message
    def bereaved(self) -> None:
        """The unit that sends this message has died."""
        self.units.remove(self.sender)
        if not self.units:
            self.publish("news", Notice(f"An army of team {self.team} has been destroyed."))


class Strategy(Game):
    soldiers: Annotated[int, Field(ge=0, le=2000)] = 40

    def new_player(self, login: Login) -> Player:
        side = login.options.get("team")
        if side not in list(BASES):
            raise Refused('choose a side with the option "team": {"team": 1} or {"team": 2}')
        return Commander(at=BASES[side], team=side)
