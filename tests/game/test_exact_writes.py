"""Everyone gets exactly what the last handler left, even where `==` sees no change."""

import pytest

from worldshard import Game, Player, command, owner, public, team
from worldshard.testing import World

Number = bool | int | float
Value = Number | dict[str, Number] | list[Number | dict[str, list[Number]]]

STEPS = [
    *(1, True, 1.0, 1, 0.0, -0.0, 0.0, False),
    *({"a": 1, "b": 2}, {"b": 2, "a": 1}, {"b": 2.0, "a": 1}, {"b": 2.0, "a": True}),
    *([1, 0.0], [True, 0.0], [True, -0.0]),
    *([{"a": [1], "b": []}], [{"b": [], "a": [1]}], [{"b": [], "a": [1.0]}]),
]


class Hero(Player):
    shown: Value = public(7)
    allied: Value = team(7)
    own: Value = owner(7)
    queue: dict[str, int] = public({"ann": 3, "bob": 9})

    @command
    def take_step(self, number: int):
        self.shown = self.allied = self.own = STEPS[number]

    @command
    def read(self, other: int):
        return repr([self.shown, self.allied, self.own, self.find(Hero, other).shown])

    @command
    def rotate(self):
        first = next(iter(self.queue))
        self.queue[first] = self.queue.pop(first)

    @command
    def order(self):
        return list(self.queue)

    @command
    def rewrite(self):
        self.queue = dict(self.queue)

    @command
    def go(self, x: float):
        self.teleport(x, 500)


class Realm(Game):
    def new_player(self, login):
        return Hero(at=(login.options["x"], 500), team=1)


@pytest.fixture
def world(shards):
    return World(Realm, shards=shards)


def test_handlers_ghosts_clients_and_the_store_follow_each_step(world):
    ann, bob = world.join("ann", {"x": 985}), world.join("bob", {"x": 1015})
    for number, value in enumerate(STEPS):
        frames = len(bob.frames)
        ann.call("take_step", number=number)
        world.step(3)
        told = [frame.changed[ann.id] for frame in bob.frames[frames:] if frame.changed]
        assert repr(told) == repr([{"shown": value, "allied": value}])
        assert repr([ann.me.props[name] for name in ("shown", "allied", "own")]) == repr(
            [value] * 3
        )
        assert bob.call("read", other=ann.id) == repr([7, 7, 7, value])
        assert ann.call("read", other=bob.id) == repr([value, value, value, 7])
        if number % 3 == 0:
            world.crash(world.region_of(ann.id))
            world.step(3)
            assert ann.call("read", other=bob.id) == repr([value, value, value, 7])


def test_an_order_that_is_changed_in_place_is_handed_off(world):
    ann = world.join("ann", {"x": 985})
    ann.call("rotate")
    ann.call("go", x=1500)
    assert ann.call("order") == list(ann.me.props["queue"]) == ["bob", "ann"]


def test_writing_the_same_value_sends_nothing(world):
    ann = world.join("ann", {"x": 985})
    ann.received.clear()
    ann.call("rewrite")
    assert b"queue" not in ann.received
