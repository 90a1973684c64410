"""Mail that cannot be delivered comes back with its own reason, or is logged and counted."""

import logging

import pytest

from cluster.store import limits
from shard import dropped_mail
from shard.game.pending import Callback, Continuation, pack_continuation
from shard.messages.storage import Mail, Purpose
from shard.schema.encoding import pack
from tests.game.workshop import Scripted, Shop, Thing, script
from worldshard import DeliveryFailure, Entity, Player, Refused, message
from worldshard.client import CommandError

WITHOUT_INSTANCES = [reason for reason in DeliveryFailure if reason.name != "NOT_OPEN"]
NOTHING = script(lambda self: None)
NOTE_REASON = script(lambda self, reason: self.note(reason))


class Stranger(Entity):
    @message
    def run(self, code: int):
        pass


def refuse(self):
    raise Refused("not\ntoday")


def regions_of(world):
    return [shard.region for shard in world._simulation.shards.values()]


def dropped(world):
    """Messages and events, in the store and all regions together."""
    simulation = world._simulation
    stats = [shard.stats for shard in simulation.shards.values()]
    return (
        simulation.store.dropped.messages + sum(each.dropped_messages for each in stats),
        simulation.store.dropped.events + sum(each.dropped_events for each in stats),
    )


@pytest.fixture
def lines(caplog):
    caplog.set_level(logging.INFO, "worldshard.mail")
    return lambda: [r.getMessage() for r in caplog.records if r.name == "worldshard.mail"]


@pytest.mark.parametrize("reason", WITHOUT_INSTANCES, ids=lambda reason: reason.name)
def test_each_cause_has_its_own_reason(world, monkeypatch, reason):
    monkeypatch.setattr(Scripted, "on_undelivered", lambda self, sent: self.note(sent.reason))
    ann, target = world.enter("ann", 10, 10), world.spawn(Thing(at=(390, 390)))
    handler, told = Scripted.run, 2
    match reason.name:
        case "NO_SUCH_NAME":
            target = Player.named("bbo")
        case "GONE":
            world.have(target, lambda self: self.destroy())
        case "LOGGED_OUT":
            world.enter("bob", 390, 390).log_out()
            target, told = Player.named("bob"), 1  # the message waits
        case "INBOX_FULL":
            monkeypatch.setattr(limits, "INBOX", 0)
        case "NO_SUCH_HANDLER":
            handler = Stranger.run
        case "SET_ASIDE":
            [region] = (r for r in regions_of(world) if target in r.entities)
            region.population._remove(region.entities[target])
            region.population.set_aside.add(target)

    def send_and_ask(self):
        self.send(target, handler, NOTHING)
        request = self.ask(target, handler, NOTHING).otherwise(self.resume, NOTE_REASON)
        if reason.name == "BAD_ARGUMENTS":  # as other code would have sent them
            for mail in self._current_transaction.mail:
                mail.arguments = pack({"code": "seven"})
        return request

    with pytest.raises(CommandError) as failure:
        world.do(ann, send_and_ask)
    assert failure.value.reason == reason
    assert world.log(ann.id)[2:] == [reason] * told
    assert dropped(world) == (0, 0)


def test_mail_that_was_stored_without_a_reason_still_comes_back(world, monkeypatch):
    monkeypatch.setattr(Scripted, "on_undelivered", lambda self, sent: self.note(sent.reason))
    thing, arguments = world.spawn(Thing(at=(390, 390))), pack({"code": NOTHING})
    otherwise = pack_continuation(
        Continuation(otherwise=Callback("resume", pack({"code": NOTE_REASON})))
    )
    regions_of(world)[0].next_commit.draft.sent += [
        Mail(99, thing, "Scripted.run", arguments, purpose, continuation, returned=True)
        for purpose, continuation in [
            (Purpose.MESSAGE, b""),
            (Purpose.MESSAGE, pack("not today")),
            (Purpose.REQUEST, otherwise),
        ]
    ]
    world.step(4)

    general = "its target is gone, is logged out or cannot take it"
    assert world.log(thing) == [general, "not today", general]


def test_the_games_message_to_an_unknown_account_is_logged_once_and_counted_always(world, lines):
    for _ in range(3):
        world.have(Player.named("never here"), lambda self: None)

    assert dropped(world) == (3, 0)
    [line] = lines()
    assert "'Scripted.run' from the game to 'never here'" in line
    assert DeliveryFailure.NO_SUCH_NAME in line


def test_a_returned_message_that_its_sender_has_no_hook_for_is_counted(shards, monkeypatch, lines):
    monkeypatch.delattr(Scripted, "on_undelivered")
    world = Shop(shards)
    ann, thing = world.enter("ann", 10, 10), world.spawn(Thing(at=(390, 390)))
    world.do(ann, lambda self: self.send(thing, Scripted.run, script(refuse)))
    world.step(6)

    assert dropped(world) == (1, 0)
    [line] = lines()
    assert r"'not\ntoday', and Avatar has no on_undelivered" in line


@pytest.mark.parametrize(
    ("target_is_there", "asker_dies", "says"),
    [
        (False, False, "no `otherwise`"),
        (True, False, "the request failed"),
        (True, True, "nothing to take back"),
        (False, True, "its sender is gone"),
    ],
)
def test_a_failed_request_that_nothing_waits_for_is_counted(
    world, lines, target_is_there, asker_dies, says
):
    asker = world.spawn(Thing(at=(10, 10)))
    target = world.spawn(Thing(at=(390, 390))) if target_is_there else 987654

    def ask(self):
        self.ask(target, Scripted.run, script(refuse))
        if asker_dies:
            self.destroy()

    world.have(asker, ask)
    world.step(8)

    assert dropped(world) == (1, 0)
    [line] = lines()
    assert says in line


def test_a_reply_that_nothing_asked_for_is_no_loss_but_one_for_a_client_that_left_is(world):
    ann, thing = world.enter("ann", 10, 10), world.spawn(Thing(at=(390, 390)))
    world.have(ann.id, lambda self: [self.ask(thing, Scripted.run, NOTHING)])
    world.step(6)
    assert dropped(world) == (0, 0)

    ann.start("do", code=script(lambda self: self.ask(thing, Scripted.run, NOTHING)))
    ann.log_out()
    world.step(6)
    world.join("ann")
    world.step(3)
    assert dropped(world) == (1, 0)


def test_a_group_event_that_reaches_no_client_is_counted(world, lines):
    ann, bob = world.enter("ann", 10, 10), world.enter("bob", 390, 390)
    world.do(bob, lambda self: self.join_group("owls"))
    world.do(ann, lambda self: self.emit_to_group("owls", "hoot"))
    world.step(3)
    assert (len(bob.events), dropped(world)) == (1, (0, 0))

    bob.disconnect()
    world.do(ann, lambda self: [self.emit_to_group(name, "hoot") for name in ("owls", "olws")])
    world.step(3)
    assert dropped(world) == (0, 2)
    assert "no member" in lines()[0]
    assert "not connected" in lines()[1]


def test_the_log_is_bounded_whatever_the_reasons_are(lines):
    log = dropped_mail.DropLog()
    for second in range(120):
        for number in range(100):
            log.write(Mail(1, 2, "hit", b"").turned_back(f"{second} {number}" * 999), second)

    assert len(lines()) == 2 * dropped_mail.LINES_PER_PERIOD
    assert max(map(len, lines())) < 500
