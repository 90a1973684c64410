"""An arena: everyone against everyone, with keys and a mouse.

Run `worldshard dev` in this folder, and open the address that it prints after "play". The page is
in web/.
"""

from __future__ import annotations

import math
from typing import Annotated, ClassVar

from arena_map import SPAWN_POINTS, WALLS
from pydantic import Field

from worldshard import (
    Entity,
    Game,
    Login,
    Player,
    Refused,
    Terrain,
    command,
    event,
    message,
    owner,
    public,
    server,
)

Point = tuple[float, float]
Coordinate = Annotated[float, Field(ge=-1000, le=1000)]

RUN_SPEED, BOLT_SPEED = 12.0, 50.0
SHOT_RANGE, SLASH_RANGE, SLASH_ANGLE = 40.0, 7.0, math.radians(100)
SHOT_DAMAGE, SLASH_DAMAGE, BOLT_DAMAGE = 20, 45, 30
RESPAWN_SECONDS = 2.0


@event
class Hurt:
    damage: int


@event
class Notice:
    text: str


@event
class Shot:
    to: Point


@event
class Slash:
    to: Point


class Fighter(Entity):
    game: ClassVar[Arena]
    hit_radius = 1.0
    speed = RUN_SPEED

    name: str = public("")
    health: int = public(0)
    score: int = public(0)

    def on_spawn(self) -> None:
        self.health = self.game.health

    @message
    def hurt(self, damage: int, attacker: int) -> None:
        if self.health == 0:
            return
        self.health = max(self.health - damage, 0)
        self.emit(Hurt(damage))
        if self.health == 0:
            self.speed = 0
            self.send(attacker, Fighter.scored)
            self.after(RESPAWN_SECONDS, self.respawn)

    @message
    def scored(self) -> None:
        self.score += 1

    def respawn(self) -> None:
        self.health, self.speed = self.game.health, RUN_SPEED
        self.teleport(*self.random.choice(SPAWN_POINTS))

    def towards(self, aim: Point, distance: float) -> Point:
        """The point at that distance, on the line from here through `aim`."""
        x, y = self.position
        angle = math.atan2(aim[1] - y, aim[0] - x)
        return x + distance * math.cos(angle), y + distance * math.sin(angle)

    def launch_bolt(self, aim: Point) -> None:
        self.spawn(Bolt(at=self.position, thrower=self.id, goal=self.towards(aim, SHOT_RANGE)))


class Bolt(Entity):
    """It takes time to arrive, so it can be dodged."""

    thrower: int = server(0)
    goal: Point = server((0.0, 0.0))

    def on_spawn(self) -> None:
        (x, y), seconds = self.position, SHOT_RANGE / BOLT_SPEED
        self.set_velocity((self.goal[0] - x) / seconds, (self.goal[1] - y) / seconds)
        self.set_trap(Fighter.hit_radius, enter=self.strike)
        self.after(seconds, self.on_blocked)

    def strike(self, other: Fighter) -> None:
        if other.id != self.thrower and other.health > 0:
            self.send(other, Fighter.hurt, BOLT_DAMAGE, self.thrower)
            self.destroy()

    def on_blocked(self) -> None:
        self.destroy()


class Hero(Fighter, Player):
    """Each attack takes the point under the mouse, and is judged by what its client was drawing."""

    reload_seconds: float = owner(0.0)
    ready_at: float = server(0.0)

    def on_join(self) -> None:
        self.reload_seconds = self.game.reload_seconds
        self.emit_to_owner(Notice("Knock others down to score. The arena's own page is at /play/."))

    @command
    def shoot(self, x: Coordinate, y: Coordinate) -> int | None:
        """Hit the first fighter on the line at once, and return its id."""
        self.begin_attack()
        end = self.towards((x, y), SHOT_RANGE)
        in_line = self.along_ray(Fighter, end, rewind=True)
        target = next((other for other in in_line if other.health > 0), None)
        self.emit(Shot(target.position if target else WALLS.furthest(self.position, end)))
        if target is None:
            return None
        self.send(target, Fighter.hurt, SHOT_DAMAGE, self.id)
        return target.id

    @command
    def slash(self, x: Coordinate, y: Coordinate) -> list[int]:
        """Hit everyone in a short cone, and return their ids."""
        self.begin_attack()
        end = self.towards((x, y), SLASH_RANGE)
        targets = self.in_cone(Fighter, end, SLASH_ANGLE, rewind=True)
        self.emit(Slash(end))
        for target in targets:
            self.send(target, Fighter.hurt, SLASH_DAMAGE, self.id)
        return [target.id for target in targets]

    @command
    def throw(self, x: Coordinate, y: Coordinate) -> None:
        """Throw a bolt, which takes time to arrive."""
        self.begin_attack()
        self.launch_bolt((x, y))

    def begin_attack(self) -> None:
        if self.health == 0:
            raise Refused("you are down")
        # Jitter brings two attacks closer than they were made, so one may come a little early.
        if self.now < self.ready_at - self.reload_seconds / 2:
            raise Refused("not ready yet")
        self.ready_at = max(self.ready_at, self.now) + self.reload_seconds


class Bot(Fighter):
    """It roams, and throws bolts at the nearest player that it can see."""

    def on_spawn(self) -> None:
        super().on_spawn()
        self.roam()
        self.every(self.random.uniform(2, 3), self.attack)

    def respawn(self) -> None:
        super().respawn()
        self.after(0.2, self.roam)

    def roam(self) -> None:
        self.wander(40, pause=(0.3, 1.5))

    def attack(self) -> None:
        if self.health == 0:
            return
        for hero in self.nearby(Hero, 25):
            if hero.health > 0 and self.has_line_of_sight(hero):
                self.launch_bolt(hero.position)
                break


class Arena(Game):
    bots: Annotated[int, Field(ge=0, le=200)] = 6
    health: Annotated[int, Field(ge=1)] = 100
    reload_seconds: Annotated[float, Field(ge=0)] = 0.3

    def terrain(self, layer: int) -> Terrain:
        return WALLS

    def populate(self) -> None:
        for number in range(self.bots):
            self.spawn(Bot(at=SPAWN_POINTS[number % len(SPAWN_POINTS)], name=f"bot {number + 1}"))

    def new_player(self, login: Login) -> Player:
        """On a local world, the login option `at` may choose a free place to start."""
        match login.options.get("at"):
            case [int(x) | float(x), int(y) | float(y)] if self.local and WALLS.is_free((x, y)):
                return Hero(at=(x, y), name=login.name)
        return Hero(at=self.random.choice(SPAWN_POINTS), name=login.name)
