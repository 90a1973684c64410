"""A game for the tests of hits, on a map whose borders are at x = 100 and y = 100."""

import math

from worldshard import Entity, Game, Login, Player, Terrain, command, public
from worldshard.testing import World

WALLS = [((110, 120), (111, 140)), ((80, 60), (90, 62)), ((104, 84), (106, 86))]


class Dummy(Entity):
    hit_radius = 0.5


class Speck(Dummy):
    hit_radius = 0


class Blob(Dummy):
    hit_radius: float = public(2.0)


class Gunner(Player):
    speed = 8.0
    hit_radius = 0.5

    @command
    def shoot(self, to: tuple[float, float], rewind: bool = True) -> list[tuple[int, float, float]]:
        return [(hit.id, *hit.position) for hit in self.along_ray(Entity, to, rewind=rewind)]

    @command
    def aim(self, to: tuple[float, float], rewind: bool) -> list[tuple[float, float]]:
        """Where the shot came from, and then where each was that it hit."""
        return [self.position, *(hit.position for hit in self.along_ray(Gunner, to, rewind=rewind))]

    @command
    def swing(self, to: tuple[float, float], angle: float) -> list[tuple[int, float, float]]:
        return [(hit.id, *hit.position) for hit in self.in_cone(Entity, to, angle, rewind=True)]

    @command
    def locate(self, entity: int) -> tuple[float, float] | None:
        return self.rewound_position(entity)

    @command
    def ping(self) -> float:
        return self.round_trip

    @command
    def do(self, method: str, arguments: list[float]) -> None:
        getattr(self, method)(*arguments)

    @command
    def set(self, name: str, value: bool | int | float) -> None:
        setattr(self, name, value)


class Range(Game):
    def new_player(self, login: Login) -> Player:
        return Gunner(at=login.options["at"])

    def terrain(self, layer):
        cells = [[False] * 200 for _ in range(200)]
        for (x0, y0), (x1, y1) in WALLS:
            for y in range(y0, y1):
                cells[y][x0:x1] = [True] * (x1 - x0)
        return Terrain(cells, 1.0)


def open_range(shards=1, **movement):
    config = {
        "world": {"width": 200, "height": 200, "max_speed": 20},
        "view": {"radius": 28, "leave_radius": 30, "terrain_radius": 40},
        "movement": {"direct": True, **movement},
        "cluster": {"handoff_margin": 1},
    }
    return World(Range, shards=shards, config=config)


def join(world, name, at):
    return world.join(name, options={"at": at})


def crosses_a_wall(start, end):
    """By clipping the line to each wall's rectangle."""
    for low, high in WALLS:
        enters, leaves = 0.0, 1.0
        for a, b, least, most in zip(start, end, low, high, strict=True):
            if a == b:
                leaves = leaves if least < a < most else -math.inf
            else:
                first, last = sorted([(least - a) / (b - a), (most - a) / (b - a)])
                enters, leaves = max(enters, first), min(leaves, last)
        if enters < leaves:
            return True
    return False
