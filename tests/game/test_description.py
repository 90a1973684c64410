"""A game's description, and who gets it."""

import json
import sys
from functools import partial
from pathlib import Path
from types import ModuleType

import msgspec
import pytest

from gateway.protocol import encode, messages
from shard.game.description import describe
from shard.game.rules import Rules
from shard.machine import region_address
from tests.game import described_game
from worldshard.testing import World

INT, FLOAT, STR, NULL, ANY = ({"type": name} for name in ("int", "float", "str", "null", "any"))


def named(name):
    return {"type": "named", "name": name}


def field(name, described, optional=False, **more):
    return {"name": name, "type": described, "optional": optional, **more}


def by_name(entries):
    return {entry["name"]: entry for entry in entries}


@pytest.fixture(scope="module")
def description():
    return World(described_game).join("ann").describe()


@pytest.fixture
def edited(monkeypatch):
    def edited(old, new):
        source = Path(described_game.__file__).read_text()
        assert old in source
        monkeypatch.setitem(sys.modules, "edited", module := ModuleType("edited"))
        exec(source.replace(old, new), vars(module))
        return module

    return edited


def test_it_has_the_kinds_that_can_be_seen_with_what_clients_are_shown_of_them(description):
    kinds = by_name(description["kinds"])
    assert [*kinds] == ["Creature", "Ghost", "Hero", "Wolf"]
    cell = {"type": "tuple", "items": [INT, INT], "names": ["column", "row"]}
    assert kinds["Wolf"] == {
        "name": "Wolf",
        "player": False,
        "bases": ["Creature"],
        "properties": [
            {"name": "curses", "type": named("Curse"), "audience": "public"},
            {"name": "home", "type": cell, "audience": "team"},
            {"name": "hp", "type": FLOAT, "audience": "public"},
        ],
        "commands": [],
    }
    assert kinds["Hero"]["player"]
    assert {p["name"]: (p["audience"], p["type"]) for p in kinds["Hero"]["properties"]} == {
        "bag": ("owner", {"type": "map", "key": INT, "value": named("Item")}),
        "born": ("owner", {"type": "union", "options": [STR | {"format": "datetime"}, NULL]}),
        "gold": ("owner", INT),
        "motto": ("public", STR),
        "notes": ("owner", {"type": "list", "item": named("Note")}),
    }


def test_it_has_the_commands_with_their_arguments_and_results(description):
    buy, rest, wait = by_name(description["kinds"])["Hero"]["commands"]
    count = {"type": "union", "options": [INT | {"min": 1, "max": 9}, NULL]}
    assert buy == {
        "name": "buy it",
        "doc": "Buy something.\n\nIt costs gold.",
        "arguments": [
            field("what", {"type": "choice", "values": ["rope", 2]}),
            field("count", count, True, default=None),
            field("rarity", named("Rarity"), True, default="r"),
            field("tags", {"type": "list", "item": STR, "max_length": 3}, True),
        ],
        "result": {"type": "union", "options": [INT, named("Item")]},
    }
    assert wait["arguments"] == [
        field("time", FLOAT | {"format": "seconds"}),
        field("at", {"type": "tuple", "items": [FLOAT, {"type": "bytes"}]}),
    ]
    assert wait["result"] == rest["result"] == {"type": "any"}


def test_it_has_the_declared_events_and_each_type_after_those_that_it_uses(description):
    prize = {"type": "union", "options": [named("Item"), NULL]}
    assert description["events"] == [
        {"name": "hi there", "class": "Greeting", "doc": None, "fields": []},
        {
            "name": "level_up",
            "class": "LevelUp",
            "doc": "It has gained a level.",
            "fields": [field("level", INT | {"min": 1}), field("prize", prize, True)],
        },
    ]
    types = by_name(description["types"])
    assert [*types] == ["Rarity", "Rune", "Item", "Note", "Curse"]
    assert types["Rune"]["fields"] == [field("power", INT | {"above": 0, "below": 10}, True)]
    assert types["Note"]["fields"] == [
        field("text", STR),
        field("by", STR | {"format": "uuid"}, True, may_be_absent=True),
    ]
    members = [{"name": "SLOW", "value": 1}, {"name": "WEAK", "value": 2}]
    assert types["Curse"] == {"name": "Curse", "type": "enum", "flags": True, "members": members}


def test_no_name_of_the_server_is_in_it(description):
    assert "secret" not in json.dumps(description, allow_nan=False).lower()


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("hp: float", "hp: float | None", True),
        ("home: Cell = team", "home: Cell = public", True),
        ("def rest(self)", "def rest(self, long: bool = True)", True),
        ('name="hi there"', 'name="hello"', True),
        ('RARE = "r"', 'RARE = "x"', True),
        ("secret_step", "another_step", False),
        ("Buy something.", "Shop.", False),
        ("return {}", "return {'a': 1}", False),
    ],
)
def test_a_client_learns_of_new_code_only_if_its_types_have_changed(edited, old, new, changes):
    world = World(described_game)
    ann = world.join("ann")
    before, told = ann.fingerprint, len(ann.received)
    world.upgrade(edited(old, new))
    ann.call("rest")
    assert (ann.fingerprint != before) is changes
    assert (ann.fingerprint.encode() in ann.received[told:]) is changes
    now = ann.describe()
    assert now["fingerprint"] == ann.fingerprint
    assert ("Shop." in json.dumps(now)) is (new == "Shop.")


def test_values_that_json_cannot_hold_are_described_by_their_types(edited):
    game = edited('Literal["rope", 2]', 'Literal[b"rope", 2], far: float = float("inf")')
    hero = by_name(World(game).join("ann").describe()["kinds"])["Hero"]
    assert hero["commands"][0]["arguments"][:2] == [
        field("what", {"type": "union", "options": [{"type": "bytes"}, INT]}),
        field("far", FLOAT, True),
    ]


@pytest.mark.parametrize(
    ("annotation", "result"),
    [
        ("pydantic.BaseModel", ANY),
        ("enum.Enum", ANY),
        ("tuple[...]", ANY),
        ("dataclasses.make_dataclass('Odd', [('x', 'some things')])", ANY),
        ("typing.Tuple", {"type": "list", "item": ANY}),
    ],
)
def test_a_loose_annotation_neither_stops_a_game_nor_promises_too_much(edited, annotation, result):
    new = f"""import dataclasses, enum, pydantic, typing
class Loose(Player):
    things: typing.List = public([])
    @command
    def odd(self) -> {annotation}: ...
    odd.__doc__ = b"not text"
class Hero("""
    loose = by_name(describe(Rules.from_module(edited("class Hero(", new)))["kinds"])["Loose"]
    assert loose["commands"] == [{"name": "odd", "doc": None, "arguments": [], "result": result}]
    assert loose["properties"][0]["type"] == {"type": "list", "item": ANY}


@pytest.mark.parametrize("shared", [False, True])
def test_a_world_that_is_not_local_gives_it_only_if_the_game_says_so(shared):
    gateway = {"host": "0.0.0.0"}  # a test world opens no socket
    config = {"gateway": gateway, "auth": {"guests": True}, "game": {"share_description": shared}}
    ann = World(described_game, config=config).join("ann")
    assert (ann.describe() is not None) is shared
    assert (b"level_up" in ann.received) is shared
    assert len(ann.fingerprint) == 16


def test_a_question_outlives_a_lost_connection_and_a_dead_region(description):
    world = World(described_game, shards=2)
    ann, answers = world.join("ann"), []
    world._simulation.kill(region := region_address(world.region_of(ann.id)))
    ann._client.describe(answers.append)
    world.run(1)
    ann.disconnect()
    world._simulation.start(region)
    assert not answers
    ann.reconnect()
    assert world.until(lambda: answers) == [description]


def test_a_client_that_keeps_asking_is_answered_once_a_second():
    world = World(described_game)
    ann = world.join("ann")
    socket = ann._client.socket
    for _ in range(70):
        socket.drive_gateway(partial(socket.sessions.read, socket, encode(messages.Describe())))
        world.step()
    assert ann.received.count(msgspec.msgpack.encode("level_up")) == 4
    assert socket.sessions.stats.descriptions == 4
