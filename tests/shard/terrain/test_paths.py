"""Paths on terrains of many chunks, held to SciPy's Dijkstra and its flood fill."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from scipy import ndimage

from shard.game.code import GameCode
from shard.game.rules import Rules
from shard.settings import WorldSettings
from shard.terrain import find_first_stretch, paths, search_arrays
from shard.warmup import prepare_terrains
from tests.shard.terrain import maps
from worldshard import Game, Terrain

KINDS = {
    "narrow maze": lambda side: maps.maze(side, 1, winding=False),
    "narrow maze with loops": lambda side: maps.maze(side, 1, loops=0.03),
    "maze": lambda side: maps.maze(side, 4),
    "wide maze with loops": lambda side: maps.maze(side, 13, loops=0.05),
    "rooms": lambda side: maps.rooms(side, 9),
    "scattered": lambda side: maps.scattered(side, 0.36),
    "long wall": maps.long_wall,
}

FURTHER_OFF = {"narrow maze with loops": 1.08}
"""The manual's exception: a corridor leaves out the areas further from the goal than the start's,
and a long way through such a maze may have to begin in one."""


@pytest.fixture
def few_portals(monkeypatch):
    """As the largest terrains have."""
    monkeypatch.setattr("shard.terrain.areas.FEW_CHUNKS", 0)


def check_paths(blocked, starts, ends, most=1.05):
    terrain, random = Terrain(blocked), np.random.default_rng(0)
    lengths_from = maps.shortest_ways(blocked)
    for start in maps.free_points(blocked, starts, random):
        lengths = lengths_from(start)
        for end in maps.free_points(blocked, ends, random):
            path, least = terrain.find_path(start, end), lengths[int(end[1]), int(end[0])]
            assert (path is not None) == terrain.is_reachable(start, end) == (least < np.inf)
            if path is not None:
                assert path[-1] == end
                assert all(terrain.furthest(a, b) == b for a, b in pairwise([start, *path]))
                assert maps.length(start, path) <= least * (1.002 if least < 500 else most)


def follow(terrain, place, goal, horizon):
    """How far one walks who plans again at each corner."""
    seen, walked = set(), 0.0
    while place != goal:
        assert place not in seen
        seen.add(place)
        corner = tuple(paths.find_path(terrain._nav_grid, *place, *goal, horizon)[0].tolist())
        assert terrain.line_of_sight(place, corner)
        place, walked = corner, walked + maps.length(place, [corner])
    return walked


def check_followers(blocked, count, horizon):
    terrain, random = Terrain(blocked, cell=0.7, origin=(3.3, 100.1)), np.random.default_rng(1)
    areas = ndimage.label(~blocked)[0]
    largest = areas == np.bincount(areas[areas > 0]).argmax()
    points = maps.free_points(~largest, 40, random) + random.uniform(-0.5, 0.5, (40, 2))
    points = (points * 0.7 + (3.3, 100.1))[np.argsort(points.sum(axis=1))].tolist()
    for start, goal in zip(map(tuple, points[:count]), map(tuple, points[::-1]), strict=False):
        planned = maps.length(start, terrain.find_path(start, goal))
        assert follow(terrain, start, goal, horizon) <= 1.1 * planned


@pytest.mark.parametrize("kind", KINDS)
def test_every_way_is_found_and_is_within_a_twentieth_of_the_shortest(kind):
    check_paths(KINDS[kind](500), starts=1, ends=25)


@pytest.mark.long
@pytest.mark.parametrize("kind", KINDS)
def test_so_it_is_on_a_larger_terrain(kind):
    check_paths(KINDS[kind](1100), starts=2, ends=30, most=FURTHER_OFF.get(kind, 1.05))


@pytest.mark.long
@pytest.mark.usefixtures("few_portals")
@pytest.mark.parametrize("kind", KINDS)
def test_so_it_is_with_few_portals(kind):
    check_paths(KINDS[kind](1100), starts=3, ends=30, most=FURTHER_OFF.get(kind, 1.05))


@pytest.mark.parametrize("seed", range(12))
def test_so_it_is_on_any_shape(seed):
    random = np.random.default_rng(seed)
    shape = [(1, 200), (33, 31), (64, 64), (97, 130), (20, 4096), (4096, 17)][seed % 6]
    check_paths(random.random(shape) < random.uniform(0, 0.25 if 4096 in shape else 0.5), 2, 15)


@pytest.mark.parametrize("share", [0.3, 0.45, 0.6, "checkered"])
def test_points_are_reachable_exactly_when_a_flood_fill_joins_them(share):
    checkered = np.indices((100, 100)).sum(axis=0) % 2 == 0
    blocked = checkered if share == "checkered" else maps.scattered(100, share)
    terrain, areas, random = Terrain(blocked), ndimage.label(~blocked)[0], np.random.default_rng(0)
    starts = random.integers(0, 100, (3000, 2))
    ends = (starts + random.integers(-4, 5, starts.shape) ** 3 // 2).clip(0, 99)
    for (x, y), (to_x, to_y) in zip(starts.tolist(), ends.tolist(), strict=True):
        joined = 0 < areas[y, x] == areas[to_y, to_x]
        assert terrain.is_reachable((x + 0.5, y + 0.5), (to_x + 0.5, to_y + 0.5)) == joined


def test_no_way_takes_no_search():
    blocked = np.zeros((1000, 1000), bool)
    blocked[500] = True
    terrain = Terrain(blocked)

    assert terrain.find_path((900.5, 499.5), (900.5, 501.5)) is None
    assert search_arrays(terrain).work[0] < 5


def test_a_first_stretch_stops_short_and_reports_its_own_work():
    blocked = maps.maze(512, 2)
    terrain, free = Terrain(blocked), np.argwhere(~blocked)[:, ::-1] + 0.5
    start, end = tuple(free[0]), tuple(free[-1])
    terrain.find_path(start, end)
    before = int(search_arrays(terrain).work[0])

    corners, work = find_first_stretch(terrain, start, end, 3)

    assert len(corners) == 3
    assert terrain.line_of_sight(start, corners[0])
    assert 0 < work == search_arrays(terrain).work[0] - before


@pytest.mark.parametrize("kind", KINDS)
def test_planning_again_at_each_corner_gets_there(kind):
    check_followers(KINDS[kind](450), count=1, horizon=np.int64(3000))


@pytest.mark.long
@pytest.mark.usefixtures("few_portals")
@pytest.mark.parametrize("horizon", [paths.SHORT_HORIZON, paths.WHOLE_PATH])
@pytest.mark.parametrize("kind", KINDS)
def test_so_it_does_with_few_portals(kind, horizon):
    check_followers(KINDS[kind](500 if kind == "maze" else 900), count=1, horizon=horizon)


@pytest.mark.parametrize("kind", ["narrow maze with loops", "scattered"])
def test_a_path_does_not_depend_on_what_was_searched_before(kind):
    blocked = KINDS[kind](600)
    points = maps.free_points(blocked, 60, np.random.default_rng(0))
    pairs, one, other = list(pairwise(points)), Terrain(blocked), Terrain(blocked)

    found = [one.find_path(*pair) for pair in pairs]
    assert [other.find_path(*pair) for pair in pairs[::-1]][::-1] == found
    assert [one.find_path(*pair) for pair in pairs] == found


def test_a_large_terrain_is_prepared_before_a_tick_asks_for_it(monkeypatch):
    monkeypatch.setattr("shard.terrain.terrain._prepared", [])
    at_import = Terrain(maps.scattered(300, 0.2))

    class Caves(Game):
        def terrain(self, layer):
            return Terrain(maps.rooms(300, 9))

    prepare_terrains(GameCode(WorldSettings(width=300, height=300), Rules(Caves, [])))

    assert at_import._nav_grid.chunks["measured"].all()
    assert Terrain(maps.rooms(300, 9))._nav_grid.chunks["measured"].all()
    assert not Terrain(maps.rooms(300, 9, seed=1))._nav_grid.chunks["measured"].any()
    assert Terrain(maps.rooms(300, 9), cell=2).find_path((1, 1), (500, 1))[-1] == (500, 1)


def test_making_a_terrain_does_not_load_numba():
    code = (
        "import sys, worldshard as w; w.Terrain.from_text('.#'); sys.exit('numba' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
