"""Stable pairs: which are skipped, for how long, and that none of them can have changed."""

import numpy as np
import pytest

from shard.aoi.containers.arrays import LINE_WORDS
from shard.aoi.pairs import speed_bound
from shard.aoi.pairs.tracker import SKIN_UPDATES
from shard.aoi.visibility.rules import PAIR_STATE_BITS
from tests.shard.aoi.model import Lockstep, OwnViewSpace

STEP = 0.125
SKIN = 2 * STEP * SKIN_UPDATES
VIEWS = [("circle", 40, 44), ("sphere", 40, 44), ("cylinder", (40, 9), (44, 19))]


def stable_ids(space, slot):
    sets = space._tracker.states.sets
    start, count = sets.headers["line"][slot] * LINE_WORDS, sets.headers["stable"][slot]
    return sorted(space._entities.rows["id"][sets.pool[start : start + count] >> PAIR_STATE_BITS])


def settled(shape, radius, leave_radius, step=STEP):
    """Watcher 0, with targets that are deep inside, at the edge, and in the corner of its box."""
    space = OwnViewSpace()
    positions = np.array([(0, 0), (5, 0), (30, 0), (39, 0), (29, 29), (42, 42)], float)
    space.add(0, positions[0], radius, leave_radius, shape)
    space.add_many(range(1, 6), positions[1:])
    space.update()
    positions[3, 0] = 43.5
    for _ in range(2):
        space.move_many(range(6), positions)
        space.update()
        positions += (0, step)
    return space


@pytest.mark.parametrize("view", VIEWS)
def test_only_members_clear_of_their_edge_are_stable(view):
    space = settled(*view)
    assert stable_ids(space, 0) == [1, 2, 5]
    assert SKIN / 2 < space._tracker._skins[0] <= SKIN


def test_a_step_that_is_long_for_the_view_leaves_none_stable():
    space = settled(*VIEWS[0], step=4)
    assert (stable_ids(space, 0), space._tracker._skins[0]) == ([], speed_bound.NO_SKIN)


def test_a_teleport_uses_up_the_skin_of_its_watcher():
    space = settled(*VIEWS[0])
    skins = np.ones(space._entities.capacity)
    speed_bound.clear_skins(space._tracker.states.sets, skins, np.array([2], np.uint32))
    assert np.flatnonzero(skins == speed_bound.NO_SKIN).tolist() == [0, 2]


def test_the_longest_step_counts_height_and_not_the_reindexed():
    space = OwnViewSpace()
    space.add_many([0, 1, 2], np.zeros((3, 2)))
    space.update()
    space.move_many([0, 1, 2], [(4, 0, 0), (2, 3, 6), (90, 0, 0)])
    space.set_view(2, 5)
    moved = space._entities
    assert (
        speed_bound.longest_step(moved.rows, moved.heights, moved.old_heights, moved.changed) == 7
    )


@pytest.mark.parametrize(("shape", "radius", "leave_radius"), VIEWS)
def test_a_stable_pair_that_parts_and_meets_at_full_speed_is_never_late(
    shape, radius, leave_radius
):
    lockstep, ids = Lockstep(["cross_list"]), np.arange(6)
    headings = np.array([(1, 1), (-1, -1)] * 3) * STEP
    positions = headings * (100 + ids[:, np.newaxis])
    lockstep.do("add_many", ids, positions, radius, leave_radius, shape)
    events, were_stable = 0, False
    for pace in [1] * 40 + [-1] * 20 + [-3] * 10:
        events += sum(map(len, lockstep.update()))
        were_stable |= bool({1, 3, 5} & set(stable_ids(lockstep.spaces[0], 0)))
        positions = positions + pace * headings
        lockstep.do("move_many", ids, positions)
    assert were_stable
    assert events == 30 + 2 * 18
