"""Queries give what a look at every entity would."""

import math
from random import Random

import numpy as np
import pytest

from tests.game.workshop import Sentry, Shop, Thing


@pytest.mark.parametrize("seed", range(2))
def test_queries_agree_with_a_look_at_everyone(shards, seed):
    world, random = Shop(shards), Random(seed)
    crowd = [
        random.choice([Thing, Sentry])(
            at=(random.randint(170, 230), random.randint(170, 230)),  # so that many are tied
            layer=int(random.random() < 0.2),
            seen=random.random() < 0.9,
            tags=[str(number)],
        )
        for number in range(120)
    ]
    asker, found = world.spawn(Thing(at=(199, 201))), []
    world.have(asker, lambda self: [self.spawn(entity) for entity in crowd] and None)
    world.step(5)
    everyone = [e for e in world.all(Thing) if e.id != asker and e.seen and e.layer == 0]
    ranked = sorted(everyone, key=lambda e: (math.dist(e.position, (199, 201)), e.id))

    def expected(kind, radius):
        near = (e for e in ranked if math.dist(e.position, (199, 201)) <= radius)
        return [e for e in near if isinstance(e, kind)]

    def ask(self):
        for kind in (Thing, Sentry):
            for radius in (0, 5, 13.0, np.float32(25), 35):
                wanted = expected(kind, radius)
                found.append((self.nearby(kind, radius), wanted))
                found.append((self.nearby(kind, radius, np.int8(7)), wanted[:7]))
                found.append(([*filter(None, [self.nearest(kind, radius)])], wanted[:1]))
            inside = (e for e in expected(kind, 99) if 190 <= e.position[0] <= 215)
            by_id = sorted((e for e in inside if 180 <= e.position[1] <= 203), key=lambda e: e.id)
            found.append((self.in_rectangle(kind, (190, 180), (215, 203)), by_id))
            one_by_one = (self.find(kind, e.id) for e in ranked)
            found.append(([*filter(None, one_by_one)], expected(kind, 35)))

    world.have(asker, ask)

    def described(entities):
        return [(e.id, type(e), e.position, list(e.tags)) for e in entities]

    assert max(len(wanted) for _, wanted in found) > 60
    for given, wanted in found:
        assert described(given) == described(wanted)


def test_a_query_says_which_argument_it_cannot_take():
    world = Shop(1)
    ann, thing = world.join("ann", {"at": (190, 200)}), world.spawn(Thing(at=(199, 201)))
    not_a_place = rf"{thing} is not an entity or a point \(x, y\); .* self.find\(Class, id\)"
    for code, says in [
        (lambda self: self.along_ray(Thing, thing), not_a_place),
        (lambda self: self.in_cone(Thing, thing, 1), not_a_place),
        (lambda self: self.distance_to(thing), not_a_place),
        (lambda self: self.has_line_of_sight(thing), not_a_place),
        (lambda self: self.distance_to((1,)), r"\(1,\) is not an entity or a point \(x, y\)$"),
        (lambda self: self.nearby(10), "takes the class to look for first, .* not 10"),
        (lambda self: self.along_ray("Thing", self), "takes the class .* not 'Thing'"),
        (lambda self: self.in_rectangle(Thing, 1, 2), "corners are points .* not 1 and 2"),
    ]:
        with pytest.raises(TypeError, match=says):
            world.do(ann, code)


def test_find_takes_an_entity_as_well_as_its_id():
    world = Shop(1)
    asker, other = (world.spawn(Thing(at=(x, 10))) for x in (10, 12))
    found = []
    world.have(asker, lambda self: found.append(self.find(Thing, self.nearest(Thing)).id))
    assert found == [other]
