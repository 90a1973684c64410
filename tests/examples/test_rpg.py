"""The action RPG, played in the test world. With four shards the borders meet at (200, 200)."""

import math
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from uuid import UUID

import httpx
import pytest

from worldshard import Refused
from worldshard.client import ClientError, CommandError
from worldshard.testing import World

FOLDER = Path(__file__).parents[2] / "examples" / "rpg"
sys.path.append(str(FOLDER))

from rpg import Door, Escrow, Hero, Lair, Loot, Warden, Wolf  # noqa: E402
from rpg_shop import Blade, Payment, Weapon, charge  # noqa: E402


@pytest.fixture
def world(shards):
    return World(FOLDER / "world.toml", shards=shards, config={"game": {"wolves": 0}})


def hero(world, name, x, y):
    client = world.join(name)
    world.send(client.id, Hero.travel, to=(x, y))
    return client


def goods(gold=0, *items):
    return {"gold": gold, "items": list(items)}


def chat(client):
    return [event for event in client.events if event.name != "notice"]


def in_view(client, kind):
    return [entity for entity in client.entities.values() if entity.kind == kind]


def test_a_wolf_chases_across_a_border_dies_drops_loot_and_respawns(world):
    world.spawn(Lair(at=(208, 200)))
    ann = hero(world, "ann", 197, 200)
    ann.move_to(190, 200)
    world.until(lambda: ann.me.props["hp"] < 100)
    [wolf] = in_view(ann, "Wolf")
    assert wolf.position[0] < 196

    for hp in (20, 10, 0):
        assert ann.call("attack", target=wolf.id) == hp
        world.run(0.5)
    assert [frame.destroyed for frame in ann.frames if frame.destroyed] == [[wolf.id]]
    assert (wolf.id, "died", {}) in ann.events

    [loot] = in_view(ann, "Loot")
    assert ann.call("pick_up", loot=loot.id) == goods(5, "fang")
    assert (ann.me.props["gold"], ann.me.props["items"]) == (105, ["fang"])
    world.run(8)
    assert not world.all(Wolf)
    world.run(2)
    assert len(world.all(Wolf)) == 1


def test_a_wolf_gives_up_on_a_hero_who_outruns_it_and_sleeps_when_unwatched(world):
    world.spawn(Lair(at=(208, 200)))
    ann = hero(world, "ann", 197, 200)
    [wolf] = world.all(Wolf)
    world.until(lambda: world.get(Wolf, wolf.id).following == ann.id)
    ann.move_to(90, 190)
    world.until(lambda: world.get(Wolf, wolf.id).following is None)
    world.run(20)
    asleep_at = world.get(Wolf, wolf.id).position
    world.run(10)

    assert world.get(Wolf, wolf.id).position == asleep_at
    assert math.dist(asleep_at, (208, 200)) < 8


def test_a_hero_walks_around_the_wall_north_of_town(world):
    ann = hero(world, "ann", 200, 130)
    ann.move_to(200, 170)
    while ann.me.position != (200, 170):
        x, y = ann.me.position
        assert not (140 < x < 260 and 140 < y < 160)
        assert world.now < 60
        world.step()


def test_of_two_who_grab_loot_across_a_border_one_gets_it_and_the_other_learns_who(world):
    ann, bob = hero(world, "ann", 195, 180), hero(world, "bob", 205, 180)
    loot = world.spawn(Loot(at=(200, 180), goods=goods(7)))
    calls = [client.start("pick_up", loot=loot) for client in (ann, bob)]
    world.until(lambda: all(call.done for call in calls))
    winner, loser = (0, 1) if ann.me.props["gold"] > 100 else (1, 0)

    assert calls[winner].result() == goods(7)
    with pytest.raises(CommandError, match=f"{['ann', 'bob'][winner]} got there first"):
        calls[loser].result()
    assert ann.me.props["gold"] + bob.me.props["gold"] == 207


def test_a_trade_needs_matching_offers_and_an_unanswered_one_comes_back(world):
    ann, bob = hero(world, "ann", 190, 180), hero(world, "bob", 210, 180)
    world.send(bob.id, Hero.receive, goods(0, "sword"))

    assert ann.call("trade", partner=bob.id, gives=goods(30), wants=goods(0, "sword")) is False
    with pytest.raises(CommandError, match="not what they offered"):
        bob.call("trade", partner=ann.id, gives=goods(0, "sword"), wants=goods(90))
    assert (ann.me.props["gold"], bob.me.props["items"]) == (70, ["sword"])
    assert bob.call("trade", partner=ann.id, gives=goods(0, "sword"), wants=goods(30)) is True
    world.step(2)
    assert (ann.me.props["items"], bob.me.props["gold"]) == (["sword"], 130)

    ann.call("trade", partner=bob.id, gives=goods(70), wants=goods(1))
    ann.log_out()
    world.run(31)
    ann = world.join("ann")
    world.step(2)
    assert ann.me.props["gold"] == 70


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2))
def test_random_trading_across_borders_and_crashes_leaves_the_total_gold_unchanged(seed):
    world = World(FOLDER / "world.toml", shards=4, seed=seed, config={"game": {"wolves": 0}})
    random = Random(seed)

    def near_the_corner():
        return random.uniform(187, 213), random.uniform(187, 213)

    heroes = {number: hero(world, f"h{number}", *near_the_corner()) for number in range(8)}
    calls = []
    for _ in range(500):
        one, other = random.sample(list(heroes.values()), 2)
        price, change = goods(random.randrange(40)), goods(random.randrange(5))
        calls.append(one.start("trade", partner=other.id, gives=price, wants=change))
        if random.random() < 0.97:
            calls.append(other.start("trade", partner=one.id, gives=change, wants=price))
        one.move_to(*near_the_corner())
        if random.random() < 0.02:
            world.crash(random.randrange(4))
        if random.random() < 0.02:
            number = random.randrange(8)
            heroes[number].log_out()
            heroes[number] = world.join(f"h{number}")
        world.step()
    world.run(32)

    completed = 0
    for call in calls:
        with suppress(ClientError):
            completed += call.result()
    assert completed > 100
    assert not any(escrow.offers for escrow in world.all(Escrow))
    assert sum(client.me.props["gold"] for client in heroes.values()) == 800
    assert len({client.me.props["gold"] for client in heroes.values()}) > 1


def test_local_chat_carries_as_far_as_sight_and_guild_chat_to_members_anywhere(world):
    ann, bob = hero(world, "ann", 190, 180), hero(world, "bob", 210, 180)
    cat = hero(world, "cat", 390, 390)
    assert ann.call("join_guild", guild="owls") == ["ann"]
    assert cat.call("join_guild", guild="owls") == ["ann", "cat"]
    ann.call("say", text="hello")
    ann.call("tell_guild", text="hoot")
    world.step(3)

    assert chat(bob) == [(ann.id, "say", {"text": "hello"})]
    assert chat(cat) == [(cat.id, "guild", {"guild": "owls", "speaker": "ann", "text": "hoot"})]
    assert ann.id not in cat.entities


def test_a_party_sees_and_hears_each_other_across_the_map(world):
    ann, bob = hero(world, "ann", 10, 10), hero(world, "bob", 390, 390)
    with pytest.raises(CommandError, match="is gone"):
        ann.call("invite", name="nobody")
    ann.call("invite", name="bob")
    bob.call("accept")
    bob.call("tell_party", text="here")
    world.step(2)

    assert list(ann.entities) == [bob.id]
    assert chat(ann) == chat(bob) == [(bob.id, "party", {"speaker": "bob", "text": "here"})]


def walk(world, client, x, y):
    client.move_to(x, y)
    world.until(lambda: client.me.position == (x, y))


def test_each_party_has_a_dungeon_of_its_own_and_can_leave_it(world):
    ann, bob, cat = (hero(world, name, 200, 105) for name in ("ann", "bob", "cat"))
    ann.call("invite", name="bob")
    bob.call("accept")
    for client in (ann, bob, cat):
        client.move_to(200, 100)
    world.run(2)

    assert ann.instance == bob.instance != cat.instance
    assert ([e.id for e in in_view(ann, "Hero")], in_view(cat, "Hero")) == ([bob.id], [])
    assert len(world.all(Warden)) == 2
    cat.move_to(8, 8)
    world.until(lambda: cat.map == "main")


def test_the_key_opens_the_door_to_the_wardens_vault_in_that_dungeon_alone(world):
    ann, bob = world.join("ann"), world.join("bob")
    for client in (ann, bob):
        world.send(client.id, Hero.descend)
        world.send(client.id, Hero.travel, to=(48, 8))
    world.step(3)
    [door] = in_view(ann, "Door")
    assert not in_view(ann, "Warden")
    with pytest.raises(CommandError, match="no key"):
        ann.call("unlock", door=door.id)

    walk(world, ann, 45, 27)
    ann.call("pick_up", loot=in_view(ann, "Loot")[0].id)
    walk(world, ann, 48, 8)
    ann.call("unlock", door=door.id)
    world.step(3)
    bob.move_to(57, 7)
    walk(world, ann, 57, 7)

    assert (ann.me.props["items"], bob.me.position) == ([], (48, 8))
    assert sorted(door.locked for door in world.all(Door)) == [False, True]
    assert in_view(ann, "Warden")
    assert not in_view(bob, "Warden")


def test_a_sneaking_hero_passes_a_wolf_and_another_hero_but_not_the_warden(world):
    ann, bob = hero(world, "ann", 170, 180), hero(world, "bob", 180, 170)
    ann.call("sneak")
    assert bob.frames[-1].left == [ann.id]
    assert bob.frames[-1].destroyed == []

    world.spawn(Lair(at=(172, 184)))
    world.send(bob.id, Hero.travel, to=(10, 10))
    world.run(5)
    assert ann.me.props["hp"] == 100

    world.send(ann.id, Hero.descend)
    world.send(ann.id, Hero.travel, to=(65, 20))
    world.run(4)
    assert ann.me.props["hp"] < 100


def test_a_final_no_from_the_payment_service_frees_the_slot_and_a_busy_one_is_asked_again(
    world, monkeypatch
):
    statuses = [503, 429, 400]

    def post(url, **_):
        return httpx.Response(statuses.pop(0), request=httpx.Request("POST", url))

    monkeypatch.setattr(httpx, "post", post)
    ann = world.join("ann")
    with pytest.raises(CommandError, match="not accepted"):
        ann.call("buy", blade="sword", card="visa")

    assert (statuses, world.get(Hero, ann.id).on_order) == ([], 0)


def test_a_bought_sword_wears_down_and_its_kill_tops_the_ladder(world):
    made = datetime(2030, 1, 1, tzinfo=UTC)

    def pay(key, url, buyer, card, cents):
        if card == "stolen":
            raise Refused("declined")
        return Payment(UUID(key), made)

    world.replace_task(charge, pay, seconds=1)
    ann, bob = hero(world, "ann", 199, 200), world.join("bob")
    with pytest.raises(CommandError, match="declined"):
        ann.call("buy", blade="sword", card="stolen")
    assert ann.call("buy", blade="sword", card="visa")["blade"] == "sword"
    assert world.call("player:ann", "grant", {"blade": "dagger"}) == 2
    wolf = world.spawn(Wolf(at=(201, 200)))
    assert ann.call("attack", target=wolf) == 0

    sword, dagger = world.get(Hero, ann.id).bag
    assert (sword.blows_left, sword.payment.made, dagger) == (99, made, Weapon(Blade.DAGGER))
    assert ann.me.props["bag"][0]["blows_left"] == 99
    best = [{"name": "ann", "kills": 1}]
    assert [each.call("ladder") for each in (ann, bob)] == [[1, best], [None, best]]
    assert world.call("Ladder:", "top") == best

    world.delete_player("ann")
    assert bob.call("ladder") == [None, []]


def test_world_chat_reaches_everyone_and_shows_nobody(world):
    ann, bob = hero(world, "ann", 10, 10), hero(world, "bob", 390, 390)
    ann.call("tell_world", text="hello")
    with pytest.raises(CommandError, match="only just"):
        ann.call("tell_world", text="again")
    world.step(2)

    assert [event.fields for event in chat(bob)] == [{"speaker": "ann", "text": "hello"}]
    assert chat(bob)[0].entity != ann.id
    assert ann.id not in bob.entities
