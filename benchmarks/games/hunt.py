"""A small role-playing game, which uses most of the API: terrain, paths, follows, traps and hooks.

Wolves roam around their dens, notice heroes by a trap, chase and bite them, and leave loot. Guards
walk a beat and count the heroes in their view. Heroes strike what is nearest and fill their bags.
"""

from random import Random
from typing import TypedDict

from worldshard import (
    Entity,
    Game,
    Login,
    Player,
    Terrain,
    View,
    command,
    message,
    owner,
    public,
    server,
)

CELL = 4
BAG_SLOTS = 40


class Item(TypedDict):
    name: str
    count: int


class Hero(Player):
    hp: int = public(100)
    bag: list[Item] = owner([{"name": f"item {slot}", "count": 0} for slot in range(BAG_SLOTS)])

    def on_spawn(self) -> None:
        self.every(self.random.uniform(1.5, 2.5), self.heal)

    def heal(self) -> None:
        self.hp = min(100, self.hp + 5)

    def on_move(self, x: float, y: float) -> None:
        self.navigate_to(x, y)

    @command
    def strike(self) -> bool:
        wolves = [wolf for wolf in self.nearby(Wolf, 8, limit=3) if self.has_line_of_sight(wolf)]
        for wolf in wolves:
            self.send(wolf.id, Wolf.wound, damage=self.random.randint(5, 15))
        if wolves:
            self.emit("strike")
        return bool(wolves)

    @message
    def wound(self, damage: int) -> None:
        self.hp = max(1, self.hp - damage)

    @message
    def receive(self, slot: int) -> None:
        self.bag[slot]["count"] += 1


class Wolf(Entity):
    hp: int = public(30)
    den: tuple[float, float] = server((0.0, 0.0))
    speed = 4.0

    def on_spawn(self) -> None:
        self.den = self.position
        self.set_trap(6, enter=self.notice)
        self.every(self.random.uniform(0.8, 1.2), self.think)

    def notice(self, hero: Hero) -> None:
        if self.following is None:
            self.follow(hero, distance=1.5)

    def think(self) -> None:
        prey = None if self.following is None else self.find(Hero, self.following)
        if prey is not None and self.distance_to(self.den) < 25:
            if self.distance_to(prey) < 3:
                self.send(prey.id, Hero.wound, damage=3)
        elif self.following is not None or self.random.random() < 0.3:
            x, y = self.den
            self.navigate_to(x + self.random.uniform(-10, 10), y + self.random.uniform(-10, 10))

    @message
    def wound(self, damage: int) -> None:
        self.hp -= damage
        if self.hp <= 0:
            self.destroy()
            self.spawn(Loot(at=self.position))
            self.spawn(Wolf(at=self.den))


class Loot(Entity):
    def on_spawn(self) -> None:
        self.set_trap(8, enter=self.give)
        self.after(10, self.rot)

    def rot(self) -> None:
        self.destroy()

    def give(self, hero: Hero) -> None:
        self.send(hero.id, Hero.receive, slot=self.random.randrange(BAG_SLOTS))
        self.destroy()


class Guard(Entity):
    first_view = View(20)
    heroes: int = public(0)
    post: tuple[float, float] = server((0.0, 0.0))

    def on_spawn(self) -> None:
        self.post = self.position
        self.walk_on()

    def walk_on(self) -> None:
        x, y = self.post
        if not self.navigate_to(x + self.random.uniform(-20, 20), y + self.random.uniform(-20, 20)):
            self.after(1, self.walk_on)

    def on_arrive(self) -> None:
        self.after(2, self.walk_on)

    def on_enter(self, other: Hero) -> None:
        self.heroes += 1

    def on_leave(self, other: Hero) -> None:
        self.heroes -= 1


class Hunt(Game):
    wolves: int = 5000
    guards: int = 500

    def terrain(self, layer: int) -> Terrain:
        """A tenth of the cells are rocks, but for every fourth row, where everyone starts."""
        random, columns, rows = Random(0), int(self.width // CELL), int(self.height // CELL)
        blocked = [
            [row % 4 != 0 and random.random() < 0.13 for _ in range(columns)] for row in range(rows)
        ]
        return Terrain(blocked, cell=CELL)

    def populate(self) -> None:
        for kind in [Wolf] * self.wolves + [Guard] * self.guards:
            self.spawn(kind(at=self.anywhere()))

    def new_player(self, login: Login) -> Player:
        return Hero(at=self.anywhere())

    def anywhere(self) -> tuple[float, float]:
        row = 4 * self.random.randrange(int(self.height // CELL) // 4)
        return self.random.uniform(0, self.width - CELL), (row + 0.5) * CELL
