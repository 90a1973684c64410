"""Several maps in one world, and changing from one to another."""

from functools import cache
from types import ModuleType

import pytest

from shard.game.game import terrain_methods
from shard.game.rules import Rules
from tests.game.continents import MAPS, Continents, Ghoul, Traveller, new_world
from worldshard import (
    Entity,
    Game,
    GameError,
    Instance,
    Player,
    command,
    owner,
    public,
    relocation,
    terrain_of,
)
from worldshard.testing import World

PLACES = [("north", None), ("crypt", "a"), ("crypt", "b"), ("main", None)]


@pytest.fixture
def world(shards):
    return new_world(shards)


def test_a_player_changes_map_on_its_connection_and_sees_only_that_map(world):
    stays, northerner = world.spawn(Ghoul(at=(12, 12))), world.spawn(Ghoul(at=(8, 8), map="north"))
    ann, bob = world.join("ann"), world.join("bob")
    assert (ann.map, ann.instance, ann.map_size) == ("main", None, (400, 400))

    assert ann.call("go", x=10, y=10, map="north") == ["north", None]

    assert (ann.map, ann.map_size, ann.me.position) == ("north", (600, 200), (10, 10))
    assert ann.frames[-1].snapshot
    world.step(3)
    assert set(ann.entities) == {northerner}
    assert set(bob.entities) == {stays}
    assert ann.call("neighbours") == [northerner]
    assert world.get(Traveller, ann.id).map == "north"


def test_maps_that_touch_on_the_plane_show_nothing_of_each_other(world):
    world.spawn(Ghoul(at=(0, 10), map="north"))
    ann = world.join("ann", {"at": [400, 10]})

    ann.move_to(500, 10)
    world.run(1)

    assert (ann.map, ann.me.position, set(ann.entities)) == ("main", (400, 10), set())


def test_no_frame_holds_an_entity_of_another_map(world):
    world.spawn(Ghoul(at=(9, 9), mark="main"))
    world.spawn(Ghoul(at=(9, 9), mark="north", map="north"))
    ann, marks = world.join("ann"), set()

    for turn in range(24):
        name, instance = PLACES[turn % 4]
        ann.start("go", x=10, y=10, map=name, instance=instance)
        for _ in range(1 + turn % 5):
            world.step()
            seen = {e.props["mark"] for e in ann.entities.values() if e.kind == "Ghoul"}
            assert seen <= {ann.instance or ann.map}
            marks |= seen

    assert marks == {"main", "north", "a", "b"}


def test_each_change_of_map_is_a_snapshot_even_on_successive_ticks(world):
    ann = world.join("ann")
    frames = len(ann.frames)

    for name, instance in PLACES:
        ann.start("go", x=10, y=10, map=name, instance=instance)
        world.step()
    world.step(4)

    assert sum(frame.snapshot for frame in ann.frames[frames:]) == len(PLACES)


def test_a_seamless_map_is_cut_into_regions_with_no_border_to_see():
    world = new_world(9)
    posts = [world.spawn(Ghoul(at=(x, 100), map="north")) for x in range(0, 601, 40)]
    ann = world.join("ann")
    ann.call("go", x=220, y=100, map="north")
    ann.move_to(320, 100)
    regions = set()

    while ann.me.position != (320, 100):
        world.step(10)
        x = ann.me.position[0]
        regions.add(world.region_of(ann.id))
        assert {p for n, p in enumerate(posts) if abs(40 * n - x) < 48} <= set(ann.entities)

    assert len(regions) > 1


def test_mail_timers_and_replies_follow_a_player_from_map_to_map(world):
    ann = world.join("ann")
    beats, tick = world.get(Traveller, ann.id).beats, world.tick

    for letter in range(100, 112):
        name, instance = PLACES[letter % 4]
        ann.start("ask_and_go", map=name, instance=instance)
        world.send(ann.id, Traveller.receive, letter)
    world.run(1)

    letters = ann.me.props["letters"]
    assert [letter for letter in letters if letter >= 100] == list(range(100, 112))
    assert len(letters) == 24
    assert world.get(Traveller, ann.id).beats - beats == world.tick - tick


def test_each_map_has_its_own_walls(world):
    ann, bob = world.join("ann"), world.join("bob")
    bob.call("go", x=10, y=10, map="crypt", instance="a")

    for client in (ann, bob):
        client.move_to(70, 10)
    world.run(3.5)

    assert ann.me.position == (70, 10)
    assert 45 < bob.me.position[0] <= 50


def test_each_map_has_its_own_rooms(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rooms.toml").write_text('[[room]]\nname = "hut"\nrectangle = [0, 0, 20, 20]\n')
    world = new_world(maps=MAPS | {"north": MAPS["north"] | {"rooms": "rooms.toml"}})
    outside = [world.spawn(Ghoul(at=(30, 10), map=name)) for name in ("main", "north")]
    ann = world.join("ann")
    assert outside[0] in ann.entities

    ann.call("go", x=10, y=10, map="north")
    assert not ann.entities
    ann.call("go", x=25, y=10)
    assert outside[1] in ann.entities


def test_a_map_survives_crashes_and_a_logout(world):
    ann = world.join("ann")
    ann.call("go", x=590, y=190, map="north")

    for region in world.regions:
        world.crash(region)
    world.run(0.5)
    assert (ann.map, ann.me.position) == ("north", (590, 190))
    ann.log_out()

    ann = world.join("ann")
    assert (ann.map, ann.me.position) == ("north", (590, 190))


@pytest.mark.parametrize(
    ("place", "problem"),
    [
        ({"map": "south"}, "there is no map 'south'; this world has main, north, crypt"),
        ({"map": "north", "y": 300}, "outside the map north, which is 600 by 200"),
        ({"map": "north", "instance": "a"}, "the map north has no instances"),
        ({"map": "crypt"}, "the map crypt is instanced, so name an instance"),
        ({"map": "crypt", "instance": ""}, "1 to 100 printable characters"),
        ({"map": "crypt", "instance": "a" * 101}, "1 to 100 printable characters"),
        ({"map": "crypt", "instance": "a\0"}, "1 to 100 printable characters"),
    ],
)
def test_a_teleport_to_no_place_raises_and_changes_nothing(place, problem):
    world = new_world()
    ghoul = world.spawn(Ghoul(at=(7, 7)))

    with pytest.raises(ValueError, match=problem):
        world.send(ghoul, Ghoul.go, **{"x": 1, "y": 1} | place)

    assert (world.get(Ghoul, ghoul).map, world.get(Ghoul, ghoul).position) == ("main", (7, 7))


@pytest.mark.parametrize(
    ("maps", "problem"),
    [
        ({"main": {"width": 1, "height": 1}}, r"maps.main is the map that \[world\] describes"),
        ({"a b": {"width": 1, "height": 1}}, "are named with up to 64"),
        ({"a": {"width": 1}}, "maps.a.height is missing"),
        ({"a": {"width": 0, "height": 1}}, "maps.a.width must be"),
        ({"a": {"width": 1, "height": 1, "size": 1}}, "unknown key maps.a.size"),
        ({"a": {"width": 1, "height": 1, "close_after": 1}}, "close_after is for instances"),
        ({"a": 3}, "maps.a is not a map"),
        ({}, "@terrain_of names the map 'crypt'"),
        ({"crypt": {"width": 100, "height": 100}}, "Crypt needs .* instanced = true"),
    ],
)
def test_a_wrong_map_is_refused_with_its_reason(maps, problem):
    with pytest.raises(GameError, match=problem):
        new_world(maps=maps)


def test_marking_a_terrain_needs_the_name_of_a_map():
    with pytest.raises(GameError, match="takes the names of maps"):
        terrain_of(lambda self, layer: None)


def test_a_terrain_method_keeps_its_mark_when_overridden_or_cached():
    class Sequel(Continents):
        def crypt_walls(self, layer):
            return None

        north_walls = terrain_of("north")(cache(crypt_walls))

    found = terrain_methods(Sequel)

    assert found == {"main": "terrain", "crypt": "crypt_walls", "north": "north_walls"}


def test_what_would_never_run_for_a_map_is_refused():
    class NoLayer(Game):
        @terrain_of("crypt")
        def walls(self):
            return None

    class NoMap(Instance):
        pass

    class NoPlace(Instance):
        map = "crypt"

        @relocation
        def leave(self):
            pass

    with pytest.raises(GameError, match=r"walls must be a method of \(self, layer\)"):
        Rules(NoLayer, [])
    with pytest.raises(GameError, match="NoMap is for no map"):
        Rules(Continents, [NoMap])
    with pytest.raises(GameError, match="leave would never run"):
        Rules(Continents, [NoPlace])


class Chart(Entity):
    map: str = public("of the coast")
    instance: int = public(3)


class Reader(Player):
    pass


class OlderGame(Game):
    def new_player(self, login):
        return Reader(at=(1, 1))


def test_a_games_own_map_and_instance_stay_its_own():
    world = World(OlderGame)
    chart = world.spawn(Chart(at=(2, 2), map="of the hills"))

    assert dict(world.join("ann").entities[chart].props) == {"map": "of the hills", "instance": 3}
    assert world.all(Instance) == []


def test_other_entities_tell_their_map_and_instance_and_no_class_name_is_taken():
    class PlainInstance(Entity):
        pass

    class Scout(Player):
        met: list[str] = owner([])

        def on_enter(self, other):
            self.met.append(f"{other.map} {other.instance}")

        @command
        def leave(self):
            self.teleport(1, 1, map="main")
            return [self.map, *([other.map, other.instance] for other in self.nearby(Entity))]

    class Camp(Game):
        def new_player(self, login):
            return Scout(at=(1, 1), map="crypt", instance="a")

    module = ModuleType("camp")
    vars(module).update(PlainInstance=PlainInstance, Scout=Scout, Camp=Camp)
    world = new_world(game=module)
    world.spawn(PlainInstance(at=(2, 2), map="crypt", instance="a"))
    ann = world.join("ann")
    world.step(3)

    assert ann.me.props["met"] == ["crypt a"]
    assert ann.call("leave") == ["main", ["crypt", "a"]]
