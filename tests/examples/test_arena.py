"""The arena, played in the test world. With four shards the borders meet at (80, 48)."""

import sys
from pathlib import Path

import pytest

from worldshard.client import CommandError
from worldshard.testing import World

FOLDER = Path(__file__).parents[2] / "examples" / "arena"
sys.path.append(str(FOLDER))

from arena import Bolt, Bot  # noqa: E402
from arena_map import SPAWN_POINTS  # noqa: E402


@pytest.fixture
def world(shards):
    return World(FOLDER / "world.toml", shards=shards, config={"game": {"bots": 0}})


def join(world, *places):
    clients = [world.join(f"player{n}", {"at": at}) for n, at in enumerate(places)]
    world.run(0.5)
    return clients


def healths(*clients):
    return [client.me.props["health"] for client in clients]


def test_a_newcomer_is_told_the_goal(world):
    [ann] = join(world, (70, 44))
    [notice] = [event for event in ann.events if event.name == "notice"]
    assert notice.fields["text"].startswith("Knock others down to score.")


def test_five_shots_score_and_the_loser_is_rooted_until_it_respawns(world):
    ann, bob, behind = join(world, (70, 44), (86, 44), (90, 44))
    for _ in range(5):
        assert ann.call("shoot", x=75, y=44) == bob.id
        world.run(0.3)
    assert healths(bob, behind) == [0, 100]
    assert bob.entities[ann.id].props["score"] == 1
    with pytest.raises(CommandError, match="you are down"):
        bob.call("shoot", x=70, y=44)
    assert ann.call("shoot", x=75, y=44) == behind.id

    bob.steer(0, 1)
    world.run(0.5)
    assert bob.me.position == (86, 44)
    bob.steer(0, 0)
    world.until(lambda: healths(bob) == [100] and bob.me.position in SPAWN_POINTS)


def test_a_slash_hits_all_in_front_and_attacks_cannot_be_hurried(world):
    ann, *others = join(world, (78, 48), (82, 46), (82, 50), (74, 48), (90, 48))
    calls = [ann.start("slash", x=100, y=48) for _ in range(2)]
    world.run(0.5)
    assert healths(*others) == [55, 55, 100, 100]
    with pytest.raises(CommandError, match="not ready"):
        calls[1].result()


@pytest.mark.parametrize("distance", [1.5, 13, 14.2, 30])
def test_a_bolt_strikes_only_the_first_in_its_way(world, distance):
    ann, bob, behind = join(world, (66, 44), (66 + distance, 44), (68.2 + distance, 44))
    ann.call("throw", x=100, y=44)
    world.run(1.2)
    assert healths(ann, bob, behind) == [100, 70, 100]
    assert world.all(Bolt) == []


@pytest.mark.parametrize("attack", ["shoot", "slash", "throw"])
def test_a_wall_stops_every_attack(world, attack):
    ann, bob = join(world, (78, 27.5), (81, 32.5))
    ann.call(attack, x=81, y=32.5)
    world.run(1)
    assert healths(bob) == [100]
    assert world.all(Bolt) == []


def test_a_bot_attacks_and_roams_again_after_it_respawns(world):
    (ann,) = join(world, (76, 48))
    bot = world.spawn(Bot(at=(84, 48)))
    world.until(lambda: healths(ann) == [70])
    world.send(bot, Bot.hurt, 100, ann.id)
    world.until(lambda: ann.me.props["score"] == 1)
    world.until(lambda: world.get(Bot, bot).health == 100)
    world.step(2)
    place = world.get(Bot, bot).position
    world.until(lambda: world.get(Bot, bot).position != place, seconds=5)


@pytest.mark.parametrize("at", [None, "here", [1, 1], [1e9, 5], [5], ["a", "b"]])
def test_a_player_with_no_free_place_of_its_own_starts_at_a_spawn_point(at):
    world = World(FOLDER / "world.toml", config={"game": {"bots": 0}})
    assert world.join("ann", {"at": at}).me.position in SPAWN_POINTS
