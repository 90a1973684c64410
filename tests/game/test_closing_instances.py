"""An instance closes for good, whatever its entities and its hooks do meanwhile."""

import pytest

from shard.runtime.crash_marker import Cause, CrashMarker
from worldshard import (
    DeliveryFailure,
    Entity,
    Game,
    Instance,
    Player,
    command,
    external,
    message,
    owner,
    relocation,
    server,
)
from worldshard.testing import ApiError, World


class Guard(Entity):
    def on_spawn(self):
        self.every(0.05, getattr(self, self.instance, self.jam))

    def report(self):
        self.send(Vault.named(self.instance), Vault.hear)

    def summon(self):
        self.spawn(Coin(at=(1, 1), map=self.map, instance=self.instance))

    def blink(self):
        self.teleport(2, 2, map=self.map, instance=self.instance)

    def jam(self):
        pass


class Coin(Entity):
    pass


class Vault(Instance):
    map = "vault"
    heard: int = server(0)

    def on_spawn(self):
        self.spawn(Guard(at=(5, 5)))

    def on_destroy(self):
        if self.name == "jam":
            raise RuntimeError("the door is stuck")

    @message
    def hear(self):
        self.heard += 1


class Thief(Player):
    returns: bool = server(False)
    bounced: list[str] = owner([])

    @relocation
    def flee(self):
        name = self.instance
        if self.returns:
            self.teleport(3, 3, map="vault", instance=name)
            self.spawn(Coin(at=(1, 1)))
        else:
            self.teleport(3, 3, map="main")
        self.send(Vault.named(name), Vault.hear)

    @command
    def whisper(self, name: str):
        self.send(Vault.named(name), Vault.hear)

    @command
    def announce(self, name: str, by_spawn: bool):
        self.send(Vault.named(name), Vault.hear)
        if by_spawn:
            self.spawn(Coin(at=(1, 1), map="vault", instance=name))
        else:
            self.teleport(1, 1, map="vault", instance=name)

    @external
    def drop(self, map: str = ""):
        self.spawn(Coin(at=(1, 1), map=map) if map else Coin(at=(1, 1)))

    def on_undelivered(self, message):
        self.bounced.append(f"{message.target.name}: {message.reason}")


class Bank(Game):
    def new_player(self, login):
        return Thief(at=(1, 1), map="vault", instance="blink", **login.options)


def new_world(close_after=0.4, **options):
    vault = {"width": 10, "height": 10, "instanced": True, "close_after": close_after}
    return World(Bank, shards=2, config={"maps": {"vault": vault}}, **options)


@pytest.mark.parametrize(
    ("habit", "errors"), [("report", 0), ("summon", 0), ("blink", 0), ("jam", 1)]
)
def test_an_instance_without_players_closes_and_stays_closed(habit, errors):
    world = new_world(raise_errors=False)
    world.spawn(Coin(at=(1, 1), map="vault", instance=habit))
    world.step(5)
    assert (world.get(Vault, Vault.named(habit)).heard > 1) == (habit == "report")

    world.step(10)

    assert (world.all(Vault), world.all(Entity), len(world.errors)) == ([], [], errors)


def test_a_message_to_a_closed_instance_comes_back():
    world = new_world()
    ann = world.join("ann")
    world.step(3)
    ann.call("whisper", name="report")

    world.send(Vault.named("blink"), Vault.close)
    world.step(5)

    bounced = [f"report: {DeliveryFailure.NOT_OPEN}", f"blink: {DeliveryFailure.GONE}"]
    assert (ann.map, ann.me.props["bounced"], world.all(Vault)) == ("main", bounced, [])


@pytest.mark.parametrize("by_spawn", [False, True])
def test_a_message_reaches_the_instance_that_its_handler_opens(by_spawn):
    world = new_world(close_after=60)
    ann = world.join("ann")

    for name in "abcdef":
        ann.call("announce", name=name, by_spawn=by_spawn)
    world.step(4)

    opened = [vault for vault in world.all(Vault) if vault.name != "blink"]
    assert [vault.heard for vault in opened] == [1] * 6
    assert len({world.region_of(vault.id) for vault in opened}) == 2


def test_a_call_cannot_spawn_into_the_instance_of_a_logged_out_player():
    world = new_world(raise_errors=False)
    ann = world.join("ann")
    world.step(3)
    ann.log_out()
    world.run(1)

    with pytest.raises(ApiError):
        world.call("player:ann", "drop")
    world.call("player:ann", "drop", {"map": "main"})
    world.step(4)

    assert "its instance may have closed" in str(world.errors[0])
    assert ([coin.map for coin in world.all(Coin)], world.all(Vault)) == (["main"], [])


def test_an_instance_that_is_set_aside_keeps_its_state_and_still_moves_and_closes(monkeypatch):
    world = new_world()
    ann = world.join("ann")
    world.step(3)
    ann.call("whisper", name="blink")
    world.step(3)
    [vault], enter = world.all(Vault), CrashMarker.enter

    def set_aside():
        monkeypatch.setattr(
            CrashMarker,
            "enter",
            lambda self, *run: run[:2] != (Cause.ENTITY, vault.id) and enter(self, *run),
        )
        world.crash(world.region_of(vault.id))
        world.run(1)

    set_aside()
    homes = set()
    for shards in (1, 5):
        world.scale(shards)
        homes.add(world.region_of(vault.id))
    ann.call("whisper", name="blink")
    world.step(4)
    assert (len(homes), ann.me.props["bounced"]) == (2, [f"blink: {DeliveryFailure.SET_ASIDE}"])

    monkeypatch.undo()
    world.crash(world.region_of(vault.id))
    world.run(1)
    assert [vault.heard for vault in world.all(Vault)] == [1]

    set_aside()
    ann.log_out()
    world.run(1)
    assert (world.all(Instance), world.all(Entity)) == ([], [])
    assert sum(shard.stats.set_aside for shard in world._simulation.shards.values()) == 0


def test_a_relocation_can_enter_the_same_name_again():
    world = new_world()
    ann = world.join("ann", {"returns": True})
    world.step(3)

    world.send(Vault.named("blink"), Vault.close)
    world.step(8)

    assert (ann.instance, [vault.heard for vault in world.all(Vault)]) == ("blink", [1])
    assert sorted(other.kind for other in ann.entities.values()) == ["Coin", "Guard"]
