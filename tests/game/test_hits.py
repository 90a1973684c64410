"""Queries along a ray and in a cone, as things stand now."""

import cmath
import math
from random import Random
from types import ModuleType

import pytest

from tests.game.shooting_range import Blob, Dummy, Speck, crosses_a_wall, join, open_range
from worldshard import Game, Player, command, public
from worldshard.testing import World


def ids(hits):
    return [hit[0] for hit in hits]


def module_of(*classes):
    module = ModuleType(__name__)
    vars(module).update({cls.__name__: cls for cls in classes})
    return module


def pair(point):
    return point.real, point.imag


def first_touch(start, way, length, centre, radius):
    """How far along a line a circle is met in the open, from the roots of their equation."""
    offset = (centre - start) / way
    if (square := radius**2 - offset.imag**2) < 0 or offset.real + math.sqrt(square) < 0:
        return None
    distance = max(offset.real - math.sqrt(square), 0)
    touch = pair(start + way * distance)
    is_shielded = crosses_a_wall(pair(start), touch) or crosses_a_wall(touch, pair(centre))
    return None if distance > length or is_shielded else distance


def test_rays_and_cones_agree_with_a_look_at_everyone(shards):
    world, random, start = open_range(shards), Random(3), complex(101.3, 90.6)
    ann, crowd = join(world, "ann", pair(start)), []
    while len(crowd) < 60:
        at, radius = start + cmath.rect(random.uniform(1, 24), random.uniform(0, 7)), 0.5
        body = Dummy(at=pair(at))
        if random.random() < 0.5:
            body = Blob(at=pair(at), hit_radius=(radius := random.uniform(0, 3)))
        if not crosses_a_wall(pair(at), pair(at)):
            crowd.append((body, at, radius))
    spawned = world._as_game(lambda game: [game.spawn(body) for body, _, _ in crowd])
    bodies = {entity: body[1:] for entity, body in zip(spawned, crowd, strict=True)}
    world.step(3)
    shots = []
    for number in range(60):
        way, length = cmath.rect(1, random.uniform(0, 7)), random.uniform(0, 26)
        angle, to = (number % 2) * random.uniform(0, math.tau) ** 2 / math.tau, start + way * length
        expected = []
        for entity, (at, radius) in bodies.items():
            turn = max(-angle / 2, min(cmath.phase((at - start) / way), angle / 2))
            distance = first_touch(start, way * cmath.rect(1, turn), length, at, radius)
            expected += [(distance, entity)] * (distance is not None)
        command, more = ("swing", {"angle": angle}) if angle else ("shoot", {"rewind": False})
        shots.append((ann.start(command, to=pair(to), **more), [e for _, e in sorted(expected)]))
    assert sum(len(expected) for _, expected in shots) > 200
    for call, expected in shots:
        assert ids(call.result()) == expected


def test_a_circle_that_reaches_through_a_thin_wall_is_not_hit_there():
    world = open_range()
    ann = join(world, "ann", (100, 130))
    world.spawn(Blob(at=(111.5, 130)))
    door = world.spawn(Blob(at=(110.5, 135)))
    world.step(2)
    assert ann.call("shoot", to=(120, 130)) == []
    assert ids(ann.call("swing", to=(120, 130), angle=2.0)) == [door]


def test_a_point_is_hit_by_a_line_through_it(shards):
    world = open_range(shards)
    ann = join(world, "ann", (90.1, 97.3))
    speck = world.spawn(Speck(at=(107.7, 103.9)))
    world.step(2)
    assert ids(ann.call("shoot", to=(107.7, 103.9))) == [speck]
    assert ann.call("shoot", to=(107.7, 103.901)) == []


def test_an_entitys_own_radius_reaches_its_ghosts(shards):
    class Puffer(Player):
        hit_radius: float = public(0.5)

        @command
        def puff(self, radius: float) -> None:
            self.hit_radius = radius

        @command
        def shoot(self) -> int:
            return len(self.along_ray(Puffer, (1020, 1000)))

    class Pond(Game):
        def new_player(self, login):
            return Puffer(at=login.options["at"])

    world = World(module_of(Pond, Puffer), shards=shards)
    ann, bob = join(world, "ann", (990, 1000)), join(world, "bob", (1010, 1003))
    for radius, hits in (2.9, 0), (3.1, 1), (-4, 0):
        bob.call("puff", radius=radius)
        assert ann.call("shoot") == hits


def test_a_ray_reaches_as_far_as_its_entitys_view(shards):
    world = open_range(shards)
    ann, far = join(world, "ann", (90, 20)), world.spawn(Dummy(at=(170, 20)))
    with pytest.raises(ValueError, match="leave radius, 30"):
        ann.call("shoot", to=(175, 20))
    ann.call("do", method="set_view", arguments=[90])
    world.step(3)
    assert ids(ann.call("shoot", to=(175, 20))) == [far]


def test_a_game_may_use_the_names_otherwise_and_then_pays_for_no_history():
    class Old(Player):
        round_trip: int = public(7)

        def rewound_position(self):
            return "mine"

        @command
        def in_cone(self) -> list[int | str]:
            return [self.round_trip, self.rewound_position()]

        @command
        def shoot(self) -> None:
            self.along_ray(Old, (2, 2), rewind=True)

    class Town(Game):
        def new_player(self, login):
            return Old(at=(1, 1))

    world = World(module_of(Town, Old))
    ann = world.join("ann")
    assert ann.call("in_cone") == [7, "mine"]
    with pytest.raises(RuntimeError, match="no class has a hit_radius"):
        ann.call("shoot")
    [shard] = world._simulation.shards.values()
    assert shard.region._history.trails.size == 0
