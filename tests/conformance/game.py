"""The game that the scenarios play. Each pair of a scenario and a client has a layer to itself."""

import datetime as dt
import enum
import math
import random
import uuid
from dataclasses import dataclass

import numpy as np

from worldshard import (
    Entity,
    Game,
    Instance,
    Login,
    Pending,
    Player,
    Refused,
    Terrain,
    command,
    message,
    owner,
    public,
    server,
    terrain_of,
)

SPEED = 7.3
CELL = 2.0
WALL = 100.0
"""A wall of one cell runs the whole width of `main`, with its lower side at this y."""

EDGES = [1 << bits for bits in (5, 7, 8, 15, 16, 31, 32, 53)]
"""Where msgpack or JavaScript needs another form of integer."""

SENDABLE = [
    *(None, True, False, 0, -(1 << 63), (1 << 63) - 1, (1 << 64) - 1),
    *(sign * edge + offset for edge in EDGES for sign in (1, -1) for offset in (-1, 0, 1)),
    *(0.1, -2.5, 1.0, -0.0, 1e300, 5e-324),
    *("", "x" * 31, "x" * 32, "é" * 128, '\ufeff\0"\\\n\u2028 雪 \U0001f43a'),
    *(b"", bytes(range(256)), [], {}, list(range(16)), [[[[[None]]]]]),
    {"z": 1, "a": [{"": 2}], "__proto__": {"constructor": 3}},
    {f"key {n}": n for n in range(16)},
]
RECEIVABLE = [
    *SENDABLE,
    *(math.nan, math.inf, -math.inf, {7: "seven", -1: "less", 1 << 40: "more"}),
    *("雪" * 10_000, bytes(30_000), [0] * 3_000),
]

Tree = dict[str, dict[int, list[str]]]


def first_tree() -> Tree:
    return {name: {n: [f"{name} {n}"] * 6 for n in range(3)} for name in ("oak", "__proto__")}


def change(tree: Tree, seed: int) -> None:
    """Make a few changes in place, which between them need every kind of edit."""
    dice = random.Random(seed)
    for _ in range(dice.randint(1, 3)):
        branch, key = tree[dice.choice(list(tree))], dice.randrange(5)
        if key not in branch:
            branch[key] = [f"new {seed}"] * 4
        elif dice.random() < 0.15:
            del branch[key]
        else:
            start = dice.randint(0, len(branch[key]))
            branch[key][start : start + dice.randrange(3)] = [f"leaf {seed}"] * dice.randrange(3)


def is_wall(map_name: str, column: int, row: int) -> bool:
    if map_name == "crypt":
        return (3 * column + 5 * row) % 7 == 0
    return row * CELL == WALL or (row * CELL > 150 and column * row % 11 == 3)


def walls(map_name: str, columns: int, rows: int) -> Terrain:
    cells = [[is_wall(map_name, column, row) for column in range(columns)] for row in range(rows)]
    return Terrain(np.array(cells), cell=CELL)


MAIN_WALLS, CRYPT_WALLS = walls("main", 450, 100), walls("crypt", 40, 25)


class Rarity(enum.Enum):
    COMMON = "common"
    RARE = "rare"


@dataclass
class Item:
    rarity: Rarity
    found: dt.datetime
    lasts: dt.timedelta
    serial: uuid.UUID
    tags: set[str]
    place: tuple[float, int]
    picture: bytes
    note: str | None = None


class Thing(Entity):
    hit_radius = 0.5
    age: int = public(0)
    secret: str = server("for the server alone")

    @message
    def roam(self) -> None:
        self.wander(25, speed=15)
        self.every(0.3, self.grow)

    def grow(self) -> None:
        self.age += 1

    @message
    def pace(self, points: list[tuple[float, float]]) -> None:
        self.patrol(points, speed=SPEED)

    @message
    def jump(self, x: float, y: float, altitude: float) -> None:
        self.teleport(x, y, altitude)

    @message
    def dart(self, points: list[tuple[float, float]]) -> None:
        """Appear at the first point, and pace from the very next tick on."""
        self.teleport(*points[0])
        self.after(0.05, self.pace, points[1:])

    @message
    def turn(self, facing: float) -> None:
        self.facing = facing

    @message
    def vanish(self) -> None:
        self.emit("farewell")
        self.destroy()

    @message
    def square(self, n: int) -> int:
        if n < 0:
            raise Refused("too low")
        return n * n

    @message
    def dither(self) -> Pending[int]:
        """Its reply never comes, since it is gone before it has the answer to its own request."""
        self.destroy()
        return self.ask(self.sender, Tester.nod)


class Tester(Player):
    speed = SPEED
    age: int = public(0)
    edits: int = public(0)
    tree: Tree = public({})
    item: Item | None = owner(None)
    fad: int = public(1)
    habit: int = owner(2)
    account: tuple[str, bool, str] = owner(("", False, ""))
    options: str = server("")
    ledger: list[int] = server([])
    counts: int = server(0)

    @message
    def nod(self) -> int:
        return 0

    @command
    def edit(self, n: int) -> int:
        """Changes the tree, and returns how often that was done."""
        self.ledger.append(n)
        if not self.tree:
            self.tree = first_tree()
        change(self.tree, n)
        self.edits += 1
        return self.edits

    @command
    def start_census(self) -> None:
        self.every(0.05, self.census)

    def census(self) -> None:
        """Tell the client what a query finds, which is what it should have seen a tick ago."""
        self.counts += 1
        for channel in self.channels:
            self.publish(channel, "count", number=self.counts)
        found = [[e.id, type(e).__name__, *e.position[:2], e.age] for e in self.nearby(Thing)]
        self.emit_to_owner("census", number=self.counts, at=self.position[:2], found=found)

    @command
    def sample(self, index: int):
        self.emit("sample", value=RECEIVABLE[index])
        return RECEIVABLE[index]

    @command
    def keep(self, item: Item) -> Item:
        self.item = item
        return item

    @command
    def echo(self, n: int) -> int:
        return n

    @command
    def deny(self, why: str) -> None:
        raise Refused(why)

    @command
    def crash(self) -> None:
        self.edits = 1 // 0

    @command
    def make(self, x: float, y: float) -> int:
        return self.spawn(Thing(at=(x, y), layer=self.layer))

    @command
    def roam(self, thing: int) -> None:
        self.send(thing, Thing.roam)

    @command
    def pace(self, thing: int, points: list[tuple[float, float]]) -> None:
        self.send(thing, Thing.pace, points)

    @command
    def jump(self, thing: int, x: float, y: float, altitude: float = 0) -> None:
        self.send(thing, Thing.jump, x, y, altitude)

    @command
    def dart(self, thing: int, points: list[tuple[float, float]]) -> None:
        self.send(thing, Thing.dart, points)

    @command
    def turn(self, thing: int, facing: float) -> None:
        self.send(thing, Thing.turn, facing)

    @command
    def vanish(self, thing: int) -> None:
        self.send(thing, Thing.vanish)

    @command
    def square(self, thing: int, n: int) -> Pending[int]:
        return self.ask(thing, Thing.square, n)

    @command
    def dither(self, thing: int) -> Pending[int]:
        return self.ask(thing, Thing.dither)

    @command
    def aim(self, thing: int) -> tuple[float, float] | None:
        return self.rewound_position(thing)

    @command
    def go(self, x: float, y: float, map: str, instance: str | None = None) -> None:
        self.teleport(x, y, map=map, instance=instance)

    @command
    def build(self, x: float, y: float) -> None:
        self.set_walls((x, y), (x + 0.1, y + 0.1))

    @command
    def listen(self, channel: str, on: bool = True) -> None:
        (self.subscribe if on else self.unsubscribe)(channel)

    @command
    def say(self, channel: str, n: int) -> None:
        self.publish(channel, "line", n=n)

    @command
    def hobble(self, speed: float, may_steer: bool = True) -> None:
        self.speed = speed
        self.allow_steering(may_steer)

    @command
    def quit(self, why: str) -> None:
        self.kick(why)


class Crypt(Instance):
    map = "crypt"


class Conformance(Game):
    def terrain(self, layer: int) -> Terrain:
        return MAIN_WALLS

    @terrain_of("crypt")
    def crypt_walls(self, layer: int) -> Terrain:
        return CRYPT_WALLS

    def admit(self, login: Login) -> None:
        if why := login.options.get("refuse"):
            raise Refused(why)

    def new_player(self, login: Login) -> Player:
        return Tester(
            at=tuple(login.options["at"]),
            layer=login.options["layer"],
            account=(login.name, login.guest, login.claims.get("guild", "")),
            options=repr(login.options.get("values")),
        )
