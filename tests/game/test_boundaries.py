"""A value that crosses a boundary arrives equal, or the handler that made it is rolled back."""

import logging
from contextlib import closing, suppress
from random import Random
from typing import Annotated

import msgpack
import pytest
from pydantic import AfterValidator

from gateway.protocol import ProtocolError
from shard.examination import facts_about
from shard.messages.storage import Commit, Purpose
from tests.game.odd_values import SENDABLE, UNSENDABLE, Key, arrived, composed, nested
from tests.gateway.javascript.node import Node
from worldshard import Entity, Game, Player, Refused, command, message, public, server
from worldshard.testing import CommandError, OutcomeUnknown, World

Scalar = None | bool | int | float | str | bytes
Typed = (
    Scalar | list[Scalar | list[Scalar]] | dict[str, Scalar] | dict[int, Scalar] | dict[bool, int]
)

VALUES = []
GOT = {}
"""By the number of a value: what game code has been given for it."""


def keep(number, value):
    GOT.setdefault(number, []).append(value)


class Box(Entity):
    content: Typed = public(None)
    number: int = server(0)

    def on_spawn(self):
        if self.number:
            self.after(0.2, self.unpack)

    def unpack(self):
        keep(self.number, self.content)
        self.destroy()


class Clerk(Entity):
    done: list[int] = server([])

    @message
    def reply(self, number: int):
        self.done.append(number)
        return VALUES[number]

    @message
    def take(self, number: int, value: Typed):
        keep(number, value)

    @message
    def nothing(self): ...

    @message
    def refuse(self, number: int):
        raise Refused(VALUES[number])


class Hero(Player):
    done: list[int] = server([])
    content: Typed = public(None)
    price: Annotated[int, AfterValidator(lambda price: str(price) if price else price)] = server(0)

    def on_spawn(self):
        self.join_group("all")

    @command
    def cross(self, boundary: str, number: int, clerk: int):
        if boundary != "reply":
            self.done.append(number)
        value = VALUES[number]
        match boundary:
            case "result":
                return value
            case "reply":
                return self.ask(clerk, Clerk.reply, number)
            case "event":
                self.emit("value", number=number, value=value)
            case "group event":
                self.emit_to_group("all", "value", number=number, value=value)
            case "message":
                self.send(clerk, Clerk.take, number, value)
            case "timer":
                self.after(0.2, self.fire, number, value)
            case "continuation":
                self.ask(clerk, Clerk.nothing).then(self.resume, number, value)
            case "spawn":
                self.spawn(Box(at=(1010, 500), content=value, number=number))
            case "property":
                self.content = value
            case "refusal":
                raise Refused(value)
            case "refused request":
                return self.ask(clerk, Clerk.refuse, number)
            case "kick":
                self.kick(value)
            case "price":
                self.price = value
            case "then":
                return self.ask(clerk, Clerk.reply, number).then(self.use)
        return None

    @command
    def read(self):
        return self.content

    def fire(self, number: int, value: Typed):
        keep(number, value)

    def resume(self, reply: None, number: int, value: Typed):
        keep(number, value)

    def use(self, reply: Typed):
        return reply


class Realm(Game):
    def new_player(self, login):
        GOT[login.name] = login.options.get("value", login.claims.get("value"))
        return Hero(at=(990, 500))


@pytest.fixture(autouse=True)
def quiet():
    logging.disable(logging.ERROR)
    yield
    logging.disable(logging.NOTSET)


def set_up(shards, seed=0, count=40):
    random = Random(seed)
    VALUES[:] = [None, *SENDABLE, *UNSENDABLE, *(composed(random) for _ in range(count))]
    GOT.clear()
    world = World(Realm, shards=shards, seed=seed, raise_errors=False)
    return world, world.join("ann"), world.spawn(Clerk(at=(1010, 500)))


def crash_all(world):
    for region in world.regions:
        world.crash(region)


def cross_with_all(boundary, shards, seed, count):
    """Return the client, and what has arrived for each value whose handler has not failed."""
    world, ann, clerk = set_up(shards, seed, count)
    numbers = range(1, len(VALUES))
    calls = {n: ann.start("cross", boundary=boundary, number=n, clerk=clerk) for n in numbers}
    world.step(1 + seed % 3)
    if "event" not in boundary:  # which a crash may lose
        crash_all(world)
    results = {}
    for number, call in calls.items():
        with suppress(CommandError):
            results[number] = call.result()
    world.run(1)
    maker = world.get(Clerk, clerk) if boundary == "reply" else world.get(Hero, ann.id)
    assert sorted(maker.done) == list(results)
    if boundary in ("result", "reply"):
        return ann, {number: [result] for number, result in results.items()}
    for event in ann.events:
        keep(event.fields["number"], event.fields["value"])
    return ann, {number: GOT[number] for number in results}


UNTYPED = ["result", "reply", "event", "group event"]
RUNS = [(1, 40), *(pytest.param(seed, 400, marks=pytest.mark.long) for seed in (2, 3))]
FOUR_ARE_LONG = pytest.mark.parametrize("shards", [1, pytest.param(4, marks=pytest.mark.long)])


@pytest.mark.parametrize(("seed", "count"), RUNS)
@pytest.mark.parametrize("boundary", [*UNTYPED, "message", "timer", "continuation", "spawn"])
def test_it_arrives_equal_or_its_handler_is_rolled_back(boundary, shards, seed, count):
    _, arrivals = cross_with_all(boundary, shards, seed, count)
    assert [n for n, got in arrivals.items() if not all(arrived(VALUES[n], g) for g in got)] == []
    assert 40 < len(arrivals) < len(VALUES) - 20
    if boundary in UNTYPED:
        listed = [number for number in arrivals if number <= len(SENDABLE) + len(UNSENDABLE)]
        assert listed == list(range(1, len(SENDABLE) + 1))


@FOUR_ARE_LONG
def test_a_property_is_stored_shown_and_inspected_or_stays_as_it_was(shards):
    world, ann, clerk = set_up(shards, count=10)
    kept, taken = None, 0
    for number in range(1, len(VALUES)):
        with suppress(CommandError):
            ann.call("cross", boundary="property", number=number, clerk=clerk)
            kept, taken = VALUES[number], taken + 1
        region = world._simulation.shards[world.region_of(ann.id)].region
        assert "content" in facts_about(region.entities[ann.id], 0, region.aoi, 0.0)["properties"]
        if number % 16 == 0:
            world.crash(world.region_of(ann.id))
        assert arrived(kept, ann.call("read")), number
        assert arrived(kept, ann.me.props["content"]), number
    assert len(world.get(Hero, ann.id).done) == taken > 30


def test_a_validator_cannot_leave_a_property_that_would_not_load():
    world, ann, clerk = set_up(1)
    VALUES.append(5)
    with pytest.raises(CommandError, match=r"Hero\.price"):
        ann.call("cross", boundary="price", number=len(VALUES) - 1, clerk=clerk)
    crash_all(world)
    assert world.get(Hero, ann.id).price == 0


@pytest.mark.parametrize("boundary", ["refusal", "refused request"])
def test_anything_can_be_the_reason_for_a_refusal(boundary, shards):
    world, ann, clerk = set_up(shards)
    calls = [
        ann.start("cross", boundary=boundary, number=n, clerk=clerk) for n in range(len(VALUES))
    ]
    world.step(2)
    crash_all(world)
    for value, call in zip(VALUES, calls, strict=True):
        with pytest.raises(CommandError) as caught:
            call.result()
        assert caught.value.code == "refused"
        if type(value) is str:
            assert caught.value.reason == value[:1000].replace("\ud800", "?")


def test_the_reason_for_a_kick_need_not_be_valid_text():
    world, ann, clerk = set_up(1)
    VALUES.append("go \ud800")
    ann.start("cross", boundary="kick", number=len(VALUES) - 1, clerk=clerk)
    assert world.until(lambda: ann.ending).reason == "go ?"


@pytest.mark.parametrize("part", ["options", "claims"])
@FOUR_ARE_LONG
def test_a_login_arrives_equal_or_is_refused(part, shards):
    world, _, _ = set_up(shards, count=10)
    admitted = 0
    for number, value in enumerate(VALUES):
        if part == "claims" and isinstance(value, dict) and not all(type(k) is str for k in value):
            continue  # JSON has turned these into text before there is a token
        try:
            client = world._simulation.connect(f"p{number}", **{part: {"value": value}})
        except (ProtocolError, TypeError, ValueError, RecursionError):
            continue  # by the client, or by what signs the token
        world.until(lambda client=client: client.frames or client.core.ending)
        if client.frames:
            assert arrived(value, GOT[f"p{number}"]), number
            admitted += 1
            client.log_out()
    assert admitted > 20


POISON = [{Key(): 1}, nested(1000), msgpack.ExtType(1, b"a"), msgpack.Timestamp(2**40)]


@pytest.mark.parametrize("boundary", ["reply", "then", "group event"])
@FOUR_ARE_LONG
def test_mail_that_was_stored_unchecked_harms_no_region_and_no_client(boundary, shards):
    world, ann, clerk = set_up(shards)
    VALUES.append("poison")

    def poison(_, sent):
        for mail in sent.message.sent if isinstance(sent.message, Commit) else ():
            if mail.purpose in (Purpose.REPLY, Purpose.EVENT):
                mail.arguments = mail.arguments.replace(b"\xa6poison", msgpack.packb(value))
        return True

    world._simulation.network.filters.append(poison)
    for value in POISON:  # noqa: B007
        call = ann.start("cross", boundary=boundary, number=len(VALUES) - 1, clerk=clerk)
        for _ in range(3):
            world.step()
            world.upgrade(Realm)
        if boundary == "group event":
            call.result()
        else:
            with pytest.raises(CommandError if boundary == "then" else OutcomeUnknown):
                call.result()
    assert (ann.call("read"), ann.events) == (None, [])


def test_the_javascript_client_decodes_all_that_can_be_sent():
    world, ann, clerk = set_up(1)
    frames = []
    ann._client.on_bytes = frames.append
    for number in range(len(VALUES)):
        ann.start("cross", boundary="event", number=number, clerk=clerk)
    world.run(1)
    with closing(Node()) as node:
        code = "return frames.flatMap((hex) => msgpack.decode(Buffer.from(hex, 'hex'))[8]).length"
        assert node.run(code, frames=[bytes(frame).hex() for frame in frames]) == len(ann.events)
    assert len(ann.events) > len(SENDABLE)
