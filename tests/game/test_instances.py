"""Instances open once, run whole, move with the borders, and close."""

from collections import Counter
from random import Random

import pytest

from tests.game.continents import GHOULS, MAPS, Crypt, Ghoul, Traveller, entries, new_world
from worldshard import Game, Instance, Named, Player, command, relocation
from worldshard.testing import ApiError

CORNERS = [[5, 5], [395, 5], [5, 395], [395, 395]]


@pytest.fixture
def world(shards):
    return new_world(shards)


def enter(client, name):
    return client.start("go", x=10, y=12, map="crypt", instance=name)


def marks(client):
    return [e.props["mark"] for e in client.entities.values() if e.kind == "Ghoul"]


def test_a_party_from_four_regions_opens_an_instance_once():
    world = new_world(9)
    party = [world.join(f"hero{n}", {"at": at}) for n, at in enumerate(CORNERS)]
    assert len({world.region_of(client.id) for client in party}) == 4

    for client in party:
        enter(client, "party-7")
    world.step(4)

    assert [marks(client) for client in party] == [["party-7"] * GHOULS] * 4
    assert {(c.map, c.instance, len(c.entities)) for c in party} == {("crypt", "party-7", 6)}
    assert entries(world) == ["opened party-7"]
    assert len({world.region_of(entity) for entity in party[0].entities}) == 1


def test_instances_spread_over_the_regions_and_move_whole_as_the_world_scales():
    world = new_world(maps=MAPS | {"crypt": MAPS["crypt"] | {"close_after": 600}})
    for number in range(40):
        world.spawn(Ghoul(at=(1, 1), map="crypt", instance=str(number)))
    ann = world.join("ann")
    enter(ann, "7").result()
    frames = len(ann.frames)

    for shards in (8, 3):
        world.scale(shards)
        world.step(5)
        homes = {(ghoul.instance, world.region_of(ghoul.id)) for ghoul in world.all(Ghoul)}
        assert homes == {(crypt.name, world.region_of(crypt.id)) for crypt in world.all(Crypt)}
        assert len(homes) == 40
        assert len({region for _, region in homes}) > shards / 2

    assert not any(frame.entered or frame.left for frame in ann.frames[frames:])
    assert len(world.all(Ghoul)) == 40 * (GHOULS + 1)
    assert len(entries(world)) == 40


def test_an_instance_closes_after_a_time_without_players_and_opens_anew(world):
    ann = world.join("ann")
    enter(ann, "a")
    world.run(3)
    first = set(ann.entities)

    ann.call("go", x=1, y=1, map="main")
    world.run(1.5)
    assert entries(world) == ["opened a"]
    world.run(1)
    assert (world.all(Ghoul), world.all(Crypt)) == ([], [])

    enter(ann, "a")
    world.step(4)
    assert entries(world) == ["opened a", "closed a", "opened a"]
    assert (marks(ann), first & set(ann.entities)) == (["a"] * GHOULS, set())


def test_the_game_closes_an_instance_and_its_players_go_back(world):
    ann = world.join("ann", {"at": [300, 310]})
    enter(ann, "a")
    world.run(0.5)

    world.send(Crypt.named("a"), Crypt.close)
    world.run(0.5)

    assert (ann.map, ann.instance, ann.me.position) == ("main", None, (300, 310))
    assert (world.all(Ghoul), entries(world)) == ([], ["opened a", "closed a"])


@pytest.mark.parametrize(("away", "place"), [(1, ("crypt", "a")), (3, ("main", None))])
def test_a_login_returns_to_an_instance_only_while_that_is_open(world, away, place):
    ann = world.join("ann")
    enter(ann, "a")
    world.run(0.5)
    ann.log_out()
    world.run(away)

    ann = world.join("ann")

    assert (ann.map, ann.instance) == place
    assert entries(world).count("opened a") == 1


def test_a_login_does_not_enter_a_later_instance_of_the_same_name(world):
    ann, bob = world.join("ann"), world.join("bob")
    enter(ann, "a")
    world.run(0.5)
    ann.log_out()
    world.run(3)
    enter(bob, "a")
    world.run(0.5)

    ann = world.join("ann")

    assert (ann.map, bob.instance) == ("main", "a")


def test_neither_a_message_nor_a_call_opens_an_instance(world):
    world.send(Crypt.named("a"), Crypt.close)
    with pytest.raises(ApiError, match="no instance of that name is open"):
        world.call("Crypt:a", "title")

    assert (entries(world), world.all(Crypt)) == ([], [])


def test_a_call_from_outside_reaches_an_instance_by_either_address():
    world = new_world()
    world.spawn(Ghoul(at=(1, 1), map="crypt", instance="a:b"))

    assert world.call("Crypt:a:b", "title") == world.call(Crypt.named("a:b"), "title") == "a:b"
    assert entries(world) == ["opened a:b"]
    with pytest.raises(TypeError, match=r"is Crypt.named\(name\)"):
        world.send(Named("Crypt", "a"), Crypt.close)


def test_a_call_to_a_name_that_no_instance_can_have_is_refused():
    world = new_world()

    for name in ("", "a" * 101, "\u0958" * 100, "\ufb2c" * 100):  # NFC lengthens the last two
        with pytest.raises(ApiError, match="100 printable characters"):
            world.call(f"Crypt:{name}", "title")

    assert entries(world) == []


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(2, 12))]
)
def test_through_crashes_and_scaling_each_open_instance_is_populated_once(seed):
    random, world = Random(seed), new_world(4, seed=seed)
    clients = {f"hero{n}": world.join(f"hero{n}", {"at": at}) for n, at in enumerate(CORNERS)}

    for _ in range(70):
        name, chance = random.choice(list(clients)), random.random()
        if chance < 0.5:
            enter(clients[name], random.choice("abc"))
        elif chance < 0.65:
            clients[name].start("go", x=150, y=150, map=random.choice(["main", "north"]))
        elif chance < 0.75:
            world.send(Crypt.named(random.choice("abc")), Crypt.close)
        elif chance < 0.87:
            world.crash(random.choice(world.regions))
        elif chance < 0.93:
            world.scale(random.randint(1, 6))
        else:
            clients[name].log_out()
            clients[name] = world.join(name)
        world.step(random.choice([0, 0, 1, 1, 2, 12]))
    world.run(0.75)

    log, names = Counter(entries(world)), [crypt.name for crypt in world.all(Crypt)]
    assert all(log[f"opened {n}"] - log[f"closed {n}"] == names.count(n) <= 1 for n in "abc")
    assert Counter(ghoul.instance for ghoul in world.all(Ghoul)) == dict.fromkeys(names, GHOULS)
    assert len(world.all(Traveller)) == len(clients)
    for client in clients.values():
        assert marks(client) == ([client.instance] * GHOULS if client.instance else [])


class Pilgrim(Player):
    @command
    def descend(self):
        self.teleport(5, 5, map="cave", instance="deep")

    @relocation
    def to_the_shrine(self):
        self.teleport(33, 44, map="main")


class Caves(Game):
    def new_player(self, login):
        return Pilgrim(at=(1, 1))


def test_a_player_who_logs_in_to_a_closed_instance_goes_where_the_game_chooses(shards):
    cave = {"width": 10, "height": 10, "instanced": True, "close_after": 0.5}
    world = new_world(shards, Caves, MAPS | {"cave": cave})
    ann = world.join("ann")
    ann.call("descend")
    world.step(3)
    assert [instance.name for instance in world.all(Instance)] == ["deep"]
    ann.log_out()
    world.run(1)

    ann = world.join("ann")

    assert (ann.map, ann.me.position, world.all(Instance)) == ("main", (33, 44), [])
