"""No handler can change what other handlers are given, and all can read it as a plain value."""

import copy
import json
import pickle
from collections import Counter, OrderedDict, defaultdict, deque
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import pytest

from tests.game.workshop import SCRIPTS, script
from worldshard import Entity, Game, Player, Refused, Terrain, command, message, public, server
from worldshard.testing import CommandError, World


class Recipe(NamedTuple):
    parts: list[str]


class Looter:
    LOOT: ClassVar = {"wolf": ["pelt"]}


class Chest(Entity):
    items: list[dict[str, int]] = public([{"gold": 1}])

    @message
    def fill(self, items: list[dict[str, int]] = []):  # noqa: B006
        items.append({"moth": 1})
        self.items = items


CACHE = {}


class Hero(Player):
    cache: ClassVar = CACHE
    bag: list[dict[str, int]] = server([])
    spare: list[dict[str, int]] = server([])

    @command
    def do(self, code: int):
        return SCRIPTS[code](self)

    def noted(self, reply: None): ...


ROOMS = [{"next": None} for _ in range(3000)]
for room, following in zip(ROOMS, ROOMS[1:] + ROOMS[:1], strict=True):
    room["next"] = following


class Realm(Looter, Game):
    TITLES: ClassVar = ["squire"]
    RECIPES: ClassVar = (Recipe(["egg"]),)
    prizes: list[str] = []  # noqa: RUF012
    kit: list[dict[str, int]] = [{"sword": 9}]  # noqa: RUF012
    banned: ClassVar = {"eve"}
    rota: ClassVar = deque([1, 2], maxlen=2)
    odds: ClassVar = Counter(hit=2)
    recent: ClassVar = OrderedDict(a=1, b=2)
    drops: ClassVar = defaultdict(list)
    heights: ClassVar = np.zeros(2)
    first_room: ClassVar = ROOMS[0]
    maps: ClassVar = {}

    def __init__(self, settings):
        super().__init__(settings)
        self.ranks = {"top": []}
        self.ranks["top"].append("ann")

    @cached_property
    def squares(self):
        return [1, 4]

    def terrain(self, layer):
        return self.maps.setdefault(layer, Terrain([[False]], cell=2000))

    def admit(self, login):
        if login.name in self.banned:
            raise Refused("banned")
        if login.name == "mallory":
            self.prizes.clear()

    def new_player(self, login):
        return Hero(at=(login.options.pop("x"), 500), bag=self.kit)


def realm(shards=1, **options):
    world = World(Realm, shards=shards, config={"game": {"prizes": ["cup", "ring"]}}, **options)
    return world, world.join("ann", {"x": 990})


def do(client, code):
    return client.call("do", code=script(code))


def everything(self):
    game = self.game
    names = "prizes", "options", "kit", "banned", "rota", "odds", "recent", "drops", "heights"
    of_game = [getattr(game, name) for name in (*names, "ranks", "squares")]
    return repr([*of_game, game.LOOT, game.TITLES, game.RECIPES])


CHANGES = [
    lambda self: self.game.prizes.pop(),
    lambda self: self.random.shuffle(self.game.prizes),
    lambda self: self.game.prizes.__iadd__(["hat"]),
    lambda self: self.game.options["prizes"].sort(reverse=True),
    lambda self: self.game.options.update(more=1),
    lambda self: delattr(self.game, "prizes"),
    lambda self: self.game.kit[0].clear(),
    lambda self: Realm.kit.clear(),
    lambda self: list(self.game.kit)[0].pop("sword"),  # noqa: RUF015
    lambda self: self.game.banned.add("bob"),
    lambda self: self.game.rota.rotate(),
    lambda self: self.game.odds.subtract(["hit"]),
    lambda self: self.game.recent.move_to_end("a"),
    lambda self: self.game.drops["wolf"].append("pelt"),
    lambda self: self.game.heights.fill(1),
    lambda self: self.game.ranks["top"].append("bob"),
    lambda self: self.game.squares.append(9),
    lambda self: self.game.first_room["next"]["next"].clear(),
    lambda self: self.game.LOOT["wolf"].pop(),
    lambda self: Realm.TITLES.append("king"),
    lambda self: self.game.RECIPES[0].parts.append("ham"),
]


def test_every_change_fails_and_leaves_all_shards_as_they_were(shards):
    world, ann = realm(shards, raise_errors=False)
    bob = world.join("bob", {"x": 1010})
    before = do(ann, everything)
    for change in CHANGES:
        with pytest.raises(CommandError, match=r"keep it in a Service|read-only"):
            do(ann, change)
    with pytest.raises(ConnectionError):
        world.join("mallory", {"x": 990})

    assert do(ann, everything) == do(bob, everything) == before
    assert "['cup', 'ring']" in before


def test_reading_works_as_on_plain_values_and_copies_can_be_changed():
    def read(self):
        game = self.game
        assert isinstance(game.prizes, list)
        assert isinstance(game.options, dict)
        assert json.dumps(game.options) == '{"prizes": ["cup", "ring"]}'
        assert self.random.choice(game.prizes) in ("cup", "ring")
        assert (game.drops["wolf"], len(game.drops), game.odds["miss"]) == ([], 0, 0)
        assert (repr(game.banned), game.RECIPES[0].parts) == ("{'eve'}", ["egg"])
        assert self.terrain.is_free((1, 1))
        room = game.first_room
        for _ in ROOMS:
            room = room["next"]
        assert room is game.first_room
        values = [game.prizes, game.options, game.banned, game.rota, game.odds, game.recent]
        for value in values:
            made = [value.copy(), copy.copy(value), type(value)(value)]
            for other in [*made, copy.deepcopy(value), pickle.loads(pickle.dumps(value))]:
                assert other == value
                other.clear()
        for other in (game.prizes + [], game.prizes[:], game.options | {}, game.drops.copy()):  # noqa: RUF005
            other.clear()
        copy.deepcopy(game.kit)[0].clear()
        self.emit_to_owner("kit", kit=game.kit)
        return game.options

    _, ann = realm()
    assert do(ann, read) == {"prizes": ["cup", "ring"]}
    assert ann.events[0].fields == {"kit": [{"sword": 9}]}


@pytest.mark.parametrize(
    "source",
    [
        lambda self: self.game.kit,
        lambda self: [*self.game.kit],
        lambda self: self.nearest(Chest).items,
    ],
)
def test_a_property_gets_its_own_copy_of_a_shared_value(source):
    def take(self):
        self.bag = source(self)
        self.bag[0]["notch"] = 1
        self.bag.append({})
        return source(self)

    world, ann = realm()
    world.spawn(Chest(at=(991, 500), items=[{"sword": 9}]))
    assert do(ann, take) == [{"sword": 9}]
    assert world.get(Hero, ann.id).bag == [{"sword": 9, "notch": 1}, {}]


def test_a_list_stays_the_property_for_the_handler_that_assigned_it_and_no_longer():
    kept = []

    def assign(self):
        self.bag = self.spare = kept
        kept.append({"a": 1})

    def meddle(self):
        kept[0].clear()
        self.spare[0]["b"] = 2

    world, ann = realm()
    do(ann, assign)
    do(ann, meddle)
    hero = world.get(Hero, ann.id)
    assert (hero.bag, hero.spare) == ([{"a": 1}], [{"a": 1, "b": 2}])


def test_entities_share_no_default_no_spawn_argument_and_no_default_argument(shards):
    def spawn(self):
        chests = [self.spawn(Chest(at=(x, 500), items=self.bag)) for x in (980, 1020, 981)]
        self.bag[0].clear()
        self.send(chests[0], Chest.fill)
        self.send(chests[0], Chest.fill)
        self.send(chests[1], Chest.fill, self.game.kit)

    world, ann = realm(shards)
    do(ann, spawn)
    world.step(4)
    assert [chest.items for chest in world.all(Chest)] == [
        [{"moth": 1}],
        [{"sword": 9}, {"moth": 1}],
        [{"sword": 9}],
    ]


@pytest.mark.parametrize(
    ("use", "says"),
    [
        (lambda self, old, request: old.destroy(), "only as `self`"),
        (lambda self, old, request: old.kick(), "only as `self`"),
        (lambda self, old, request: request.then(self.noted), "only the handler that made"),
    ],
)
def test_what_is_kept_from_an_earlier_handler_cannot_act(use, says):
    _, ann = realm()
    kept = []
    do(ann, lambda self: kept.extend([self, self.ask_player_id("bob")]))
    with pytest.raises(RuntimeError, match=says):
        do(ann, lambda self: use(self, *kept))


def test_a_test_can_still_change_a_class_between_steps():
    world, _ = realm()
    Realm.banned.add("bob")
    try:
        with pytest.raises(ConnectionError, match="banned"):
            world.join("bob", {"x": 1})
    finally:
        Realm.banned.remove("bob")


def test_an_entity_class_can_keep_a_cache():
    _, ann = realm()
    do(ann, lambda self: self.cache.update(path=[1]))

    assert CACHE.pop("path") == [1]


def test_terrain_can_keep_a_cache_whoever_calls_it(shards):
    class Caves(Realm):
        maps: ClassVar = {}

        def populate(self):
            assert self.terrain(1).is_free((1, 1))

    def look_and_then_meddle(self):
        assert self.game.terrain(2).is_free((1, 1))
        self.game.maps.clear()

    ann = World(Caves, shards=shards).join("ann", {"x": 990})
    with pytest.raises(RuntimeError, match="belongs to the game object"):
        do(ann, look_and_then_meddle)
    assert {1, 2} <= Caves.maps.keys()


class Dealer(Realm):
    def populate(self):
        self.random.shuffle(self.prizes)
        self.recent.move_to_end("a")
        self.banned.clear()
        self.odds.update(["hit"])
        self.rota.append(3)
        self.terrain(7)
        while self.kit:
            self.spawn(Chest(at=(10, 10), items=[self.kit.pop()]))


def test_populate_may_use_the_settings_up_and_they_are_whole_again_afterwards(shards):
    world = World(Dealer, shards=shards, config={"game": {"prizes": ["cup", "ring"]}})
    ann = world.join("ann", {"x": 990})

    assert [chest.items for chest in world.all(Chest)] == [[{"sword": 9}]]
    assert do(ann, everything) == do(realm()[1], everything)
    assert "[{'sword': 9}], {'eve'}" in do(ann, everything)
    assert 7 in Dealer.maps
