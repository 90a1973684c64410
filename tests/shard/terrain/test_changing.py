"""Walls that change, held to a new terrain of the same cells and to SciPy's flood fill."""

import os
from itertools import pairwise
from weakref import WeakSet

import numpy as np
import pytest
from scipy import ndimage

from shard.terrain import find_first_stretch, search_arrays
from shard.terrain.changing import blocked_cells, cells_in, changeable_copy, set_cells
from shard.terrain.corridor import measure_chunk
from shard.terrain.nav_grid import CHUNK, FIRST_LABEL, SLOTS
from shard.terrain.terrain import prepare_large_terrains
from tests.shard.terrain import maps
from tests.shard.terrain.test_paths import KINDS
from worldshard import Terrain

WALL, GAP = np.ones((1, 1), bool), np.zeros((1, 1), bool)


@pytest.fixture(autouse=True)
def small_sectors(monkeypatch):
    """So that these small terrains have many."""
    monkeypatch.setattr("shard.terrain.patches.SECTOR", 2)


def edit_at_random(terrain, blocked, random):
    """Make one change in both: a door, a long line or a block, often at the side of a chunk."""
    most = [(1, 1), (3, 3), (2, 400), (400, 2), (70, 70)][random.integers(5)]
    corner = random.integers(blocked.shape)
    if random.random() < 0.5:
        corner = (corner // CHUNK * CHUNK - random.integers(2, size=2)).clip(0)
    (row, column), (rows, columns) = corner.tolist(), random.integers(most) + 1
    block = blocked[row : row + rows, column : column + columns]
    cells = random.random(block.shape) < random.choice([0, 0, 0.4, 1, 1])
    assert set_cells(terrain, column, row, cells) == (block != cells).any()
    block[:] = cells


def components_of(terrain):
    nav = search_arrays(terrain)
    return nav.patches["component"][nav.areas["patch"]]


def check_components(terrain, blocked):
    """Two cells have the same number exactly when a flood fill joins them."""
    nav, (rows, columns) = search_arrays(terrain), np.indices(blocked.shape)
    labels = nav.cells.labels.reshape(-1, nav.cells.width)[rows + 1, columns + 1]
    chunks = rows // CHUNK * (nav.cells.width // CHUNK) + columns // CHUNK
    numbered = labels >= FIRST_LABEL
    numbers = components_of(terrain)[(chunks * SLOTS + labels)[numbered]].astype(np.int64)
    filled = ndimage.label(~blocked)[0][numbered]
    assert numbers.all()
    assert len(np.unique(numbers << 32 | filled)) == len(np.unique(numbers))
    assert len(np.unique(numbers)) == len(np.unique(filled))


def measured_costs(terrain):
    nav, tables = search_arrays(terrain), []
    for chunk, counts in enumerate(nav.areas["count"].reshape(-1, SLOTS).astype(int)):
        if not nav.chunks["measured"][chunk]:
            measure_chunk(nav, chunk)
        tables.append(nav.costs[nav.chunks["costs"][chunk] :][: counts @ counts].tolist())
    return tables


def check_like_new(terrain, blocked, random, routes):
    fresh = Terrain(blocked)
    for start, end in pairwise(maps.free_points(blocked, routes + 1, random)):
        assert terrain.is_reachable(start, end) == fresh.is_reachable(start, end)
        assert terrain.furthest(start, end) == fresh.furthest(start, end)
        assert terrain.find_path(start, end) == fresh.find_path(start, end)
        stretch, _ = find_first_stretch(terrain, start, end, 100)
        assert stretch == find_first_stretch(fresh, start, end, 100)[0]
    nav, new = search_arrays(terrain), search_arrays(fresh)
    assert nav.exact_limit == new.exact_limit
    assert np.array_equal(nav.cells.labels, new.cells.labels)
    assert np.array_equal(nav.portals, new.portals)
    assert measured_costs(terrain) == measured_costs(fresh)


def check_edits(blocked, seed, rounds, edits, routes):
    terrain, random = changeable_copy(Terrain(blocked)), np.random.default_rng(seed)
    for _ in range(rounds):
        for _ in range(edits):
            edit_at_random(terrain, blocked, random)
        check_components(terrain, blocked)
        if not blocked.all():
            check_like_new(terrain, blocked, random, routes)


@pytest.mark.parametrize("kind", ["narrow maze", "rooms", "scattered"])
def test_long_paths_depend_only_on_the_walls_as_they_are_now(kind):
    check_edits(KINDS[kind](700)[:130], seed=0, rounds=3, edits=12, routes=10)


@pytest.mark.parametrize("shape", [(1, 200), (33, 31), (200, 20), (97, 130)])
@pytest.mark.parametrize("share", [0.1, 0.4])
def test_each_change_leaves_a_terrain_like_a_new_one(shape, share):
    blocked = np.random.default_rng(0).random(shape) < share
    check_edits(blocked, seed=1, rounds=10, edits=1, routes=2)


@pytest.mark.long
@pytest.mark.parametrize("few_chunks", [0, 4096])
@pytest.mark.parametrize("kind", KINDS)
def test_so_it_is_after_many_changes(kind, few_chunks, monkeypatch):
    monkeypatch.setattr("shard.terrain.areas.FEW_CHUNKS", few_chunks)
    check_edits(KINDS[kind](150), seed=2, rounds=100, edits=1, routes=2)
    check_edits(KINDS[kind](600), seed=3, rounds=4, edits=50, routes=15)


def test_one_change_can_cut_a_passage_in_three():
    terrain = changeable_copy(Terrain(np.zeros((1, 400), bool)))
    walls = np.zeros((1, 50), bool)
    walls[0, [0, -1]] = True

    set_cells(terrain, 170, 0, walls)

    west, middle, east = (0.5, 0.5), (200.5, 0.5), (399.5, 0.5)
    assert not any(terrain.is_reachable(*pair) for pair in pairwise([west, middle, east, west]))
    set_cells(terrain, 170, 0, GAP)
    assert terrain.is_reachable(west, middle)
    assert not terrain.is_reachable(west, east)


def test_clearing_a_whole_maze_searches_it_as_open_ground():
    terrain = changeable_copy(Terrain(maps.maze(300, 1, winding=False)))
    blocked = maps.long_wall(300)

    set_cells(terrain, 0, 0, blocked)

    check_like_new(terrain, blocked, np.random.default_rng(0), routes=5)


def test_a_terrain_of_solid_rock_can_be_dug_out():
    terrain, blocked = changeable_copy(Terrain(np.ones((130, 700), bool))), maps.rooms(700, 9)[:130]

    set_cells(terrain, 0, 0, blocked)

    check_like_new(terrain, blocked, np.random.default_rng(0), routes=10)


def test_a_door_leaves_the_rest_of_the_terrain_as_it_was():
    blocked = np.zeros((320, 320), bool)
    blocked[20, :41] = blocked[:21, 40] = True
    original = Terrain(blocked)
    measured_costs(original)
    terrain, numbers = changeable_copy(original), components_of(original)

    for door in [GAP, WALL] * 50:
        set_cells(terrain, 10, 20, door)
        assert terrain.is_reachable((1, 1), (300, 300)) == (door is GAP)
        assert np.array_equal(components_of(terrain)[2 * SLOTS :], numbers[2 * SLOTS :])

    nav = search_arrays(terrain)
    assert np.count_nonzero(~nav.chunks["measured"]) <= 3
    assert len(nav.costs) <= 2 * len(search_arrays(original).costs)


def test_copies_of_a_prepared_terrain_share_its_memory_and_change_alone(monkeypatch):
    monkeypatch.setattr("shard.terrain.terrain._prepared", [])
    monkeypatch.setattr("shard.terrain.terrain._large", WeakSet())
    blocked, random = KINDS["rooms"](700)[:130], np.random.default_rng(0)
    original = Terrain(blocked)
    prepare_large_terrains()
    monkeypatch.setattr("shard.terrain.copies.copy_of", None)
    descriptors = len(os.listdir("/proc/self/fd"))

    copies = [(changeable_copy(original), blocked.copy()) for _ in range(2)]
    for terrain, cells in copies * 8:
        edit_at_random(terrain, cells, random)

    assert len(os.listdir("/proc/self/fd")) <= descriptors
    for terrain, cells in [*copies, (original, blocked), (changeable_copy(original), blocked)]:
        check_components(terrain, cells)
        check_like_new(terrain, cells, random, routes=3)


def test_a_copy_changes_alone():
    original = Terrain.from_text("...", cell=2, origin=(10, 0))
    first = changeable_copy(original)
    set_cells(first, 1, 0, WALL)
    second = changeable_copy(first)
    set_cells(second, 1, 0, GAP)
    set_cells(second, 0, 0, WALL)

    terrains = original, first, second
    cells = [blocked_cells(terrain, 0, 0, 3, 1).tolist() for terrain in terrains]
    assert cells == [[[0, 0, 0]], [[0, 1, 0]], [[1, 0, 0]]]
    assert [terrain.is_reachable((13, 1), (15, 1)) for terrain in terrains] == [True, False, True]
    with pytest.raises(ValueError, match="only a changeable_copy"):
        set_cells(original, 1, 0, WALL)


@pytest.mark.parametrize("corner", [(-1, 0), (0, -1), (3, 0), (0, 1)])
def test_a_block_outside_the_terrain_is_refused(corner):
    with pytest.raises(ValueError, match="within a terrain of 3 by 1 cells"):
        set_cells(changeable_copy(Terrain.from_text("...")), *corner, WALL)


@pytest.mark.parametrize(
    ("corner", "other_corner", "cells"),
    [
        ((1.3, 0.1), (1.5, 0.3), (3, 1, 5, 3)),
        ((1.51, 0.29), (1.29, 0.11), (2, 1, 6, 3)),
        ((1.3, 0.25), (1.3, 0.25), (3, 2, 4, 3)),
        ((1.2, 0.1), (1.4, 0.1), (2, 1, 4, 2)),
        ((-1e9, -1e9), (1e9, 1e9), (0, 0, 8, 5)),
        ((0, 0), (1, 0.1), (0, 0, 0, 1)),
        ((5, 5), (6, 6), (8, 5, 8, 5)),
    ],
)
def test_a_rectangle_takes_the_cells_that_it_overlaps(corner, other_corner, cells):
    terrain = Terrain(np.zeros((5, 8), bool), cell=0.1, origin=(1, 0))
    assert cells_in(terrain, corner, other_corner) == cells
