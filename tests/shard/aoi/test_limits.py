"""What a space may get wrong on purpose, and by how much: `max_pairs` and the two lazy options."""

import pickle

import numpy as np
import pytest

from shard.aoi.pairs.events import PileUpError
from shard.aoi_options import INDEXES
from tests.shard.aoi.invariants import check_structures
from tests.shard.aoi.model import Model, OwnViewSpace, pairs

pytestmark = pytest.mark.parametrize("index", INDEXES)

COUNT = 120
IDS = np.arange(COUNT)


def follow(space, view):
    """Update, and apply the changes to the set `view`. Returns whether pairs were withheld."""
    try:
        changes, piled_up = space.update(), False
    except PileUpError as error:
        changes, piled_up = error.changes, True
    left, entered = pairs(changes.left), pairs(changes.entered)
    before = len(view)
    view.difference_update(left)
    view.update(entered)
    assert len(view) == before - len(left) + len(entered)
    assert sorted(view) == pairs(space.visible_pairs(np.arange(len(space))))
    check_structures(space)
    return piled_up


def distances(positions):
    gaps = np.linalg.norm(positions - positions[:, None], axis=2)
    np.fill_diagonal(gaps, np.inf)
    return gaps


def as_matrix(view):
    seen = np.zeros((COUNT, COUNT), bool)
    seen[tuple(np.array(list(view)).T)] = True
    return seen


@pytest.mark.parametrize("shape", ["square", "circle"])
@pytest.mark.parametrize("movers", [COUNT, 15])
def test_a_crowd_that_presses_past_max_pairs_heals_as_it_spreads(index, shape, movers):
    rng = np.random.default_rng(1)
    positions, radii = rng.uniform(-30, 30, (COUNT, 2)), rng.choice([6, 6, 10], COUNT)
    offsets = np.abs(positions - positions[:, None]).max(axis=2)
    most = int((offsets <= radii).sum()) - COUNT
    space, model, view, piled_up = OwnViewSpace(index, max_pairs=most), Model(), set(), []
    for subject in space, model:
        subject.add_many(IDS, positions, radii, shape=shape)
    for scale in [1] + [0.9] * 8 + [1] + [1 / 0.9] * 10:
        positions[:movers] *= scale
        for subject in space, model:
            subject.move_many(IDS, positions)
        model.update()
        piled_up.append(follow(space, view))
        assert view <= model.seen if piled_up[-1] else view == model.seen
    assert (piled_up[0], piled_up[9], piled_up[-1]) == (False, True, False)


def test_a_huge_pile_is_refused_by_name_in_little_memory_and_heals_by_removal(index):
    ids = np.arange(50_000)
    space = OwnViewSpace(index, max_pairs=1001)
    space.add_many(ids, np.zeros((len(ids), 2)), 5)
    with pytest.raises(PileUpError, match=r"max_pairs=1001 .* raise max_pairs") as caught:
        space.update()
    view = set(pairs(pickle.loads(pickle.dumps(caught.value)).changes.entered))
    assert len(view) == 1000
    assert space._tracker.states.sets.pool.nbytes < 100 * len(ids)
    space.remove_many(ids[30:])
    assert not follow(space, view)
    assert len(view) == 30 * 29


@pytest.mark.parametrize("shape", ["square", "circle"])
def test_a_pile_up_leaves_views_elsewhere_exact(index, shape):
    rng = np.random.default_rng(4)
    pile, away = np.arange(200), 200 + np.arange(60)
    space, model, view = OwnViewSpace(index, max_pairs=6000), Model(), set()
    space.add_many(pile, rng.uniform(0, 1, (200, 2)), 5)
    positions = rng.uniform(100, 160, (60, 2))
    for tick in range(12):
        count = min(20 + 10 * tick, 60)
        positions += rng.uniform(-1, 1, (60, 2))
        positions[tick] = rng.uniform(100, 160, 2)
        for subject in space, model:
            known = len(model.bodies)
            subject.move_many(away[:known], positions[:known])
            subject.add_many(away[known:count], positions[known:count], 8, 9, shape)
        if tick % 2:
            space.move_many(pile, rng.uniform(0, 1, (200, 2)))
        model.update()
        assert follow(space, view)
        assert {pair for pair in view if pair[0] >= 200} == set(model.by_id(model.seen)) != set()
        assert len(view) <= 2 * 6000


def test_those_who_arrive_with_a_huge_pile_but_elsewhere_do_not_wait_for_it(index):
    space = OwnViewSpace(index, max_pairs=50_000)
    space.add_many(np.arange(5000), np.zeros((5000, 2)), 5)
    space.add_many([5000, 5001], [(900, 900), (901, 900)], 5)
    with pytest.raises(PileUpError):
        space.update()
    assert space.visible(5000).tolist() == [5001]


def test_a_move_threshold_errs_by_at_most_twice_itself(index):
    rng = np.random.default_rng(2)
    positions, steps = rng.uniform(0, (50, 50, 9), (COUNT, 3)), rng.uniform(-0.3, 0.3, (COUNT, 3))
    space, view, errors = OwnViewSpace(index, move_threshold=1), set(), 0
    space.add_many(IDS, positions, 10, 11, "sphere")
    for _ in range(25):
        follow(space, view)
        gaps, seen = distances(positions), as_matrix(view)
        assert seen[gaps <= 10 - 2].all()
        assert not seen[gaps > 11 + 2].any()
        errors += seen[gaps > 11].sum() + (~seen[gaps <= 10]).sum()
        positions += steps
        space.move_many(IDS, positions)
        assert np.array_equal(space.positions(IDS), positions)
    assert errors


@pytest.mark.parametrize("shape", ["circle", "sphere"])
def test_entry_ticks_delays_an_entry_by_one_less_at_most_and_no_leave(index, shape):
    rng = np.random.default_rng(3)
    positions, steps = rng.uniform(0, 50, (COUNT, 2)), rng.uniform(-0.2, 0.2, (COUNT, 2))
    space, view = OwnViewSpace(index, entry_ticks=4), set()
    space.add_many(IDS, positions, 10, 11, shape)
    waited, longest = np.zeros((COUNT, COUNT), int), 0
    for movers in ([COUNT] * 6 + [5, 5, COUNT, 0, 0, 0, 0]) * 2:
        before = as_matrix(view) if view else False
        follow(space, view)
        gaps, seen = distances(positions), as_matrix(view)
        assert np.array_equal(seen & before, (gaps <= 11) & before)
        assert (gaps[seen != before][seen[seen != before]] <= 10).all()
        waited = (waited + 1) * ((gaps <= 10) & ~seen)
        longest = max(longest, waited.max())
        positions[:movers] += steps[:movers]
        space.move_many(IDS, positions)
    assert longest == (0 if index == "scan" else 3)


def test_neither_lazy_option_delays_a_rule_an_add_or_a_removal(index):
    space, view = OwnViewSpace(index, move_threshold=5, entry_ticks=50), set()
    space.add_many([0, 1], [(0, 0), (3, 0)], 5)
    both = {(0, 1), (1, 0)}
    for change, expected in [
        (lambda: None, both),
        (lambda: space.set_traits(1, layer=1), set()),
        (lambda: space.set_traits(1, layer=0), both),
        (lambda: space.set_traits(1, stealth=1), {(1, 0)}),
        (lambda: space.reveal_to(1, watcher=0), both),
        (lambda: space.set_traits(0, seen=False), {(0, 1)}),
        (lambda: space.add(2, (7, 0)), {(0, 1), (1, 2)}),
        (lambda: space.remove(2), {(0, 1)}),
    ]:
        change()
        follow(space, view)
        assert view == expected
