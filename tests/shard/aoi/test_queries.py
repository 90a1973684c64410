"""Holds the radius, rectangle and nearest-k queries to the brute-force model."""

import re
from math import inf, nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shard.aoi_options import INDEXES
from tests.shard.aoi.brute_force import Thing, World
from tests.shard.aoi.test_properties import PATIENT, positions, radii
from worldshard.aoi import Space


def filled(things):
    """A model and a space of each index. The model only answers queries, so it makes no pairs."""
    world, spaces = World(rooms=False, fog=False), [Space(index) for index in INDEXES]
    world.snapshot = things
    for space in spaces:
        for thing in things:
            space.add(thing.id, thing.position, thing.radius, layer=thing.layer, seen=thing.seen)
        space.update()
    return world, spaces


def compare(world, spaces, at, corner, radius, k, layer):
    low, high = ([end(pair) for pair in zip(at, corner, strict=False)] for end in (min, max))
    expected = [
        world.within(at, radius, layer),
        world.in_rectangle(low, high, layer),
        world.nearest(at, k, None, layer),
        world.nearest(at, k, radius, layer),
    ]
    for space in spaces:
        found = [
            space.within(at, radius, layer=layer),
            space.in_rectangle(low, high, layer=layer),
            space.nearest(at, k, layer=layer),
            space.nearest(at, k, radius=radius, layer=layer),
        ]
        assert [ids.tolist() for ids in found] == expected
        assert all(ids.dtype == np.int64 for ids in found)
    return expected


@settings(PATIENT, max_examples=100)
@given(
    crowd=st.lists(st.tuples(positions, st.none() | radii), max_size=10),
    asked=st.lists(st.tuples(positions, positions, radii, st.integers(0, 11)), max_size=4),
)
def test_ties_and_extreme_values(crowd, asked):
    world, spaces = filled([Thing(id, at, radius=radius) for id, (at, radius) in enumerate(crowd)])
    for question in asked:
        compare(world, spaces, *question, layer=0)


@pytest.mark.parametrize("unit", [1e-170, 1, 1e9])
def test_towns_far_apart_on_several_layers(unit):
    rng = np.random.default_rng(6)
    towns = rng.integers(-3000, 3000, (4, 3))
    spots = (unit * (towns[rng.integers(4, size=400)] + rng.integers(-9, 9, (400, 3)))).tolist()
    world, spaces = filled(
        [
            Thing(id, at, radius=[None, unit, 40 * unit][id % 3], layer=id % 2, seen=id % 7 > 0)
            for id, at in zip(rng.permutation(400).tolist(), spots, strict=True)
        ]
    )
    answered = np.zeros(4, bool)
    for turn in range(12):
        at = (spots[turn] if turn % 4 else [0.0] * 3)[: rng.choice([2, 3])]
        radius, k = unit * rng.choice([0, 5, 13, 4000]), rng.choice([1, 6, 80, 500])
        answers = compare(world, spaces, at, spots[-turn], radius, k, layer=turn % 3)
        answered |= [len(ids) > 1 for ids in answers]
    assert answered.all()


@pytest.mark.parametrize(
    ("named", "method", "arguments", "options"),
    [
        ("nan", "within", ((nan, 0), 1), {}),
        ("not -1.0", "within", ((0, 0), -1), {}),
        ("not None", "within", ((0, 0), None), {}),
        ("not -1", "within", ((0, 0), 1), {"layer": -1}),
        ("low (1, 0) and high (0, 0)", "in_rectangle", ((1, 0), (0, 0)), {}),
        ("high (1, 1, 1)", "in_rectangle", ((0, 0), (1, 1, 1)), {}),
        ("not inf", "in_rectangle", ((0, 0), (inf, 1)), {}),
        ("not 1.5", "nearest", ((0, 0), 1.5), {}),
        ("not -1", "nearest", ((0, 0), -1), {}),
        ("not nan", "nearest", ((0, 0), 1), {"radius": nan}),
    ],
)
def test_a_bad_value_is_named(named, method, arguments, options):
    with pytest.raises(ValueError, match=re.escape(named)):
        getattr(Space(), method)(*arguments, **options)


@pytest.mark.parametrize("query_first", [False, True])
def test_walkers_are_found_after_many_updates_in_which_nobody_searched(space, query_first):
    ids, positions = np.arange(400), np.random.default_rng(5).uniform(0, 200, (400, 2))
    space.add_many(ids, positions, radius=8)
    for _ in range(100):
        positions += 0.2
        space.move_many(ids, positions)
        space.update()
    near = np.flatnonzero(np.hypot(*(positions - 100).T) <= 15).tolist()
    space.add(400, (100, 100), radius=15)
    space.remove(near[0])
    space.move(near[1], (0, 0))
    if query_first:
        assert space.within((100, 100), 15).tolist() == near
    space.update()
    assert space.visible(400).tolist() == near[2:] != []
