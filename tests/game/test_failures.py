"""A local world tells a client which exception failed its command. No other world does."""

import inspect
import json
from dataclasses import replace
from typing import Annotated

import pytest
from pydantic import AfterValidator

from worldshard import Entity, Game, Player, command, message, owner
from worldshard.testing import CommandError, OutcomeUnknown, World

PUBLIC = {"gateway": {"host": "0.0.0.0"}, "auth": {"guests": True}}


def look_up(key):
    return {}["secret " + key]


def parse(text):
    return json.loads(text)


class Clerk(Entity):
    @message
    def fail(self):
        look_up("ledger")

    @message
    def answer(self):
        return "ledger"

    @message
    def pass_on(self):
        return self.ask(self, Clerk.fail)

    @message
    def fail_later(self):
        return self.ask(self, Clerk.answer).then(self.use)

    def use(self, reply: str):
        look_up(reply)


class Hero(Player):
    gold: int = owner(0)
    told: str = owner("")

    @command
    def direct(self):
        look_up("ledger")

    @command
    def validated(self, key: Annotated[str, AfterValidator(look_up)]): ...

    @command
    def in_library(self):
        parse("{")

    @command
    def wrong_type(self):
        self.gold = "secret"

    @command
    def via(self, clerk: int, handler: str):
        return self.ask(clerk, getattr(Clerk, handler)).otherwise(self.tell)

    def tell(self, reason: str):
        self.told = reason


class Realm(Game):
    def new_player(self, login):
        return Hero(at=(990, 500))


def place(function, offset):
    return f"at {__file__}, line {inspect.getsourcelines(function)[1] + offset}"


def failures(world):
    ann, clerk = world.join("ann"), world.spawn(Clerk(at=(1010, 500)))
    calls = [ann.start("direct"), ann.start("validated", key="ledger")]
    calls += [ann.start("via", clerk=clerk, handler=h) for h in ("fail", "pass_on", "fail_later")]
    calls += [ann.start("in_library"), ann.start("wrong_type")]
    texts = []
    for call in calls:
        with pytest.raises((CommandError, OutcomeUnknown)) as caught:
            call.result()
        texts.append(str(caught.value))
    assert ann.me.props["told"] == "it failed on the server"
    return ann, texts


def test_a_local_world_names_the_exception_and_its_line_in_the_game(shards):
    _, (*lookups, in_library, wrong_type) = failures(
        World(Realm, shards=shards, raise_errors=False)
    )
    for text in lookups:
        assert f"KeyError: 'secret ledger' {place(look_up, 1)}" in text
    assert "JSONDecodeError: Expecting" in in_library
    assert place(parse, 1) in in_library
    assert "ValueError: Hero.gold: input should be a valid integer" in wrong_type
    assert place(Hero.wrong_type, 0) in wrong_type


def test_any_other_world_sends_nothing_of_it(shards):
    ann, texts = failures(World(Realm, shards=shards, raise_errors=False, config=PUBLIC))
    assert all("it failed on the server" in text for text in texts)
    assert not any(word in ann.received for word in (b"secret", b"Error", b".py"))


@pytest.mark.parametrize("ticks", [2, 3, 4], ids=["in a reply", "in the next", "in a result"])
def test_what_a_local_world_stored_is_not_sent_once_it_is_public(ticks):
    world = World(Realm, raise_errors=False)
    ann, clerk = world.join("ann"), world.spawn(Clerk(at=(1010, 500)))
    call = ann.start("via", clerk=clerk, handler="fail")
    world.step()
    ann.disconnect()
    world.step(ticks - 1)
    assert world.errors
    world._simulation.settings = replace(world._simulation.settings, local=False)
    world.upgrade(Realm)
    ann.reconnect()
    with pytest.raises(CommandError, match="it failed on the server"):
        call.result()
    assert b"secret" not in ann.received
