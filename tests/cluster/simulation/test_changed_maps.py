"""A stored world is opened with other maps than it was saved with."""

import pytest

from cluster.simulation import Simulation
from cluster.store.databases import entities_in
from shard.dry_run import try_loading
from shard.game.rules import Rules
from shard.maps import MAIN, MapSettings, Zone
from shard.settings import WorldSettings
from worldshard import Entity, Game, GameError, Player, command, relocation

NORTH, CRYPT = MapSettings("north", 900, 900), MapSettings("crypt", 50, 50, instanced=True)


class Rock(Entity):
    pass


class Hero(Player):
    @command
    def settle(self, to: str, instance: str | None, x: float):
        self.teleport(x, 20, map=to, instance=instance)
        self.spawn(Rock(at=(x, 25)))


class Realm(Game):
    def new_player(self, login):
        return Hero(at=(100, 100))


class Careful:
    class Rock(Rock):
        @relocation
        def roll_home(self):
            self.teleport(1, 2, map="main")

    class Hero(Hero):
        @relocation
        def go_home(self):
            self.teleport(3, 4, map="main")


RULES, CAREFUL_RULES = Rules(Realm, [Rock, Hero]), Rules(Realm, [Careful.Rock, Careful.Hero])


@pytest.fixture
def start(tmp_path):
    """Saves the last world, checks it as `up` does, and opens it with these maps."""
    worlds = []

    def start(*maps, rules=RULES):
        settings = WorldSettings(width=200, height=200, other_maps=maps, grace=0.1)
        if worlds:
            try_loading(entities_in(worlds[-1].store.rows), [], rules, maps=settings.maps)
            worlds[-1].stop_regions()
            worlds.pop().store.close()
        worlds.append(Simulation(settings, rules, shards=4, store=tmp_path / "world.db"))
        return worlds[-1]

    yield start
    worlds[-1].store.close()


def settle(world, name, to, x, instance=None):
    client = world.connect(name)
    world.step(5)
    client.call("settle", to=to, instance=instance, x=x)
    world.step(8)
    return client


def places(world, kind):
    world.step(10)
    found = (owned for _, owned in world.entities() if owned.kind.name == kind)
    return sorted((owned.zone, owned.leg.x, owned.leg.y) for owned in found)


def test_maps_can_be_added_reordered_and_removed_while_empty(start):
    settle(start(), "ann", "main", 190)
    settle(start(NORTH), "bob", "north", 880)

    for maps in ([MapSettings("west", 5000, 10), CRYPT, NORTH], [NORTH]):
        assert places(start(*maps), "Rock") == [(MAIN, 190, 25), (Zone("north"), 880, 25)]


@pytest.mark.parametrize(
    ("maps", "problem"),
    [
        ([], "is no longer in the world file"),
        ([MapSettings("north", 500, 900)], "has shrunk"),
        ([MapSettings("north", 900, 900, instanced=True)], "was not instanced"),
    ],
)
def test_entities_lose_their_place_only_if_the_game_says_where_they_go(start, maps, problem):
    settle(start(NORTH), "ann", "north", 880)

    with pytest.raises(GameError, match=f"on the map north, which {problem}; .* @relocation"):
        start(*maps)
    world = start(*maps, rules=CAREFUL_RULES)

    assert places(world, "Rock") == [(MAIN, 1, 2)]
    ann = world.connect("ann")
    world.step(8)
    assert (ann.core.zone, ann.me.position) == (MAIN, (3, 4))


def test_an_instance_outlasts_a_restart_but_not_its_map(start):
    settle(start(CRYPT), "ann", "crypt", 10, "a")

    assert places(start(NORTH, CRYPT), "Rock") == [(Zone("crypt", "a"), 10, 25)]

    world = start(NORTH, rules=CAREFUL_RULES)
    assert (places(world, "Rock"), places(world, "worldshard.Instance")) == ([(MAIN, 1, 2)], [])


def test_an_entity_can_relocate_within_an_instance_that_has_shrunk(start):
    class Rock(Entity):
        @relocation
        def roll_in(self):
            self.teleport(1, 2)

    settle(start(CRYPT), "ann", "crypt", 45, "a")

    smaller = MapSettings("crypt", 30, 30, instanced=True)
    world = start(smaller, rules=Rules(Realm, [Rock, Careful.Hero]))

    assert places(world, "Rock") == [(Zone("crypt", "a"), 1, 2)]


def test_a_version_1_client_gets_a_snapshot_and_no_word_of_maps(start):
    world = start(NORTH)
    ann = world.connect("ann")
    world.step(5)
    ann.core.version = 1
    world.resume(ann)
    received = bytearray()
    ann.on_bytes = received.extend
    world.step(5)
    frames = len(ann.frames)

    ann.call("settle", to="north", instance=None, x=880)
    world.step(8)

    assert sum(frame.snapshot for frame in ann.frames[frames:]) == 1
    assert (ann.me.position, [e.kind for e in ann.entities.values()]) == ((880, 20), ["Rock"])
    assert b"north" not in received
