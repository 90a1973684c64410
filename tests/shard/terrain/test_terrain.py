"""Terrain, held to exact geometry and a plain flood fill."""

import math
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worldshard import Terrain

SIDE = 8
grids = st.lists(st.sampled_from([False, False, True]), min_size=64, max_size=64).map(
    lambda cells: np.reshape(cells, (SIDE, SIDE))
)
points = st.tuples(*[st.integers(0, 16 * SIDE - 1).map(lambda n: (2 * n + 1) / 32)] * 2)


def meets_a_wall(blocked, start, end, inset):
    """Whether the line touches some blocked cell that has been shrunk by `inset`."""
    for row, column in np.argwhere(blocked).tolist():
        first, last = Fraction(0), Fraction(1)
        for a, b, cell in zip(map(Fraction, start), map(Fraction, end), (column, row), strict=True):
            low, high = cell + Fraction(inset), cell + 1 - Fraction(inset)
            if a != b:
                near, far = sorted(((low - a) / (b - a), (high - a) / (b - a)))
                first, last = max(first, near), min(last, far)
            elif not low <= a <= high:
                last = Fraction(-1)
        if first <= last:
            return True
    return False


def steps_between(blocked, start, end):
    """By flood fill along rows and columns, or None."""
    goal, seen = (int(end[0]), int(end[1])), set()
    front = {(int(start[0]), int(start[1]))}
    for steps in range(SIDE * SIDE):
        front = {(x, y) for x, y in front - seen if 0 <= x < SIDE > y >= 0 and not blocked[y, x]}
        if goal in front:
            return steps
        seen |= front
        front = {
            (x + dx, y + dy) for x, y in front for dx, dy in [(1, 0), (-1, 0), (0, 1), (0, -1)]
        }
    return None


@settings(max_examples=300)
@given(grids, points, points)
def test_a_line_of_sight_is_clear_exactly_when_it_touches_no_wall(blocked, start, end):
    terrain = Terrain(blocked)
    clear = not meets_a_wall(blocked, start, end, 0)

    assert terrain.line_of_sight(start, end) == terrain.line_of_sight(end, start) == clear
    stop = terrain.furthest(start, end)
    assert (stop == end) == (clear or start == end)
    assert stop == start or not meets_a_wall(blocked, start, stop, 1e-9)


@settings(max_examples=300)
@given(grids, points, points)
def test_a_path_exists_exactly_when_a_flood_fill_gets_there_and_is_short(blocked, start, end):
    terrain, steps = Terrain(blocked), steps_between(blocked, start, end)
    path = terrain.find_path(start, end)

    assert (path is None) == (steps is None)
    assert terrain.is_reachable(start, end) == (steps is not None)
    assert terrain.find_path(start, end) == path
    if path is not None:
        assert path[-1] == end
        assert not any(meets_a_wall(blocked, a, b, 0) for a, b in pairwise([start, *path]))
        assert sum(map(math.dist, [start, *path], path)) <= steps + math.sqrt(2)


def test_pushing_at_a_wall_again_and_again_never_gets_through():
    terrain, random = (
        Terrain.from_text("..#..\n" * 5, cell=3, origin=(10, 20)),
        np.random.default_rng(0),
    )
    place = 11.0, 21.0
    for goal in random.uniform((15.9, 0), (16.1, 60), (2000, 2)):
        place = terrain.furthest(place, goal)
        place = terrain.furthest(place, (24, place[1]))
        assert 15.9 < place[0] <= 16.004
    assert terrain.find_path(place, (11, 21)) == [(11, 21)]


@pytest.mark.parametrize("rows", [".#\n#.", "#.\n.#"])
@pytest.mark.parametrize(("cell", "origin"), [(1, (0, 0)), (0.3, (7.1, 1000.7))])
def test_no_walks_lead_through_a_diagonal_gap(rows, cell, origin):
    """Walks aim on and around the gap. Some are broken off, and rounded as a region rounds them."""
    terrain, random = Terrain.from_text(rows, cell, origin), np.random.default_rng(0)
    gap, offsets = (
        np.add(origin, cell),
        np.array([0, 0, 1e-12, 1e-7, 5e-4, 1e-3, 1.5e-3, 3e-3, 0.5]),
    )
    home, away = gap + cell * np.array([[-0.5, -0.5 if rows[0] == "." else 0.5]]) * [[1], [-1]]
    for here, there in (home, away), (away, home):
        place = here
        for _ in range(1500):
            goal = gap + cell * random.choice(offsets, 2) * random.choice([-1, 1], 2)
            step = terrain.furthest(place, goal) - place
            place = place + step
            if random.random() < 0.5:
                place = place - step + step.astype(np.float32) * random.choice([0.3, 0.9, 1])
            assert not terrain.is_reachable(place, there)
            assert not terrain.line_of_sight(place, there)
            if random.random() < 0.2 or not terrain.is_free(place):
                place = here


def test_a_walk_to_the_very_point_of_a_diagonal_gap_stays_on_its_side():
    terrain = Terrain.from_text(".#\n#.")

    assert not terrain.line_of_sight((0.5, 0.5), (1, 1))
    assert terrain.find_path((0.5, 0.5), (1, 1)) is None
    assert terrain.line_of_sight((1.5, 1.5), (1, 1))
    assert terrain.furthest((1.5, 1.5), (1, 1)) == (1.001, 1.001)


def test_a_line_to_a_very_far_point_stops_at_the_first_wall():
    blocked = np.zeros((9, 9), bool)
    blocked[0, 2] = True

    assert Terrain(blocked).furthest((0.5, 0.5), (1e14, 1e13))[0] == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_walks_to_edges_and_corners_reach_only_what_is_reachable(seed):
    random = np.random.default_rng(seed)
    blocked = random.random((SIDE, SIDE)) < 0.4
    terrain, centres = Terrain(blocked), (np.argwhere(~blocked)[:, ::-1] + 0.5).tolist()
    for start in centres[::4]:
        joined = [steps_between(blocked, start, end) is not None for end in centres]
        place = start
        for _ in range(10):
            for near in random.choice([0, 0, 9e-4, -9e-4, 2e-3, 0.5], (30, 2)):
                place = terrain.furthest(place, np.round(place) + random.integers(-1, 2, 2) + near)
            assert [terrain.is_reachable(place, end) for end in centres] == joined


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda: Terrain([1, 0]), r"not shape \(2,\)"),
        (lambda: Terrain([[0]], cell=0), "not 0"),
        (lambda: Terrain([[0]]).is_free((math.nan, 0)), "not .nan, 0."),
    ],
)
def test_a_bad_terrain_or_point_is_named(make, says):
    with pytest.raises(ValueError, match=says):
        make()
