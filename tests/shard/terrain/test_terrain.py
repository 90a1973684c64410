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


@settings(deadline=None, max_examples=300)
@given(grids, points, points)
def test_a_line_of_sight_is_clear_exactly_when_it_touches_no_wall(blocked, start, end):
    terrain = Terrain(blocked)
    clear = not meets_a_wall(blocked, start, end, 0)

    assert terrain.line_of_sight(start, end) == terrain.line_of_sight(end, start) == clear
    stop = terrain.furthest(start, end)
    assert (stop == end) == (clear or start == end)
    assert stop == start or not meets_a_wall(blocked, start, stop, 1e-9)


@settings(deadline=None, max_examples=300)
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


def test_a_search_gives_up_within_its_bound_and_leaves_no_trace():
    blocked = np.zeros((1000, 1000), bool)
    blocked[500, 1:] = True
    terrain = Terrain(blocked)

    assert terrain.find_path((900.5, 499.5), (900.5, 501.5)) is None
    assert terrain.find_path((9.5, 499.5), (9.5, 501.5))[0] == (0.5, 499.5)


def test_a_map_as_people_save_it_reads_the_same():
    terrain = Terrain.from_text("\ufeff\r\n  .#\r\n  ..\r\n\r\n", cell=2)

    assert terrain.bounds == (0, 0, 4, 4)
    assert [terrain.is_free(p) for p in [(1, 1), (3, 1), (3, 3), (4, 4), (5, 1)]] == [
        *(True, False, True, True, False)
    ]


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda: Terrain([1, 0]), r"not shape \(2,\)"),
        (lambda: Terrain([[0]], cell=0), "not 0"),
        (lambda: Terrain.from_text("..\n..."), "row 2 has 3 cells"),
        (lambda: Terrain([[0]]).is_free((math.nan, 0)), "not .nan, 0."),
    ],
)
def test_a_bad_terrain_or_point_is_named(make, says):
    with pytest.raises(ValueError, match=says):
        make()
