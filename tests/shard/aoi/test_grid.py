"""Each code path of the `grid` index against the model, and the work it does, counted in tests."""

import numpy as np
import pytest

from shard.aoi.indexes.grid import grid_index
from shard.aoi.indexes.grid.band import FOUND, TESTS_LEFT
from tests.shard.aoi.model import Lockstep, OwnViewSpace

COUNT = 4000
IDS = np.arange(COUNT)
SIDE = (200 * COUNT) ** 0.5  # a square view of 50 then holds about 50


@pytest.fixture
def rng():
    return np.random.default_rng(11)


def scattered(rng, count, side, radius):
    lockstep = Lockstep(["grid"])
    positions = rng.integers(-side, side, (count, 2))
    lockstep.do("add_many", np.arange(count), positions, radius, shape="square")
    lockstep.update()
    return lockstep, lockstep.spaces[0]._index


def walk(lockstep, rng, share=1.0):
    ids = rng.permutation(lockstep.ids)[: round(share * len(lockstep.ids))]
    lockstep.do("move_many", ids, lockstep.positions(ids) + rng.integers(-1, 2, (len(ids), 2)))
    return lockstep.update()


def made_for_each(space, positions):
    """The box tests for each entity, in an update that moves them all."""
    space.move_many(IDS, positions)
    space.update()
    budget = grid_index.TEST_BUDGET * space._entities.capacity
    return (budget - space._index._crossings.counters[TESTS_LEFT]) / COUNT


@pytest.mark.parametrize("share", [1, 0.1])
def test_walking_along_and_over_the_edges_of_cells_in_every_band(rng, share):
    radii = rng.choice([0, 3, *[8] * 8, 16, 17, 64, 65, 1e12], 150)
    lockstep, index = scattered(rng, 150, 24, radii)
    assert (index.width, sorted(index.bands)) == (8, [0, 1, 2, 12])
    for _ in range(10):
        assert any(walk(lockstep, rng, share))
        assert index._crossings.counters[FOUND]


def test_a_band_opens_with_its_first_watcher_and_closes_after_its_last(rng):
    lockstep, index = scattered(rng, 150, 24, 8)
    lockstep.do("set_view", 0, 30)
    walk(lockstep, rng)
    assert sorted(index.bands) == [0, 1]
    lockstep.do("remove", 0)
    for _ in range(2):
        walk(lockstep, rng)
    assert sorted(index.bands) == [0]


def test_the_cells_follow_the_views_while_everyone_walks(rng):
    lockstep, index = scattered(rng, 150, 12, 30)
    for id in range(150):
        lockstep.do("set_view", id, 4)
        if id % 25 == 24:
            walk(lockstep, rng)
    assert index.width == 4
    assert all(walk(lockstep, rng))


@pytest.mark.parametrize("share", [1, 0.1])
def test_running_out_of_tests_loses_no_event(rng, monkeypatch, share):
    lockstep, index = scattered(rng, 150, 24, 8)
    monkeypatch.setattr(grid_index, "TEST_BUDGET", 3)
    assert all(walk(lockstep, rng, share))
    assert index._crossings.counters[TESTS_LEFT] < 0


def test_running_out_of_room_for_crossings_loses_no_event(rng):
    lockstep, index = scattered(rng, 150, 8, 6)
    overflowed = []
    for _ in range(2):
        walk(lockstep, rng)
        overflowed.append(index._crossings.counters[FOUND] >= len(index._crossings.pairs))
    assert overflowed == [True, False]


def test_teleports_make_no_crossings(rng):
    lockstep, index = scattered(rng, 150, 24, 8)
    lockstep.do("move_many", np.arange(30), lockstep.positions(range(30)) + 20)
    assert all(lockstep.update())
    assert index._crossings.counters[FOUND] == 0


def a_few_of_every_size(rng):
    radii = np.full(COUNT, 50.0)
    radii[:12] = 4.0 ** np.arange(-6, 6)
    return rng.uniform(0, SIDE, (COUNT, 2)), {"radius": radii}


def a_city_by_the_sea(rng):
    positions, in_city = rng.uniform(0, 20 * SIDE, (COUNT, 2)), IDS < 0.45 * COUNT
    positions[in_city] = positions[in_city] / 100 - 5000
    return positions, {"radius": np.where(in_city, 10, 1000)}


def a_road(rng):
    return rng.uniform(0, (1, 2 * COUNT), (COUNT, 2)), {"radius": 50}


def many_layers(rng):
    return rng.uniform(0, 120, (COUNT, 2)), {"radius": 50, "layer": IDS // 20}


def short_sight(rng):
    return rng.uniform(0, SIDE, (COUNT, 2)), {"radius": 0.5}


@pytest.mark.parametrize(
    "arrange", [a_few_of_every_size, a_city_by_the_sea, a_road, many_layers, short_sight]
)
def test_no_arrangement_leaves_the_cells_crowded_or_nearly_empty(rng, arrange):
    positions, views = arrange(rng)
    space = OwnViewSpace("grid")
    space.add_many(IDS, positions, shape="square", **views)
    space.set_view(20, shape="all")
    space.update()
    assert 4 < made_for_each(space, positions + 0.1) < 250
    assert len(space._index.bands) <= 5


def test_the_cells_narrow_soon_after_the_short_sighted_gather(rng):
    gathered, views = a_city_by_the_sea(rng)
    space = OwnViewSpace("grid")
    space.add_many(IDS, rng.uniform(0, 20 * SIDE, (COUNT, 2)), **views)
    space.update()
    made = [made_for_each(space, gathered + tick / 10) for tick in range(20)]
    assert made[1] > 800
    assert made[-1] < 250
