"""What seeded storms have found, each as the shortest run that shows it."""

import math

import pytest

from shard.machine import STORE, gateway_address, region_address
from shard.messages.border import BorderBatch, Handoffs
from shard.messages.players import Inputs
from tests.cluster.simulation.playground import Tester
from tests.cluster.simulation.worlds import World

WEST, EAST = region_address(0), region_address(1)
A_TICKS_WALK = 40 / 20


def position_of(world, entity):
    [position] = [s.position for s in world.next_states() if s.id == entity]
    return position


def events_of(client):
    return [(event.name, event.fields) for frame in client.frames for event in frame.events]


@pytest.mark.parametrize("seconds", [0.5, 3600])
def test_a_region_whose_clock_jumps_is_soon_in_step_again(seconds):
    world = World(2, checked=False)
    ann = world.join("ann", 195, 100)
    world.network.skew(WEST, jump=seconds)
    world.step(12)
    assert world.shards[0].tick == world.shards[1].tick == world.tick

    ann.move_to(210, 100)
    world.step(12)
    assert world.owners(ann.me.id) == [1]


@pytest.mark.parametrize("down", [STORE, WEST], ids=str)
def test_a_crash_just_after_an_outage_does_not_walk_anyone_through_it(down):
    world = World(1, checked=False, grace=30.0)
    ann = world.join("ann", 5, 100)
    ann.move_to(395, 100)
    world.step(25)
    # Asking for a snapshot would have the player stored whole.
    world.network.filters.append(lambda _, envelope: not isinstance(envelope.message, Inputs))
    world.kill(down)
    world.step(100)
    world.start(down)
    world.step_until(lambda: ann.frames[-1].tick == world.tick)
    shown = ann.me.position
    world.start(WEST)

    assert math.dist(position_of(world, ann.me.id), shown) < 2 * A_TICKS_WALK


def test_a_teleport_that_waited_out_an_outage_starts_where_the_player_stood():
    world = World(1, checked=False)
    ann = world.join("ann", 5, 100)
    ann.move_to(395, 100)
    world.step(2)
    world.kill(STORE)
    world.step()
    ann.call("jump", x=5, y=5)
    shown = []
    ann.on_frame = lambda client, frame: shown.append(client.me.position[0])
    world.step(100)
    world.start(STORE)
    world.step_until(lambda: ann.me.position == (5, 5))

    assert max(shown) <= 5 + 4 * A_TICKS_WALK


@pytest.mark.parametrize("x", [10, 390])
def test_a_new_player_who_drops_at_once_is_told_of_its_join_first(x, monkeypatch):
    told = []
    monkeypatch.setattr(Tester, "on_disconnect", lambda self: told.append(self.joins))
    world, sent = World(2, checked=False), []
    world.network.filters.append(lambda _, envelope: sent.append(envelope.message) or True)
    ann = world.connect("ann", {"at": [x, 100]})
    while not any(isinstance(message, Inputs) and message.attaches for message in sent):
        world.network.run_until(world.network.now + 0.001)
    world.network.drive(gateway_address(0), lambda now: ann.socket.sessions.closed(ann.socket, now))
    world.step(10)

    assert told == [1]


def test_batches_that_come_all_at_once_show_nothing_from_a_time_of_hiding():
    world, received = World(2, checked=False), bytearray()
    ann, bob = world.join("ann", 195, 100), world.join("bob", 210, 100)
    ann.on_bytes = received.extend
    world.network.sever(EAST, WEST, 0.5, holds=True)
    world.do(bob, "become", traits={"stealth": 1})
    world.do(bob, "feel", mood=0x5EC2E7ED)
    world.do(bob, "feel", mood=1)
    world.do(bob, "become", traits={"stealth": 0})
    world.step(15)

    assert ann.entities[bob.me.id].props["mood"] == 1
    assert bytes.fromhex("5EC2E7ED") not in received


def test_a_late_event_is_not_shown_to_one_who_could_not_see_it_when_it_happened():
    world = World(2, checked=False)
    ann, bob = world.join("ann", 10, 100), world.join("bob", 210, 100)
    world.network.sever(EAST, WEST, 0.5, holds=True)
    world.do(bob, "feel", mood=7)
    world.do(ann, "jump", x=195, y=100)
    world.step(15)

    assert ann.entities[bob.me.id].props["mood"] == 7
    assert ("felt", {"mood": 7}) not in events_of(ann)


@pytest.mark.parametrize("holds", [False, True], ids=["lost", "late"])
@pytest.mark.parametrize("stealth", [0, 1])
def test_the_death_of_one_whose_hiding_was_missed_is_not_shown(stealth, holds):
    world = World(2, checked=False)
    ann, bob = world.join("ann", 195, 100), world.join("bob", 210, 100)
    world.network.sever(EAST, WEST, 0.15 if holds else 0.06, holds=holds)
    bob.call("become", traits={"stealth": stealth})
    world.step()
    bob.call("perish")
    world.step(5)

    assert not ann.entities
    assert (("died", {}) in events_of(ann)) == (not stealth)
    assert any(frame.destroyed for frame in ann.frames) == (not stealth)


@pytest.mark.parametrize("repeated", ["batches", "detaches"])
def test_a_late_repeat_from_a_session_that_logged_out_does_nothing_to_the_next(repeated):
    world, sent = World(1, checked=False), []
    ann = world.join("ann", 10, 100)
    world.network.filters.append(lambda _, envelope: sent.append(envelope.message) or True)
    world.do(ann, "note", number=1)
    ann.log_out()
    world.step(3)
    old = next(m for m in sent if isinstance(m, Inputs) and getattr(m, repeated))
    world.network.filters.append(lambda _, envelope: not isinstance(envelope.message, Inputs))
    again = world.connect("ann")
    world.step(3)
    world.network.drive(WEST, lambda now: world.shards[0].receive(gateway_address(0), old, now))
    world.step(3)
    world.network.filters.pop()
    world.step(20)

    assert again.connected
    assert again.me.props["log"] == [1]


@pytest.mark.parametrize("lost", [BorderBatch, (BorderBatch, Handoffs)])
def test_one_who_saw_a_death_does_not_meet_the_dead_in_a_region_that_missed_it(lost):
    world = World(2, checked=False)
    ann, bob = world.join("ann", 205, 100), world.join("bob", 210, 100)
    world.step(3)
    world.network.filters.append(
        lambda sender, sent: sender != EAST or not isinstance(sent.message, lost)
    )
    world.do(bob, "feel", mood=7)
    bob.call("perish")
    world.step_until(lambda: not ann.entities)
    world.do(ann, "jump", x=190, y=100)
    world.step(5)

    assert world.owners(ann.me.id) == [0]
    assert sum(len(frame.entered) for frame in ann.frames) == 1


def test_a_destroyed_player_who_logs_in_again_is_seen_across_the_border():
    world = World(2, checked=False)
    ann, bob = world.join("ann", 195, 100), world.join("bob", 210, 100)
    bob.call("perish")
    world.step(5)
    again = world.join("bob", 210, 100)
    world.step(3)

    assert again.me.id != bob.me.id
    assert ann.entities.keys() == {again.me.id}
