"""Requests and replies, results that wait, services, names and events."""

from itertools import permutations

import pytest

from cluster.store import limits
from shard.machine import STORE
from shard.messages.players import Inputs
from shard.messages.storage import Commit
from tests.game.workshop import Avatar, Office, Scripted, Shop, Thing, script
from worldshard import Player, Refused
from worldshard.client import CommandError, OutcomeUnknown


def asking(target, code):
    return lambda self: self.ask(target, Scripted.run, script(code))


def refuse(self):
    raise Refused("not today")


def test_a_result_waits_for_a_chain_of_replies_while_later_commands_go_on(world):
    ann = world.enter("ann", 10, 10)
    first, second = world.spawn(Thing(at=(390, 10))), world.spawn(Thing(at=(390, 390)))
    double = script(lambda self, reply: (self.sender, 2 * reply))
    chain = asking(first, asking(second, lambda self: 21))
    slow = ann.start("do", code=script(lambda self: chain(self).then(self.resume, double)))

    assert world.do(ann, lambda self: self.teleport(10, 390)) is None
    assert not slow.done
    assert slow.result() == [first, 42]


@pytest.mark.parametrize(
    ("code", "says"),
    [(refuse, "not today"), (lambda self: 1 / 0, "failed on the server"), (None, "is gone")],
)
def test_a_request_that_has_no_effect_runs_otherwise_and_fails_the_command(shards, code, says):
    world = Shop(shards, raise_errors=False)
    ann = world.enter("ann", 10, 10)
    target = world.spawn(Thing(at=(390, 390))) if code else 987654
    undo, go_on = script(lambda self, why: self.note(why)), script(lambda self, _: self.note("?"))

    def request(self):
        return asking(target, code)(self).then(self.resume, go_on).otherwise(self.resume, undo)

    with pytest.raises(CommandError, match=says):
        world.do(ann, request)
    [reason] = world.log(ann.id)[2:]
    assert says in reason


@pytest.mark.parametrize("delay", range(5))
def test_a_waiting_result_outlives_a_crash_of_either_side_and_a_reconnect(delay):
    world = Shop(4)
    ann, thing = world.enter("ann", 10, 10), world.spawn(Thing(at=(390, 390)))
    call = ann.start("do", code=script(asking(thing, lambda self: self.note("asked") or 7)))
    world.step(delay)
    ann.disconnect()
    for shard in (0, 3)[:: 1 if delay % 2 else -1]:
        world.crash(shard)
    ann.reconnect()

    assert call.result() == 7
    assert world.log(thing) == ["asked"]


def test_a_request_to_a_player_who_is_logged_out_is_refused_and_a_message_waits(world):
    ann, bob = world.enter("ann", 10, 10), world.enter("bob", 390, 390)
    bob.log_out()
    with pytest.raises(CommandError, match="logged out"):
        world.do(ann, asking(Player.named("bob"), lambda self: self.note("asked")))
    world.have(Player.named("bob"), lambda self: self.note("told"))
    bob = world.join("bob")
    world.step(2)

    assert world.log(bob.id)[3:] == ["join", "told"]


def test_a_reply_whose_asker_is_gone_comes_back_and_the_caller_is_told_it_is_unknown(world):
    ann = world.enter("ann", 10, 10)
    go_between, giver = world.spawn(Thing(at=(390, 10))), world.spawn(Thing(at=(390, 390)))

    def ask_and_die(self):
        self.destroy()
        return asking(giver, lambda self: 5)(self)

    with pytest.raises(OutcomeUnknown, match="destroyed"):
        world.do(ann, asking(go_between, ask_and_die))
    assert world.log(giver) == ["undelivered reply {'value': 5}"]


def test_a_call_that_gets_no_reply_ends_as_unknown(monkeypatch):
    monkeypatch.setattr("shard.runtime.answers.REPLY_SECONDS", 2.0)
    world = Shop(1)
    ann, bob = world.enter("ann", 10, 10), world.enter("bob", 20, 20)
    far_on = asking(Office.named("a"), asking(Office.named("b"), lambda self: 1))
    call = ann.start("do", code=script(asking(bob.id, far_on)))
    world.step(2)
    bob.log_out()

    with pytest.raises(OutcomeUnknown, match="no reply came within 2 s"):
        call.result()


def lose_mail(_, envelope):
    if isinstance(envelope.message, Commit):
        envelope.message.sent.clear()
    return True


def test_an_outage_and_then_a_crash_use_none_of_a_calls_time(monkeypatch):
    monkeypatch.setattr("shard.runtime.answers.REPLY_SECONDS", 4.0)
    world = Shop(1)
    ann, simulation = world.enter("ann", 10, 10), world._simulation
    simulation.network.filters.append(lose_mail)
    call = ann.start("do", code=script(asking(Office.named("a"), lambda self: 1)))
    world.step(2)
    # Asking for a snapshot would have the player stored whole.
    simulation.network.filters.append(lambda _, sent: not isinstance(sent.message, Inputs))
    simulation.kill(STORE)
    world.run(10)
    simulation.start(STORE)
    world.until(lambda: simulation.shards[0].tick == world.tick)
    simulation.network.filters.pop()
    world.crash(0)
    world.run(2)

    assert not call.done
    with pytest.raises(OutcomeUnknown, match="no reply came within 4 s"):
        call.result()


def test_requests_that_wait_for_each_other_for_ever_are_cut_off():
    world = Shop(1, raise_errors=False)
    ann = world.enter("ann", 10, 10)
    again = script(lambda self: self.ask(self, Scripted.run, again))

    with pytest.raises(CommandError, match="failed"):
        ann.call("do", code=again)
    assert "over 16 requests" in str(world.errors[0])


def test_a_service_is_made_once_by_its_first_message_and_keeps_its_state(world, shards):
    clients = [world.enter(f"p{n}", 10 + 380 * (n % 2), 10 + 380 * (n // 2)) for n in range(4)]
    visit = script(asking(Office.named("red"), lambda self: self.note("visit") or self.id))
    calls = [client.start("do", code=visit) for client in clients]
    [office] = {call.result() for call in calls}
    world.crash(world.region_of(office))
    world.have(office, lambda self: self.after(0.5, self.note, "timer"))
    world.run(1)
    assert world.log(office) == ["opened red", *["visit"] * 4, "timer"]
    assert not any(client.entities for client in clients)

    world.have(Office.named("red"), Office.destroy)
    assert clients[0].call("do", code=visit) != office
    assert [office.log for office in world.all(Office)] == [["opened red", "visit"]]


def test_a_player_is_found_by_name_online_or_not(world):
    ann, bob = world.enter("ann", 10, 10), world.enter("b\u00f6b", 390, 390)
    bob.log_out()

    def found(name):
        return world.do(ann, lambda self: self.ask_player_id(name))

    assert [found(name) for name in ("ann", "bo\u0308b", "cat", "")] == [ann.id, bob.id, None, None]
    world.do(ann, lambda self: self.send(Avatar.named("cat"), Scripted.run, 0))
    world.step(2)
    assert world.log(ann.id)[-1] == "undelivered run {'code': 0}"


def test_only_a_living_players_id_has_a_name(world):
    ann, bob, cy = (world.enter(name, 390, 390) for name in ("ann", "b:\u00f6b", "cy"))
    thing = world.spawn(Thing(at=(20, 20)))
    bob.log_out()
    world.delete_player("cy")

    def name_of(entity):
        return world.do(ann, lambda self: self.ask_player_name(entity))

    assert [name_of(ann.id), name_of(bob.id)] == ["ann", "b:\u00f6b"]
    assert [name_of(entity) for entity in (cy.id, thing, 0, 2**53 - 1)] == [None] * 4


def test_messages_past_the_limit_of_an_inbox_come_back(monkeypatch):
    monkeypatch.setattr(limits, "INBOX", 3)
    world = Shop(1)
    ann, thing = world.enter("ann", 10, 10), world.spawn(Thing(at=(20, 20)))
    note = script(lambda self: self.note("got"))
    world.do(ann, lambda self: [self.send(thing, Scripted.run, note) for _ in range(5)])
    world.step(2)

    assert world.log(thing) == ["got"] * 3
    assert len(world.log(ann.id)[2:]) == 2


def test_an_event_goes_to_the_owner_the_watchers_or_a_group_and_nobody_else(world):
    ann, near = world.enter("ann", 195, 100), world.enter("near", 205, 100)
    member = world.enter("member", 390, 390, layer=3)
    world.do(member, lambda self: self.join_group("g"))

    def announce(self):
        self.emit_to_owner("own")
        self.emit("near", n=1)
        self.emit_to_group("g", "far")

    world.do(ann, announce)
    world.step(2)

    assert sorted(event.name for event in ann.events) == ["near", "own"]
    assert near.events == [(ann.id, "near", {"n": 1})]
    assert member.events == [(ann.id, "far", {})]


def test_each_group_event_reaches_a_member_who_keeps_changing_shards():
    world = Shop(4)
    ann, bob = world.enter("ann", 10, 10), world.enter("bob", 390, 390)
    world.do(bob, lambda self: self.join_group("g"))
    jump = script(lambda self: self.teleport(400 - self.position[0], 390))
    for number in range(30):
        bob.start("do", code=jump)
        world.do(ann, lambda self, number=number: self.emit_to_group("g", "n", number=number))
    world.step(5)

    assert [event.fields["number"] for event in bob.events] == list(range(30))


def test_a_request_and_its_reply_take_a_tick_each_whichever_region_commits_first():
    world, times = Shop(4), []
    things = [world.spawn(Thing(at=(x, y))) for x in (100, 300) for y in (100, 300)]
    replied = script(lambda self, asked_at: times.append(round(self.now * 20) - asked_at))

    def ask(self, other):
        tick = round(self.now * 20)
        self.ask(other, Thing.run, script(lambda self: tick)).then(self.resume, replied)

    for asker, other in permutations(things, 2):
        count = len(times)
        world.have(asker, lambda self, other=other: ask(self, other))
        world.until(lambda count=count: len(times) > count)
    assert times == [2] * 12
