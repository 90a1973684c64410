"""Hypothesis holds every index to the model through any sequence of calls."""

import math
from functools import partial

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.shard.aoi.model import Lockstep, OwnViewSpace, Stripes

PATIENT = settings(suppress_health_check=list(HealthCheck))

band = st.integers(-6, 6).map(float)  # ties
tenths = st.integers(-30, 30).map(lambda n: n / 10)  # near ties that rounding decides
extremes = st.sampled_from([-0.0, 5e-324, -1e-300, 1e-17, 2.0**53, -1e15, 1e150, -1e150])
any_float = st.floats(-1e150, 1e150)
coordinates = st.one_of(band, tenths, band, tenths, extremes, any_float)
positions = st.tuples(coordinates, coordinates) | st.tuples(band, band, coordinates)
radii = coordinates.map(abs) | st.just(-0.0)
sizes = st.tuples(radii, radii).map(sorted)  # a radius and a leave radius
round_shapes = st.sampled_from(["circle", "square", "sphere", "cube"])
views = st.one_of(
    st.tuples(radii, st.none(), round_shapes),
    st.builds(lambda size, shape: (*size, shape), sizes, round_shapes),
    st.builds(
        lambda first, second, shape: (*zip(first, second, strict=True), shape),
        sizes,
        sizes,
        st.sampled_from(["rectangle", "cylinder"]),
    ),
    st.tuples(st.none(), st.none(), st.sampled_from(["circle", "rectangle", "all"])),
)
layers = st.sampled_from([0, 0, 0, 1, 2**31 - 1])
masks = st.sampled_from([0, 1, 2**31, 2**31 + 1])
traits = st.fixed_dictionaries(
    {},
    optional={
        "layer": layers,
        "seen": st.booleans(),
        "stealth": masks,
        "detection": masks,
        "team": st.sampled_from([0, 1, 2**31 - 1]),
    },
)
ids = st.integers(0, 24) | st.sampled_from([2**32, 2**53 + 1, 2**63 - 1])
picks = st.integers(0, 1000)
steps = st.sampled_from([-1, -0.1, 0, 0.1, 1])
bad_numbers = st.sampled_from([math.nan, math.inf, -math.inf, 2e150])
occupied = precondition(lambda self: self.lockstep.ids)


class SpaceMachine(RuleBasedStateMachine):
    lockstep = None

    def one(self, pick):
        return self.lockstep.ids[pick % len(self.lockstep.ids)]

    def some(self, many):
        return list(dict.fromkeys(map(self.one, many)))

    def finish(self, then_update):
        if then_update:
            self.lockstep.update()

    @initialize(
        crowd=st.lists(st.tuples(positions, views, traits), min_size=4, max_size=14),
        rooms=st.sampled_from([None, None, Stripes()]),
    )
    def populate(self, crowd, rooms):
        self.lockstep = Lockstep(rooms=rooms)
        for id, (position, view, traits) in enumerate(crowd):
            self.lockstep.do("add", id, position, *view, **traits)
        self.lockstep.update()

    @rule(id=ids, position=positions, view=views, traits=traits, then_update=st.booleans())
    def add_or_replace(self, id, position, view, traits, then_update):
        if id in self.lockstep.ids:
            self.lockstep.do("remove", id)
        self.lockstep.do("add", id, position, *view, **traits)
        self.finish(then_update)

    @rule(
        batch=st.dictionaries(ids, st.tuples(band, tenths, radii), max_size=8),
        shape=round_shapes,
    )
    def add_many(self, batch, shape):
        new = [id for id in batch if id not in self.lockstep.ids]
        values = np.array([batch[id] for id in new]).reshape(-1, 3)
        self.lockstep.do("add_many", new, values[:, :2], values[:, 2], values[:, 2] + 1, shape)

    @occupied
    @rule(pick=picks, position=positions, then_update=st.booleans())
    def move(self, pick, position, then_update):
        self.lockstep.do("move", self.one(pick), position)
        self.finish(then_update)

    @occupied
    @rule(moves=st.lists(st.tuples(picks, steps, steps), max_size=12), then_update=st.booleans())
    def walk(self, moves, then_update):
        offsets = {self.one(pick): step for pick, *step in moves}
        ahead = self.lockstep.positions(offsets) + np.reshape(list(offsets.values()), (-1, 2))
        self.lockstep.do("move_many", list(offsets), ahead)
        self.finish(then_update)

    @occupied
    @rule(
        pair=st.tuples(picks, picks),
        axis=st.integers(0, 2),
        sign=st.sampled_from([-1, 1]),
        floats=st.integers(-2, 2),
        leaving=st.booleans(),
    )
    def stand_on_an_edge(self, pair, axis, sign, floats, leaving):
        watcher = self.lockstep.model.bodies[self.one(pair[0])]
        position = list(watcher.position)
        size = np.ravel((watcher.leave_radius if leaving else watcher.radius) or 0)
        position[axis] += sign * size[-1 if axis else 0]
        for _ in range(abs(floats)):
            position[axis] = math.nextafter(position[axis], floats * math.inf)
        self.lockstep.do("move", self.one(pair[1]), np.clip(position, -1e150, 1e150))
        self.lockstep.update()

    @occupied
    @rule(pick=picks, view=views, then_update=st.booleans())
    def set_view(self, pick, view, then_update):
        kept = view[2] == self.lockstep.model.bodies[self.one(pick)].shape
        self.lockstep.set_or_clear_view(self.one(pick), *view[: 3 - kept])
        self.finish(then_update)

    @occupied
    @rule(pick=picks, traits=traits, then_update=st.booleans())
    def set_traits(self, pick, traits, then_update):
        self.lockstep.do("set_traits", self.one(pick), **traits)
        self.finish(then_update)

    @occupied
    @rule(pick=picks, many=st.lists(picks), revealed=st.booleans(), then_update=st.booleans())
    def reveal_or_conceal(self, pick, many, revealed, then_update):
        for other in self.some(many):
            self.lockstep.do("reveal_to" if revealed else "conceal_from", other, self.one(pick))
        self.finish(then_update)

    @occupied
    @rule(
        pick=picks,
        camera=st.none() | st.tuples(positions, st.tuples(radii, radii), st.booleans()),
        then_update=st.booleans(),
    )
    def set_or_clear_camera(self, pick, camera, then_update):
        self.lockstep.do("set_camera" if camera else "clear_camera", self.one(pick), *camera or ())
        self.finish(then_update)

    @rule(xs=st.tuples(coordinates, coordinates), ys=st.tuples(band, coordinates), layer=layers)
    def look_in_a_box(self, xs, ys, layer):
        box = min(xs), min(ys), max(xs), max(ys), layer
        for space in self.lockstep.spaces:
            ids, places = space.in_box(*box)
            found = zip(ids.tolist(), *places.T.tolist(), strict=True)
            assert sorted(found) == self.lockstep.model.in_box(*box)

    @occupied
    @rule(pick=picks, many=st.lists(picks, max_size=10), then_update=st.booleans())
    def assume_visible(self, pick, many, then_update):
        self.lockstep.do("assume_visible", self.one(pick), [self.one(each) for each in many])
        self.finish(then_update)

    @occupied
    @rule(many=st.lists(picks, max_size=3), then_update=st.booleans())
    def remove_many(self, many, then_update):
        self.lockstep.do("remove_many", self.some(many))
        self.finish(then_update)

    @occupied
    @rule(many=st.lists(picks, min_size=1, max_size=4), bad=bad_numbers)
    def refused_calls_change_nothing(self, many, bad):
        known, unknown = self.some(many), 99
        spots = [(1.0, 1.0)] * len(known)
        for space in self.lockstep.spaces:
            for error, method, *arguments in [
                (ValueError, space.move_many, known, [*spots[1:], (0, bad)]),
                (ValueError, space.move_many, [*known, known[0]], [*spots, (0, 0)]),
                (KeyError, space.move_many, [*known, unknown], [*spots, (0, 0)]),
                (ValueError, space.add_many, [unknown, *known], [*spots, (0, 0)]),
                (ValueError, space.add_many, [unknown, unknown], [(0, 0), (1, 1)]),
                (ValueError, space.set_view, known[0], 1, bad),
                (ValueError, partial(space.set_traits, layer=3, team=bad), known[0]),
                (KeyError, space.reveal_to, known[0], unknown),
                (KeyError, space.remove_many, [*known, unknown]),
                (KeyError, space.assume_visible, known[0], [*known, unknown]),
            ]:
                with pytest.raises(error):
                    method(*arguments)
            assert unknown not in space

    @invariant()
    def answers_as_of_the_last_update(self):
        model = self.lockstep.model
        for space in self.lockstep.spaces:
            assert len(space) == len(model.bodies)
            for id in self.lockstep.ids[:2] + self.lockstep.ids[-2:]:
                assert space.position(id) == model.bodies[id].position
                assert space.visible(id).tolist() == model.view_of(id, 0)
                assert space.watchers(id).tolist() == model.view_of(id, 1)

    def teardown(self):
        if self.lockstep:
            self.lockstep.update()


TestSpaceMachine = SpaceMachine.TestCase
TestSpaceMachine.settings = settings(PATIENT, max_examples=40, stateful_step_count=40)


@settings(PATIENT, max_examples=150)
@given(centre=tenths | st.floats(-1e149, 1e149), radius=tenths.map(abs) | st.floats(0, 1e149))
def test_walking_float_by_float_over_an_edge_flips_at_the_exact_distance(centre, radius):
    space = OwnViewSpace()
    space.add(0, (centre, 0), radius, shape="square")
    space.add(1, (centre, 0))
    for edge in centre - radius, centre + radius:
        spots = [edge]
        for _ in range(3):
            spots = [
                math.nextafter(spots[0], -math.inf),
                *spots,
                math.nextafter(spots[-1], math.inf),
            ]
        for x in spots + spots[::-1]:
            space.move(1, (x, 0))
            space.update()
            assert space.visible(0).tolist() == ([1] if abs(x - centre) <= radius else [])
