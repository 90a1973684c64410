"""Handlers move and change while messages, timers and requests wait for them.

Where an upgrade is refused, the test does what the error advises, and the upgrade must then work.
"""

import re
import sys
from textwrap import dedent
from types import ModuleType

import pytest

from cluster.store.databases import entities_in, mail_in
from shard.dry_run import try_loading
from shard.game.rules import Rules
from worldshard import GameError, migrate_arguments
from worldshard.testing import World

GAME = """
class Realm(Game):
    def new_player(self, login):
        return Hero(at=(990, 500))
"""


@pytest.fixture
def load(monkeypatch):
    def load(source, **parts):
        name = f"version_{len(sys.modules)}"
        monkeypatch.setitem(sys.modules, name, module := ModuleType(name))
        source = dedent(source)
        for placeholder, text in parts.items():
            source = source.replace(f"# {placeholder}", text)
        exec(f"from worldshard import *\n{source}{GAME}", vars(module))
        return module

    return load


def advised_mark(world, game):
    with pytest.raises(GameError) as caught:
        world.upgrade(game)
    return re.search(r"@\w+\([^)]*\)", str(caught.value))[0]


def remarks(world, game):
    rows = world._simulation.store.rows
    return try_loading(entities_in(rows), mail_in(rows), Rules.from_module(game))


def gift(name="gift"):
    return f"""
    gold: int = owner(0)
    @message
    # MARK
    def {name}(self, amount: int): self.gold += amount
"""


OWN = f"class Hero(Player):{gift()}"
BASE = f"class Living(Entity):{gift()}\nclass Hero(Living, Player): ..."
DOWN = f"class Living(Entity): ...\nclass Hero(Living, Player):{gift()}"
MIXIN = f"class Rich:{gift()}\nclass Hero(Rich, Player): ..."


def with_waiting_gift(old, shards=1):
    world = World(old, shards=shards)
    world.join("ann").log_out()
    world.send(old.Hero.named("ann"), old.Hero.gift, amount=5)
    return world


def after_login(world):
    ann = world.join("ann")
    world.step(5)
    return ann.me.props


@pytest.mark.parametrize("mark", ["", '@formerly("gift")'])
@pytest.mark.parametrize(
    ("old", "new"), [(OWN, BASE), (OWN, MIXIN), (BASE, DOWN)], ids=["up", "to a mixin", "down"]
)
def test_a_handler_moves_between_the_classes_of_its_entity(load, old, new, mark, shards):
    world = with_waiting_gift(load(old), shards)
    world.upgrade(load(new, MARK=mark))
    assert after_login(world)["gold"] == 5


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (BASE, OWN),
        (MIXIN, BASE),
        (OWN, f"class Hero(Player):{gift('receive')}"),
        (OWN, f"class Living(Entity):{gift('receive')}\nclass Hero(Living, Player): ..."),
        (OWN, f"class Hero(Player):{gift('receive')}    def gift(self): ..."),
    ],
    ids=["base removed", "mixin replaced", "renamed", "renamed and moved", "old name reused"],
)
def test_the_advice_for_a_missing_handler_works(load, old, new):
    world = with_waiting_gift(load(old))
    world.upgrade(load(new, MARK=advised_mark(world, load(new))))
    assert after_login(world)["gold"] == 5


def test_a_message_that_would_come_back_is_remarked_on(load):
    new = f"class Living(Entity): ...\nclass Wolf(Living):{gift()}\n"
    world = with_waiting_gift(load(BASE))
    [remark] = remarks(world, load(new + "class Hero(Living, Player): gold: int = owner(0)"))
    mark = re.search(r"@formerly\(.*\)", remark)[0]
    mended = load(f"{new}class Hero(Living, Player):{gift('take').replace('# MARK', mark)}")
    assert remarks(world, mended) == []


TIMED = """
class Hero(Player):
    gold: int = owner(0)
    def on_spawn(self):
        self.after(1, self.pay, 5)
        self.set_trap(3, enter=self.touched)
    def pay(self, amount: int): self.gold += amount
    def touched(self, other: Entity): ...
"""


@pytest.mark.parametrize(
    ("old", "extra"),
    [
        ("pay", "class Hero(Living, Player): ..."),
        ("pay", "class Hero(Living, Player): pay: int = server(0)"),
        ("pay", "class Hero(Living, Player): ...\nclass Clerk(Living):\n    def pay(self): ..."),
        ("touched", "class Hero(Living, Player): touched: bool = server(False)"),
    ],
    ids=["moved", "now a property", "in use in another class", "a trap's, now a property"],
)
def test_the_advice_for_a_missing_method_works(load, old, extra):
    new = TIMED.replace("Hero(Player)", "Living(Entity)") + extra
    new = new.replace(f"    def {old}(self, ", "    # MARK\n    def renamed(self, ")
    world = World(load(TIMED))
    ann = world.join("ann")
    world.upgrade(load(new, MARK=advised_mark(world, load(new))))
    world.run(1.5)
    assert ann.me.props["gold"] == 5


def test_a_trap_whose_method_no_longer_takes_an_entity_is_refused(load):
    world = World(load(TIMED))
    world.join("ann")
    with pytest.raises(GameError, match="annotate it with the entity classes"):
        world.upgrade(load(TIMED.replace("other: Entity", "other: int")))


def test_the_advice_for_a_missing_class_works(load):
    world = with_waiting_gift(load(OWN))
    new = f"# CLASS\nclass Knight(Player):{gift()}\nHero = Knight"
    world.upgrade(load(new, CLASS=advised_mark(world, load(new))))
    assert after_login(world)["gold"] == 5


def test_the_advice_for_a_changed_property_works(load):
    world = World(load(OWN))
    world.join("ann").log_out()
    new = "class Hero(Player):\n    gold: str = owner('')\n"
    with pytest.raises(GameError, match=r"schema_version = 1, .*migrate when version is 0"):
        world.upgrade(load(new))
    migrate = "def migrate(cls, props, version): props['gold'] = f'{props} at {version}'"
    world.upgrade(load(f"{new}    schema_version = 1\n    @classmethod\n    {migrate}"))
    assert after_login(world)["gold"] == "{'gold': 0} at 0"


SHOP = """
class Shop(Entity):
    @message
    def sell(self, amount: int, note: str): return "axe"
    @message
    def forward(self): return self.ask(self, Shop.sell, 1, "")

class Hero(Player):
    log: list[str] = owner([])
    @command
    def start(self, what: str, shop: int):
        if what == "message": self.send(self, Hero.pay, 5, "old")
        if what == "timer": self.after(0.5, self.pay, 5, "old")
        if what == "then": self.ask(shop, Shop.forward).then(self.got, 5, "old")
        if what == "otherwise": self.ask(12345, Shop.forward).otherwise(self.got, 5, "old")
        if what == "undelivered": self.send(12345, Hero.pay, 5, "old")
    @message
    def pay(self, amount: int, note: str): ...
    def got(self, item: str, amount: int, note: str): ...
"""

NEW_SHOP = """
def in_coins(arguments):
    arguments["coins"] = {"gold": arguments.pop("amount")}
    del arguments["note"]

class Shop(Entity):
    @message
    def sell(self, amount: int, note: str): return REPLY
    @message
    def forward(self): return self.ask(self, Shop.sell, 1, "")

class Living(Entity):
    @message
    # ARGUMENTS
    def pay(self, coins: dict[str, int]): ...

class Hero(Living, Player):
    log: list[str] = owner([])
    @message
    def pay(self, coins: dict[str, int]): self.log.append(f"{coins}")
    # ARGUMENTS
    # REPLY
    def got(self, item: Reply, coins: dict[str, int]): self.log.append(f"{item} {coins}")
    def on_undelivered(self, message): self.log.append(f"{message.name} {message.arguments}")
"""


def started(load, what, shards, ticks=1):
    old = load(SHOP)
    world = World(old, shards=shards)
    ann, shop = world.join("ann"), world.spawn(old.Shop(at=(1010, 500)))
    ann.start("start", what=what, shop=shop)
    world.step(ticks - 1)
    world._simulation.stop_regions()
    return world, ann


@pytest.mark.parametrize(
    ("what", "logged"),
    [
        ("message", "{'gold': 5}"),
        ("timer", "{'gold': 5}"),
        ("then", "axe {'gold': 5}"),
        ("otherwise", " {'gold': 5}"),
        ("undelivered", "pay {'coins': {'gold': 5}}"),
    ],
)
def test_waiting_arguments_are_renamed_removed_and_converted(load, what, logged, shards):
    world, ann = started(load, what, shards)
    new, mark = f"Reply, REPLY = str, 'axe'\n{NEW_SHOP}", "@migrate_arguments(function)"
    if what != "undelivered":
        assert advised_mark(world, load(new)) == mark
        for wrong, says in [("dict", "in place so that it fits"), ("lambda a: a[0]", "KeyError")]:
            with pytest.raises(GameError, match=says):
                world.upgrade(load(new, ARGUMENTS=mark.replace("function", wrong)))
    world.upgrade(load(new, ARGUMENTS=mark.replace("function", "in_coins")))
    world.run(1)
    [line] = ann.me.props["log"]
    assert line.endswith(logged)


@pytest.mark.parametrize(("ticks", "item"), [(1, "new"), (2, "new"), (4, "axe")])
def test_only_a_reply_of_the_old_type_is_migrated(load, ticks, item, shards):
    """The request passes through a second one, and the upgrade comes at each stage of that."""
    world, ann = started(load, "then", shards, ticks)
    new = f"Reply, REPLY = list[str], ['new']\n{NEW_SHOP}"
    marks = {"ARGUMENTS": "@migrate_arguments(in_coins)"}
    if item == "axe":
        assert advised_mark(world, load(new, **marks)) == "@migrate_reply(function)"
        with pytest.raises(GameError, match="must return a reply that fits for 'axe'"):
            world.upgrade(load(new, REPLY="@migrate_reply(len)", **marks))
    world.upgrade(load(new, REPLY="@migrate_reply(lambda item: [item])", **marks))
    world.run(1)
    assert ann.me.props["log"] == [f"['{item}'] {{'gold': 5}}"]


def test_what_the_last_tick_before_an_upgrade_stores_is_checked_too(load):
    world = World(load(SHOP))
    ann = world.join("ann")
    call = ann.start("start", what="timer", shop=0)
    with pytest.raises(GameError, match="@migrate_arguments"):
        world.upgrade(load(f"Reply = str\n{NEW_SHOP}"))
    assert call.result() is ann.call("start", what="", shop=0) is None


def test_a_reply_that_never_did_fit_is_remarked_on_and_stops_no_start(load):
    mistaken = load(SHOP.replace("item: str", "item: int"))
    world = World(mistaken, raise_errors=False)
    ann, shop = world.join("ann"), world.spawn(mistaken.Shop(at=(1010, 500)))
    ann.start("start", what="then", shop=shop)
    world.step(4)
    [remark] = remarks(world, mistaken)
    assert "@migrate_reply(function)" in remark


def test_a_migration_mark_without_its_function_is_refused():
    with pytest.raises(GameError, match=r"write @migrate_arguments\(function\)"):
        migrate_arguments(lambda self, amount: None)
