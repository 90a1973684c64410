"""An entity's facing, in game code and in its watchers' clients."""

import math
import struct

import pytest

from shard.entities.leg import Leg
from worldshard import Entity, Game, Player, command, message, public
from worldshard.testing import World

CONFIG = {"world": {"width": 100, "height": 100}}


class Wolf(Entity):
    @message
    def do(
        self, method: str, arguments: list[int | list[list[float]]], facing: float | None = None
    ) -> None:
        getattr(self, method)(*arguments)
        if facing is not None:
            self.facing = facing


class Signs:
    facing: str = public("north")


class Signpost(Entity, Signs):
    """A game that had the name first."""


class Hunter(Player):
    @command
    def facings(self) -> list[float]:
        return [wolf.facing for wolf in self.nearby(Wolf)]


class Wood(Game):
    def new_player(self, login):
        return Hunter(at=(30, 30))


@pytest.mark.parametrize(
    ("method", "arguments", "given", "expected"),
    [
        ("move_to", [45, 70], None, math.pi / 2),
        ("move_to", [45, 70], -1, -1),
        ("stop", [], 2 + math.tau, 2),
        ("teleport", [60, 60], None, 0.5),
        ("patrol", [[[60, 60], [60, 99]]], None, math.pi / 4),
    ],
)
def test_it_is_the_same_for_everyone_over_a_border_and_after_a_restart(
    shards, method, arguments, given, expected
):
    world = World(Wood, shards=shards, config=CONFIG)
    wolf, ann = world.spawn(Wolf(at=(45, 45), facing=0.5)), world.join("ann")
    world.send(wolf, Wolf.do, method=method, arguments=arguments, facing=given)
    world.run(3)
    for _ in range(2):
        assert ann.entities[wolf].facing == pytest.approx(expected, abs=1e-4)
        assert ann.call("facings") == [pytest.approx(expected)]
        assert world.get(Wolf, wolf).facing == pytest.approx(expected)
        world.upgrade(Wood)
        world.step(2)


def test_a_follower_faces_its_way_and_keeps_that_when_it_stands():
    world = World(Wood, config=CONFIG)
    wolf, ann = world.spawn(Wolf(at=(40, 30))), world.join("ann")
    world.send(wolf, Wolf.do, method="follow", arguments=[ann.id, 2])
    world.run(3)
    assert (ann.entities[wolf].velocity, ann.entities[wolf].facing) == ((0, 0), math.pi)


def test_a_games_own_property_of_that_name_wins():
    world = World(Wood, config=CONFIG)
    post = world.spawn(Signpost(at=(31, 31), facing="west"))
    assert world.join("ann").entities[post].props == {"facing": "west"}
    assert world.get(Signpost, post).facing == "west"


def test_a_facing_must_be_finite():
    world = World(Wood, config=CONFIG)
    with pytest.raises(ValueError, match="finite angle"):
        world.spawn(Wolf(at=(1, 1), facing=math.nan))


@pytest.mark.parametrize("course", [b"", b"\x94\x00\x90\x05\xc0"])
def test_a_walk_that_format_1_stored_faces_its_way(course):
    leg, rest = Leg.split(struct.pack("<9d", 1, 2, 0, 7, 0, -5, 9, 1, -8) + course)
    assert (leg.to_y, leg.facing, rest) == (-8, pytest.approx(-math.pi / 2), course)
    assert Leg.split(leg.pack() + course) == (leg, course)
