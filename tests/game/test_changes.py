"""A world stored by one version of a game, and opened by the next."""

import re

import pytest

from shard.dry_run import try_loading
from shard.game.rules import Rules
from shard.machine import region_address
from shard.messages.storage import Commit
from worldshard import (
    Entity,
    Game,
    GameError,
    Player,
    Service,
    command,
    formerly,
    message,
    owner,
    server,
)
from worldshard.testing import World


class Bank(Service):
    total: int = server(0)

    @message
    def put(self, amount: int) -> int:
        self.total += amount
        return self.total


class Hero(Player):
    health: int = owner(7)
    gold: int = owner(30)
    obsolete: str = owner("old")

    @command
    def save(self):
        self.after(1, self.heal, by=3)
        self.ask(Bank.named(), Bank.put, 5).then(self.receipt)

    def heal(self, by: int):
        self.health += by

    def receipt(self, total: int):
        pass


class Realm(Game):
    def new_player(self, login):
        return Hero(at=(1, 1))


def next_version(**changes):
    @formerly("Bank")
    class Vault(Service):
        total: int = server(0)

        @message
        @formerly("put")
        def deposit(self, amount: int, fee: int = 0) -> int:
            self.total += amount - fee
            return self.total

    @formerly("Hero")
    class Knight(Player):
        schema_version = 1
        hp: int = owner(0, formerly="health")
        purse: dict[str, int] = owner({})
        banked: int = owner(-1)

        @classmethod
        def migrate(cls, props, version):
            props["purse"] = {"gold": props.pop("gold") + version}

        @command
        def save(self):
            return self.ask(Vault.named(), Vault.deposit, 1)

        @formerly("heal")
        def mend(self, by: int):
            self.hp += by

        @formerly("receipt")
        def note(self, total: int):
            self.banked = total

    for name, value in changes.items():
        cls = Vault if hasattr(Vault, name) and name == "deposit" else Knight
        delattr(cls, name) if value is None else setattr(cls, name, value)
    return Rules(Realm, [Vault, Knight])


@pytest.fixture
def stored(shards):
    """A world whose timer is set and whose request is in the store, with its last commits."""
    world, commits = World(Realm, shards=shards), []
    ann = world.join("ann")
    world._simulation.network.filters.append(lambda _, sent: commits.append(sent.message) or True)
    ann.start("save")
    world.step()
    [commit] = [sent for sent in commits if isinstance(sent, Commit) and sent.sent]
    return world, ann, commit


def test_renamed_and_migrated_things_go_on_where_they_were(stored):
    world, ann, commit = stored
    simulation = world._simulation
    simulation.set_rules(next_version())
    try_loading(commit.records, commit.sent, simulation.code.rules)
    for _ in range(2):  # the second time, nothing may be migrated again
        for region in simulation.shards:
            simulation.start(region_address(region))
        world.run(1.5)

    expected = {"hp": 10, "purse": {"gold": 30}, "banked": 5}
    assert (ann.me.kind, ann.me.props.items() >= expected.items()) == ("Knight", True)
    assert ann.call("save") == 6


def needs_more(self, by: int, since: float): ...


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"mend": None}, '@formerly("heal")'),
        ({"note": None}, '@formerly("receipt")'),
        ({"deposit": None}, "there is no Bank.put"),
        ({"mend": formerly("heal")(needs_more)}, "'since': field required"),
        ({"schema_version": 2}, "Knight.migrate fails from 1: KeyError('gold')"),
    ],
)
@pytest.mark.parametrize("shards", [1])
def test_the_check_names_what_no_longer_fits(stored, changes, says):
    _, _, commit = stored
    with pytest.raises(GameError, match=re.escape(says)):
        try_loading(commit.records, commit.sent, next_version(**changes))


def test_an_entity_of_a_newer_game_is_refused():
    with pytest.raises(GameError, match="stored by a newer Hero"):
        Rules(Realm, [Hero]).kinds[0].restored({}, 1)


def test_a_former_name_that_is_still_in_use_is_refused():
    class Twin(Entity):
        hp: int = server(0)
        health: int = server(0, formerly="hp")

    with pytest.raises(GameError, match=r"Twin\.hp is in use"):
        Rules(Realm, [Twin])


def test_a_forgotten_rename_is_remarked_on_and_mending_it_late_deletes_nothing(stored):
    _, _, commit = stored
    [remark] = try_loading(commit.records, [], next_version())
    assert remark.startswith("Knight.obsolete is stored and no longer declared")
    with pytest.raises(GameError, match="both health and hp"):
        next_version().kinds[1].restored({"health": 7, "hp": 0}, 1)
