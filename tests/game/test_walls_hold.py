"""No sequence of walks, follows and changes of layer or speed takes an entity through a wall."""

import math
from random import Random

import pytest

from worldshard import Entity, Game, Terrain, server
from worldshard.testing import World

SIDE, CELL, LAYERS, WALKERS = 12, 5, 3, 12
SLACK = 0.01
"""A walker that stands this near a cell counts as on it."""


def flood(blocked, cell):
    """The free cells that are joined to this one by their sides."""
    found, frontier = set(), [cell]
    while frontier:
        column, row = cell = frontier.pop()
        if cell not in found and 0 <= min(cell) <= max(cell) < SIDE and not blocked[row][column]:
            found.add(cell)
            frontier += [(column - 1, row), (column + 1, row), (column, row - 1), (column, row + 1)]
    return found


def cells_at(position):
    columns, rows = ({math.floor((at + d) / CELL) for d in (-SLACK, SLACK)} for at in position)
    return {(column, row) for column in columns for row in rows}


class Wanderer(Entity):
    speed = 20.0
    dice: int = server(0)

    def on_spawn(self):
        self.every(0.05, self.act)

    def act(self):
        self.dice += WALKERS
        random = Random(self.dice)
        if random.random() < 0.25:
            for _ in range(random.randint(1, 4)):
                self.do_something(random)

    def do_something(self, random):
        # Points on the lines between cells, and so on corners, are the likeliest to slip through.
        x, y = (random.choice([random.uniform(0, 60), CELL * random.randrange(13)]) for _ in "xy")
        speed = random.choice([None, None, 50])
        match random.choice("mmnnvffllsx"):
            case "m":
                self.move_to(x, y, speed)
            case "n":
                self.navigate_to(x, y, speed)
            case "v":
                self.set_velocity(x - 30, y - 30)
            case "f":
                self.follow(
                    random.choice([1, *self.nearby(Wanderer)]), random.choice([0, 3]), speed
                )
            case "l":
                self.layer = random.randrange(LAYERS)
            case "s":
                self.speed = random.choice([0.0, 7.0, 50.0, 50.0])
            case "x":
                self.altitude = x

    def on_blocked(self):
        self.do_something(Random(-self.dice))


class Maze(Game):
    grids: list[list[list[bool]]] = []  # noqa: RUF012

    def terrain(self, layer):
        return Terrain(self.grids[layer], cell=CELL)


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(2, 14))]
)
def test_an_entity_stays_within_the_flood_fill_of_where_it_joined_its_layer(shards, seed):
    random = Random(seed)
    grids = [
        [[random.random() < share for _ in range(SIDE)] for _ in range(SIDE)]
        for share in (0.05, 0.3, 0.42)
    ]
    config = {"world": {"width": SIDE * CELL, "height": SIDE * CELL}, "game": {"grids": grids}}
    world = World(Maze, shards=shards, config=config)
    for number in range(WALKERS):
        at = random.uniform(0, 60), random.uniform(0, 60)
        world.spawn(Wanderer(at=at, dice=seed * 10**6 + number))
    before = {walker.id: walker for walker in world.all(Wanderer)}
    areas, walked, changes = {}, 0.0, 0
    for _ in range(300):
        world.step()
        for walker in world.all(Wanderer):
            old, before[walker.id] = before[walker.id], walker
            grid = grids[walker.layer]
            if walker.layer != old.layer or walker.id not in areas:
                areas[walker.id] = set().union(*(flood(grid, c) for c in cells_at(old.position)))
                changes += 1
            if walker.position != old.position:
                assert cells_at(walker.position) & areas[walker.id], (world.tick, walker.id)
                walked += math.dist(old.position, walker.position)

    assert walked > 500
    assert changes > 100
