"""`worldshard.testing` itself."""

import subprocess
import sys
from types import ModuleType

import pytest

from tests.game import workshop
from tests.game.workshop import Avatar, Office, Shop, Thing, script
from worldshard import Entity, Game, GameError, Player, public
from worldshard.testing import World


def test_the_same_seed_plays_the_same_and_another_does_not():
    def play(seed):
        world = Shop(4, seed=seed)
        ann = world.enter("ann", 200, 200)
        roam = script(lambda self: self.move_to(*(self.random.uniform(170, 230) for _ in "xy")))
        for _ in range(3):
            world.have(
                world.spawn(Thing(at=(200, 200))), lambda self: self.every(1, self.run, roam)
            )
        world.run(5)
        return bytes(ann.received[40:])

    assert play(1) == play(1) != play(2)


def test_the_seed_is_the_world_files_unless_one_is_given():
    def roll(in_file, **given):
        world = World(workshop, config={"world": {"seed": in_file}}, **given)
        return world._as_game(lambda game: game.random.random())

    assert roll(0) != roll(1) == roll(0, seed=1)


def test_a_guest_and_an_account_of_one_name_can_be_told_apart():
    world, options = Shop(4), {"at": (100, 100)}
    guest, holder = world.join("ann", options), world.join("ann", options, claims={})
    for kind, client in (True, guest), (False, holder), (None, holder):
        address = Player.named("ann", guest=kind)
        world.send(address, Avatar.run, script(lambda self, kind=kind: self.note(f"to {kind}")))
        asking = script(lambda self, kind=kind: self.ask_player_id("ann", guest=kind))
        assert guest.call("do", code=asking) == world.get(Avatar, address).id == client.id

    assert world.get(Avatar, guest.id).log[2:] == ["to True"]
    assert world.get(Avatar, holder.id).log[2:] == ["to False", "to None"]


def test_mail_for_an_account_does_not_go_to_a_guest_of_its_name(monkeypatch):
    world, returned, address = Shop(1), [], Player.named("ann", guest=False)
    monkeypatch.setattr(Avatar, "on_undelivered", lambda _, sent: returned.append(sent.target))
    world.do(world.enter("ann", 100, 100), lambda self: self.send(address, Avatar.run, 0))
    assert world.until(lambda: returned) == [address]


def test_a_service_is_read_by_name_and_a_kick_by_its_reason():
    world = Shop(4)
    world.send(Office.named("post"), Office.run, script(lambda self: None))
    assert world.get(Office, Office.named("post")).log == ["opened post"]
    with pytest.raises(KeyError):
        world.get(Office, Office.named("tax"))

    ann = world.enter("ann", 100, 100)
    assert ann.ending is None
    ann.start("do", code=script(lambda self: self.kick("rude")))
    assert world.until(lambda: ann.ending).reason == "rude"


def game_with(monkeypatch, **members):
    module = ModuleType("changing")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    module.Wolf = type("Wolf", (Entity,), {"__module__": "changing", **members})
    module.Wood = type("Wood", (Game,), {"__module__": "changing"})
    return module


def test_an_upgrade_loads_the_world_into_other_code_or_is_refused(monkeypatch):
    old = game_with(monkeypatch, hp=public(30), __annotations__={"hp": int})
    world = World(old, shards=4)
    wolf = world.spawn(old.Wolf(at=(1500, 1500), hp=7))
    with pytest.raises(GameError, match="hp"):
        world.upgrade(game_with(monkeypatch, hp=public(""), __annotations__={"hp": str}))
    assert world.get(old.Wolf, wolf).hp == 7

    new = game_with(monkeypatch, life=public(30, formerly="hp"), __annotations__={"life": int})
    world.upgrade(new)
    assert world.get(new.Wolf, wolf).life == 7


def test_an_entity_is_there_on_every_tick_of_its_way_over_a_border():
    world = Shop(4)
    thing = world.spawn(Thing(at=(195, 100)))
    world.have(thing, lambda self: self.move_to(215, 100))
    shards = set()
    for _ in range(20):
        assert [found.id for found in world.all(Thing)] == [thing]
        shards.add(world.region_of(thing))
        world.step()

    assert len(shards) == 2


def test_mistakes_are_named():
    with pytest.raises(GameError, match=r"unknown key world\.widht"):
        World(workshop, config={"world": {"widht": 1}})
    with pytest.raises(ValueError, match="1 to 1024 shards, not 0"):
        World(workshop, shards=0)
    world = World(workshop)
    with pytest.raises(ValueError, match="outside the map"):
        world.spawn(Thing(at=(-1, 0)))
    with pytest.raises(KeyError, match="no Thing 7"):
        world.get(Thing, 7)
    with pytest.raises(ValueError, match=r"no region 1; the regions are \[0\]"):
        world.crash(1)
    with pytest.raises(TimeoutError, match="within 1 s"):
        world.until(lambda: False, seconds=1)


def test_it_loads_neither_ray_nor_a_socket_library():
    code = "import sys, worldshard.testing; print({'ray', 'zmq', 'picows'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
