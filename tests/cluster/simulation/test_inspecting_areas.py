"""The walls, rooms and traps of the area that an inspector looks at."""

import numpy as np
import pytest

from cluster.simulation import Simulation
from shard.game.rules import Rules
from shard.machine import region_address
from shard.maps import MapSettings
from shard.messages.survey import AreaReport
from shard.movement.walls import Walls
from shard.settings import WorldSettings
from tests.cluster.simulation.inspectors import (
    DECLINED,
    LOOK,
    PLAN,
    TRAPS,
    Inspector,
    circles,
    squares,
)
from worldshard import Entity, Game, Player, Terrain, command, terrain_of
from worldshard.aoi import Room, Rooms

CELLS = np.random.default_rng(1).random((1100, 1200)) < 0.3
CELLS[:40, :40], CELLS[64:80, 64:80] = False, True
ROOMS = Rooms([
    Room("hall", (0, 0, 100, 50)),
    Room("loft", polygon=[(200, 0), (300, 0), (250, 40)], layer=1),
    Room("yard", (400, 400, 600, 500)),
])  # fmt: skip
ASKED_LAYERS = set()


class Snare(Entity):
    def on_spawn(self):
        self.set_trap(8, self.caught)

    def caught(self, other: Player):
        pass


class Mason(Player):
    @command
    def build(self, corners: list[float], blocked: bool):
        self.set_walls(corners[:2], corners[2:], blocked=blocked)

    @command
    def snare(self, places: list[tuple[float, float]]) -> list[int]:
        return [self.spawn(Snare(at=at, layer=self.layer)) for at in places]

    @command
    def go(self, x: float, y: float, layer: int = 0, instance: str | None = None):
        self.layer = layer
        self.teleport(x, y, map="cave" if instance else "main", instance=instance)


class Quarry(Game):
    def terrain(self, layer):
        ASKED_LAYERS.add(layer)
        return Terrain(CELLS, cell=0.5) if layer == 0 else Terrain([[False, True]], cell=300)

    @terrain_of("cave")
    def cave(self, layer):
        return Terrain(np.zeros((10, 10)), cell=2, origin=(4, 6))

    def new_player(self, login):
        return Mason(at=(5, 5))


@pytest.fixture
def world():
    maps = (MapSettings("cave", 30, 30, instanced=True),)
    settings = WorldSettings(width=600, height=600, rooms=ROOMS, other_maps=maps)
    world = Simulation(settings, Rules(Quarry, [Snare, Mason]), shards=2)
    world.ann = world.connect("ann")
    world.step_until(lambda: world.ann.frames)
    return world


def do(world, name, **arguments):
    number = world.ann.call(name, **arguments)
    world.step_until(lambda: number in world.ann.results)
    assert world.ann.results[number].error is None, world.ann.results[number]
    return world.ann.results[number].value


def looking(world, *area):
    inspector = Inspector(world)
    inspector.say(LOOK, area)
    return inspector


def test_a_small_area_has_every_cell_and_the_rooms_that_touch_it(world):
    area, walls, rooms, count = looking(world, "main", None, 0, 20, 40, 130, 90).next(PLAN)
    assert area == ["main", None, 0, 20, 40, 130, 90]
    assert walls[:7] == [0.5, [0, 0, 600, 550], 1, 16, 32, 256, 128]
    assert np.array_equal(squares(walls), 3 * CELLS[64:192, 32:288])
    assert (rooms, count) == ([["hall", [[0, 0], [100, 0], [100, 50], [0, 50]]]], 1)
    assert looking(world, "main", None, 0, 700, 0, 800, 50).next(PLAN)[1][-1] == b""


def test_a_large_area_is_coarser_and_no_tick_draws_much_of_it(world, monkeypatch):
    drawn, strip = [], Walls.strip
    monkeypatch.setattr(Walls, "strip", lambda *a: drawn.append(world.tick) or strip(*a))
    monkeypatch.setattr("shard.inspection.plans.MAX_ROOMS", 1)
    _, walls, rooms, count = looking(world, "main", None, 0, -1e9, -1e9, 1e9, 1e9).next(PLAN)

    padded = np.ones((1120, 1216), bool)
    padded[:1100, :1200] = CELLS
    blocked = padded.reshape(280, 4, 304, 4).sum(axis=(1, 3))
    assert walls[2:7] == [4, 0, 0, 304, 280]
    assert np.array_equal(squares(walls), np.digitize(blocked, [1, 8, 16]))
    assert ([name for name, _ in rooms], count) == (["yard"], 2)
    world.step(40)
    assert len(drawn) == 35  # each strip once, by one region
    assert len(set(drawn)) > 1


def test_a_door_shows_in_its_own_instance_though_a_report_is_lost_and_a_region_dies(world):
    do(world, "go", x=5, y=7, instance="one")
    one, other = (looking(world, "cave", name, 0, 0, 0, 30, 30) for name in ("one", "other"))
    assert not squares(one.next(PLAN)[1])[:10, :10].any()
    world.step(30)

    lost = []

    def lose_a_plan(_, sent):
        is_plan = isinstance(sent.message, AreaReport) and sent.message.plan and not lost
        lost.extend([sent] * bool(is_plan))
        return not is_plan

    world.network.filters.append(lose_a_plan)
    do(world, "build", corners=[10, 10, 14, 12], blocked=True)
    assert np.argwhere(squares(one.next(PLAN)[1])[:10, :10]).tolist() == [[2, 3], [2, 4]]
    assert lost

    for region in (0, 1):
        world.start(region_address(region))
    do(world, "build", corners=[10, 10, 12, 12], blocked=False)
    assert np.argwhere(squares(one.next(PLAN)[1])[:10, :10]).tolist() == [[2, 4]]
    assert (len(one.all(PLAN)), len(other.all(PLAN))) == (3, 1)


def test_the_game_is_asked_for_another_layers_terrain_only_once_someone_is_on_it(world):
    ASKED_LAYERS.clear()
    inspector = looking(world, "main", None, 1, 0, 0, 600, 300)
    _, walls, rooms, _ = inspector.next(PLAN)
    assert (walls, [name for name, _ in rooms]) == (None, ["hall", "loft"])
    assert 1 not in ASKED_LAYERS
    do(world, "go", x=590, y=590)  # far from the region that drew that
    do(world, "go", x=590, y=590, layer=1)
    assert squares(inspector.next(PLAN)[1])[0, :2].tolist() == [0, 3]


def test_traps_come_once_each_from_all_regions_and_as_a_sample_when_many(world, monkeypatch):
    places = [(295, 100), (305, 100), (100, 207), (100, 209), (500, 20)]
    snares = do(world, "snare", places=places)
    do(world, "go", x=5, y=5, layer=1)
    do(world, "snare", places=[(50, 50)])
    inspector = looking(world, "main", None, 0, 0, 0, 400, 200)
    traps = inspector.next(TRAPS, lambda message: message[2] == 3)
    assert sorted(circles(traps)) == [
        (e, *at, 8) for e, at in zip(snares, places[:3], strict=False)
    ]

    for module in ("shard.inspection.reporter", "gateway.sessions.inspection.areas"):
        monkeypatch.setattr(f"{module}.MAX_TRAPS", 1)
    traps = inspector.next(TRAPS)
    assert (len(circles(traps)), traps[2]) == (1, 3)


def test_a_bad_area_is_declined_with_the_reason_and_a_malformed_one_ends_the_connection(world):
    inspector = Inspector(world)
    for area, reason in [
        (["moon", None, 0, 0, 0, 1, 1], "there is no map 'moon'; this world has main, cave"),
        (["cave", None, 0, 0, 0, 1, 1], "the map cave is instanced, so name an instance"),
        (["main", "a", 0, 0, 0, 1, 1], "the map main has no instances"),
        (["main", None, 0, 2, 0, 1, 1], "x0 <= x1"),
    ]:
        inspector.say(LOOK, area)
        asked, given = inspector.all(DECLINED)[-1]
        assert asked == [LOOK, area]
        assert reason in given
    for area in (["main", None, -1, 0, 0, 1, 1], ["main", None, 0, 0, 0, float("nan"), 1], [], 5):
        assert (malformed := Inspector(world)).say(LOOK, area) or malformed.goodbye == "bad_message"
