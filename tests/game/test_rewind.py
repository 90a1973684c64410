"""Lag compensation: commands are judged by what their client was drawing."""

import math
import struct
from random import Random

import pytest
from msgspec import msgpack

from tests.game.shooting_range import Dummy, crosses_a_wall, join, open_range
from tests.game.test_steering import SlowLink

RATE = 20


class Screen:
    """Works out where to draw others from a client's bytes, by the protocol's page alone."""

    def __init__(self, client):
        self._records = {}
        client._client.on_bytes = self._read

    def _read(self, data):
        tag, *items = msgpack.decode(data)
        if tag == 0:
            tick, _, _, _, states, moves, *_ = items
            motions = [(entity, *struct.unpack("<IIiffh", motion)) for entity, motion, *_ in states]
            for entity, x, y, _, vx, vy, _ in (*motions, *struct.iter_unpack("<QIIiffh", moves)):
                self._records.setdefault(entity, []).append((tick, x / 1024, y / 1024, vx, vy))

    def _on_tick(self, entity, tick):
        since, x, y, vx, vy = next(r for r in reversed(self._records[entity]) if r[0] <= tick)
        return complex(x, y) + complex(vx, vy) * (tick - since) / RATE

    def drawn(self, entity, tick):
        whole, share = divmod(tick, 1)
        at = self._on_tick(entity, whole) * (1 - share) + self._on_tick(entity, whole + 1) * share
        return at.real, at.imag


def start_as_of(client, tick, command, **arguments):
    """Send a call that claims any tick."""
    clock = client._client.core._render_clock
    clock.shown = lambda now: tick
    call = client.start(command, **arguments)
    del clock.shown
    return call


def duel(shards, ann_at, bob_at, seed, *, rewind=True, seconds=20):
    """Both strafe, and Ann shoots at Bob as drawn. Return whether each shot was clear, and hit."""
    world, random = open_range(shards), Random(seed)
    network, ann = world._simulation.network, join(world, "ann", ann_at)
    screen, bob = Screen(ann), join(world, "bob", bob_at)
    SlowLink(ann, seed), SlowLink(bob, seed + 1)
    world.run(2)
    shots = []
    for picture in range(60 * seconds):
        network.run_until(network.now + 1 / 60)
        for client, home in (ann, ann_at), (bob, bob_at):
            if random.random() < 0.08:
                off = [at - own for at, own in zip(home, client.predicted_position, strict=True)]
                client.steer(*(random.uniform(-3, 3) + each for each in off))
        tick = ann.render_tick()
        if picture % 2 == 0 and bob.id in ann.entities:
            target = screen.drawn(bob.id, tick)
            assert ann.entities[bob.id].position_at(tick) == pytest.approx(target, abs=1e-6)
            shots.append((target, ann.start("aim", to=target, rewind=rewind)))
    results = [(target, call.result()[0], call.result()[1:]) for target, call in shots]
    errors = [math.dist(hits[0], target) for target, _, hits in results if hits and rewind]
    assert sum(error > 0.002 for error in errors) <= 0.01 * len(errors)
    handoffs = sum(shard.stats.handoffs_out for shard in world._simulation.shards.values())
    return [(not crosses_a_wall(start, to), bool(hits)) for to, start, hits in results], handoffs


@pytest.mark.parametrize(
    ("shards", "ann_at", "bob_at"),
    [(1, (90, 30), (105, 30)), (2, (90, 30), (108, 30)), (2, (100, 10), (100, 25))],
    ids=["one shard", "across a border", "on the border"],
)
def test_shots_aimed_at_a_strafing_target_as_drawn_hit(shards, ann_at, bob_at):
    shots, handoffs = duel(shards, ann_at, bob_at, seed=1, seconds=7)
    clear = [hit for is_clear, hit in shots if is_clear]
    assert len(clear) >= 200
    assert sum(clear) >= 0.99 * len(clear)
    assert bob_at[0] != 100 or handoffs > 3


def test_without_rewinding_most_of_them_miss():
    shots, _ = duel(1, (90, 30), (105, 30), seed=1, rewind=False, seconds=2)
    assert sum(hit for _, hit in shots) < 0.5 * len(shots)


def test_none_hits_through_a_wall():
    shots, _ = duel(2, (97, 121), (114, 120), seed=2, seconds=5)
    assert 20 < sum(is_clear for is_clear, _ in shots) < len(shots) - 20
    assert [hit for _, hit in shots] == [is_clear for is_clear, _ in shots]


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2, 7))
def test_many_more_shots_hit(shards, seed):
    shots, _ = duel(shards, (100, 110), (102, 100), seed, seconds=60)
    assert sum(hit for _, hit in shots) >= 0.99 * len(shots) > 1700


def runner(world, at, to, speed=8):
    """A player that has just been shown setting off."""
    bob = join(world, "bob", at)
    world.run(0.6)
    bob.call("do", method="move_to", arguments=[*to, speed])
    return bob


@pytest.mark.parametrize("limit", [0, 0.2, 0.5])
def test_a_client_that_lies_gains_no_more_than_the_limit(shards, limit):
    world = open_range(shards, max_rewind=limit)
    ann, bob = join(world, "ann", (90, 30)), runner(world, (110, 10), (110, 50))
    world.run(2)
    ticks = [1e300, None, ann.tick - 30, 0, -1e300]
    calls = [start_as_of(ann, tick, "locate", entity=bob.id) for tick in ticks]
    future, now, *past = (call.result()[1] for call in calls)
    assert future == now
    assert past == pytest.approx([now - 8 * limit] * 3)
    assert sum(s.stats.limited_rewinds for s in world._simulation.shards.values()) == 3 * (
        limit > 0
    )


def test_one_who_has_since_run_out_of_the_halo_is_hit(shards):
    world = open_range(shards)
    ann, bob = join(world, "ann", (99.9, 30)), runner(world, (122, 30), (190, 30), speed=20)
    world.until(lambda: ann.entities[bob.id].position[0] > 128)
    tick, at = ann.tick, ann.entities[bob.id].position
    world.step(7)
    assert bob.me.position[0] > 134
    [(hit, *position)] = start_as_of(ann, tick, "shoot", to=at).result()
    assert (hit, position) == (bob.id, pytest.approx(at, abs=1e-3))


def test_one_who_has_just_got_a_ghost_brings_its_past(shards):
    world = open_range(shards)
    ann, bob = join(world, "ann", (30, 30)), runner(world, (170, 20), (170, 50))
    world.run(1)
    tick, at = bob.tick, bob.me.position
    ann.call("do", method="set_view", arguments=[150])
    world.step(2)
    assert start_as_of(ann, tick, "locate", entity=bob.id).result() == pytest.approx(at, abs=1e-3)


@pytest.mark.parametrize("ann_x", [90, 115])
@pytest.mark.parametrize(
    "escape",
    [
        lambda bob: bob.call("do", method="teleport", arguments=[108.2, 30]),
        lambda bob: bob.call("do", method="teleport", arguments=[95, 30]),
        lambda bob: bob.call("set", name="stealth", value=1),
        lambda bob: bob.call("set", name="seen", value=False),
        lambda bob: bob.call("set", name="layer", value=1),
    ],
    ids=["a blink", "a teleport over the border", "stealth", "unseen", "another layer"],
)
def test_one_who_has_teleported_or_hidden_since_is_not_found(ann_x, escape):
    world = open_range(2)
    ann, bob = join(world, "ann", (ann_x, 30)), join(world, "bob", (108, 30))
    world.run(0.6)
    tick = ann.tick
    assert start_as_of(ann, tick, "shoot", to=(108, 30)).result() == [[bob.id, 108, 30]]
    escape(bob)
    world.step(1)
    swing = start_as_of(ann, tick, "swing", to=(ann_x, 55), angle=math.tau)
    assert (start_as_of(ann, tick, "locate", entity=bob.id).result(), swing.result()) == (None, [])


def test_one_who_has_appeared_since_is_not_hit(shards):
    world = open_range(shards)
    ann, bob = join(world, "ann", (90, 30)), join(world, "bob", (108, 30))
    bob.call("set", name="seen", value=False)
    world.run(0.6)
    tick = ann.tick
    bob.start("set", name="seen", value=True)
    dummy = world.spawn(Dummy(at=(110, 30)))
    world.until(lambda: len(ann.entities) == 2)
    then, now = (start_as_of(ann, t, "shoot", to=(115, 30)) for t in (tick, ann.tick))
    assert (then.result(), [hit[0] for hit in now.result()]) == ([], [bob.id, dummy])


def test_a_change_of_team_or_detection_is_no_escape(shards):
    world = open_range(shards)
    ann, bob = join(world, "ann", (90, 30)), join(world, "bob", (108, 30))
    world.run(0.6)
    tick = ann.tick
    bob.call("set", name="detection", value=1)
    assert start_as_of(ann, tick, "locate", entity=bob.id).result() == [108, 30]


def test_a_call_that_is_sent_again_keeps_its_tick(shards):
    world = open_range(shards)
    ann, bob = join(world, "ann", (90, 30)), runner(world, (110, 20), (110, 50))
    world.run(1)
    at = ann.entities[bob.id].position_at(ann.render_tick())
    ann.disconnect()
    call = ann.start("shoot", to=at)
    world.step(2)
    ann.reconnect()
    assert call.result() == [[bob.id, *(pytest.approx(each, abs=1e-3) for each in at)]]


def test_the_past_survives_resharding_and_a_crash_leaves_targets_standing():
    world = open_range(1)
    ann, bob = join(world, "ann", (90, 30)), runner(world, (110, 10), (110, 50), speed=1)
    dummy, calls = world.spawn(Dummy(at=(95, 30))), []
    world.run(0.6)

    def aim(client, frame):
        tick = frame.tick - 4
        at = ann.entities[bob.id].position_at(tick)
        calls.append((at, start_as_of(ann, tick, "locate", entity=bob.id)))

    ann._client.on_frame = aim
    world.scale(4)
    world.run(0.5)
    ann._client.on_frame = None
    assert len(calls) > 10
    for at, call in calls:
        assert call.result() == pytest.approx(at, abs=1e-3)
    world.crash(world.region_of(dummy))
    assert start_as_of(ann, 0, "locate", entity=dummy).result() == [95, 30]


def test_the_round_trip_is_measured_and_survives_handoffs_with_no_write():
    world = open_range(4)
    ann = join(world, "ann", (95, 30))
    SlowLink(ann)
    world.run(1)
    first = ann.call("ping")
    assert 0.11 <= first <= 0.19
    ann.call("do", method="teleport", arguments=[150, 150])
    assert ann.call("ping") == first
    world.run(1)
    written = []
    world._simulation.network.before_send = lambda *sent: written.extend(
        getattr(sent[-1].message, "records", ())
    )
    world.run(10)
    assert written == []
    assert first != ann.call("ping") == pytest.approx(0.15, abs=0.04)


def test_a_client_cannot_shorten_its_round_trip():
    world = open_range()
    ann = join(world, "ann", (95, 30))
    core, receive = ann._client.core, ann._client.core.receive

    def guess(data):
        """It answers no ping, and sends pongs ahead of them."""
        core._outgoing += [msgpack.encode([10, number]) for number in range(3)]
        return None if msgpack.decode(data)[0] == 9 else receive(data)

    core.receive = guess
    world.run(7)
    assert ann.call("ping") >= 3
