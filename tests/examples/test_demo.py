"""The demo's gifts, played in the test world. With four shards the borders meet at (200, 200)."""

from random import Random

import pytest

from shard.builtin_games import demo
from worldshard import Game, Player, command, message, owner, public
from worldshard.client import CommandError
from worldshard.testing import World

SMALL = {"world": {"width": 400, "height": 400}}


class Traveller(Player):
    """As in release 0.1, whose mail names no payer."""

    name: str = public("")
    gold: int = owner(1000)

    @command
    def give(self, to: int, amount: int) -> None:
        self.gold -= amount
        self.send(to, Traveller.receive_gold, amount=amount)

    @message
    def receive_gold(self, amount: int) -> None:
        self.gold += amount


class Demo(Game):
    def new_player(self, login):
        return Traveller(at=(10, 10), name=login.name)


@pytest.fixture
def world():
    return World(demo, shards=4, config=SMALL | {"game": {"npcs": 1}})


def test_only_a_player_can_be_paid(world):
    ann = world.join("ann")
    [wanderer] = world.all(demo.Wanderer)
    with pytest.raises(CommandError, match=f"no player has the id {wanderer.id}"):
        ann.call("give", to=wanderer.id, amount=5)
    assert ann.me.props["gold"] == 1000


def test_a_gift_that_the_first_release_stored_arrives():
    world = World(Demo, config=SMALL)
    ann, bob = world.join("ann"), world.join("bob")
    bob.log_out()
    ann.call("give", to=bob.id, amount=5)
    world.upgrade(demo)
    bob = world.join("bob")
    world.until(lambda: bob.me.props["gold"] == 1005)
    assert bob.events == [(bob.id, "paid", {"payer": f"player {ann.id}", "amount": 5})]


def test_the_books_balance_through_crashes_of_the_payers_and_the_payees_regions(world):
    ann, bob = world.join("ann", {"at": [10, 10]}), world.join("bob", {"at": [390, 390]})
    random, calls = Random(0), []
    for amount in range(1, 7):
        calls.append(ann.start("give", to=bob.id, amount=amount))
        world.step(amount % 4)
        world.crash(random.choice([0, 3]))
    world.until(lambda: bob.me.props["gold"] == 1021 and ann.me.props["gold"] == 979)
    assert [call.result() for call in calls] == [999, 997, 994, 990, 985, 979]
