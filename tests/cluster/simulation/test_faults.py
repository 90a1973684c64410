"""Lossy links and slow or dead processes: one owner, exactly once, and faults that stay local."""

import math
from random import Random

import pytest

from cluster.simulation import LinkConditions
from shard.game.code import GameCode
from shard.machine import STORE, gateway_address, region_address
from shard.messages.border import BorderBatch, Handoffs
from shard.messages.players import Frames
from shard.messages.storage import Commit
from shard.shard import Shard
from tests.cluster.simulation.worlds import RULES, World, leaves

STORM = LinkConditions(drop=0.05, repeat=0.05, late=0.1)


def assert_views_have_healed(world, clients):
    everyone = {entity.id: entity for entity in world.next_states()}
    for client in clients:
        me = everyone[client.me.id]
        for other in everyone.values():
            distance = math.dist(me.position, other.position)
            if other.id in client.entities:
                shown = client.entities[other.id]
                assert distance <= me.view.leave_radius
                assert shown.position == pytest.approx(other.position, abs=0.001)
                assert shown.props.items() <= other.props.items()
            else:
                assert other is me or distance > me.view.radius


@pytest.mark.parametrize("crashes", [False, True], ids=["lossy links", "and crashes"])
@pytest.mark.parametrize("seed", range(4))
def test_nothing_is_lost_or_doubled_in_a_storm(seed, crashes):
    random = Random(seed)
    world = World(4, runners=40, seed=seed, gateways=2, checked=False, grace=30.0)
    clients = [world.join(f"p{n}", 180 + 8 * n, 195, gateway=n % 2) for n in range(6)]
    processes = [STORE, *map(region_address, range(4)), *map(gateway_address, range(2))]
    world.network.conditions = STORM
    for number in range(150):
        for client, following in zip(clients, clients[1:] + clients[:1], strict=True):
            client.call("note", number=number)
            client.call("tell", to=following.me.id, number=number)
            x, y = random.uniform(150, 250), random.uniform(150, 250)
            if random.random() < 0.1:
                client.move_to(x, y)
            elif random.random() < 0.05:
                client.call("jump", x=x, y=y)
            elif random.random() < 0.05:
                client.call("feel", mood=number)
            if not client.connected or random.random() < 0.01:
                client.socket.drop()
                world.resume(client, gateway=random.randrange(2))
        if crashes and random.random() < 0.06:
            victim = random.choice(processes)
            moment = world.network.now + 0.03 + random.uniform(0, 0.006)
            world.network.at(moment, lambda victim=victim: world.start(victim))
        world.step()
    world.network.conditions = LinkConditions()

    def all_done():
        for client in clients:
            if not client.connected:
                world.resume(client)
        return all(len(c.me.props["heard"]) >= 150 <= len(c.me.props["log"]) for c in clients)

    world.step_until(all_done)
    world.step(60)

    for client in clients:
        assert client.me.props["log"] == client.me.props["heard"] == list(range(150))
        counts = [result.value for result in client.results.values() if result.value]
        assert counts == list(range(1, 151))
    owned = [entity.id for entity in world.next_states()]
    assert len(owned) == len(set(owned)) == 46
    assert [shard.fenced for shard in world.shards.values()] == [None] * 4
    assert_views_have_healed(world, clients)


@pytest.mark.parametrize("lost", [Handoffs, BorderBatch, Frames])
def test_a_crossing_survives_the_loss_of_its_messages(lost):
    world = World(2, checked=False)
    ann, bob = world.join("ann", 195, 100), world.join("bob", 215, 100)
    world.network.filters.append(lambda _, envelope: not isinstance(envelope.message, lost))
    ann.move_to(210, 100)
    ann.call("feel", mood=3)
    world.step(10)
    world.network.filters.pop()
    world.step(30)

    assert world.owners(ann.me.id) == [1]
    assert world.do(ann, "note", number=1) == 1
    assert leaves(ann, bob.me.id) == leaves(bob, ann.me.id) == 0
    assert bob.entities[ann.me.id].props["mood"] == 3
    assert_views_have_healed(world, [ann, bob])


@pytest.mark.parametrize("restart", [False, True])
def test_a_replayed_handoff_makes_no_second_copy(restart):
    world, seen = World(2, checked=False), []
    ann = world.join("ann", 195, 100)
    world.network.filters.append(lambda sender, envelope: seen.append((sender, envelope)) or True)
    world.walk(ann, 210, 100)
    world.walk(ann, 190, 100)
    if restart:
        world.start(region_address(1))
        world.step(3)
    sender, (to, handoffs) = next(s for s in seen if isinstance(s[1].message, Handoffs))
    world.network.drive(to, lambda now: world.shards[1].receive(sender, handoffs, now))
    world.step(3)

    assert world.owners(ann.me.id) == [0]
    assert world.shards[1].running


def test_a_frozen_region_holds_up_its_neighbours_once_and_its_entities_stand_still():
    world = World(4, checked=False)
    ann, bob = world.join("ann", 195, 100), world.join("bob", 205, 100)
    bob.move_to(205, 400)
    ann.move_to(195, 101)
    world.step()
    world.network.processes[region_address(2)].paused_until = world.network.now + 2.0
    first = len(ann.frames)
    world.step(20)
    frozen_at = ann.entities[bob.me.id].position
    world.step(15)

    ticks = [frame.tick for frame in ann.frames[first:]]
    assert ticks == list(range(world.tick - 34, world.tick + 1))
    assert world.shards[0].stats.missed_deadlines == 1
    assert ann.entities[bob.me.id].position == frozen_at

    world.step(20)
    assert world.shards[2].stats.skipped_ticks >= 38
    assert world.shards[2].tick == world.tick
    assert_views_have_healed(world, [ann, bob])


def test_nothing_leaves_a_region_while_the_store_is_down_and_nothing_is_lost():
    world = World(4, checked=False)
    ann = world.join("ann", 195, 100)
    world.kill(STORE)
    number = ann.call("note", number=1)
    received = len(ann.frames)
    world.step(300)
    assert len(ann.frames) == received

    world.start(STORE)
    world.step_until(lambda: number in ann.results)
    assert ann.me.props["log"] == [1]


def test_a_process_that_was_replaced_is_fenced_at_its_next_commit():
    world = World(1, checked=False)
    ann = world.join("ann", 195, 100)
    world.store.open_region(0, b"another process", world.network.now)
    number = ann.call("note", number=1)
    world.step(3)

    assert "taken region 0 over" in world.shards[0].fenced.reason
    assert number not in ann.results
    world.start(region_address(0))
    world.step_until(lambda: number in ann.results)
    assert ann.me.props["log"] == [1]


def test_the_players_of_a_gateway_that_never_returns_are_logged_out():
    world = World(2, gateways=2, checked=False)
    ann, bob = world.join("ann", 195, 100), world.join("bob", 205, 100, gateway=1)
    world.kill(gateway_address(1))
    world.step(220)
    assert bob.me.id in ann.entities

    world.step(40)
    assert bob.me.id not in ann.entities
    assert ann.connected


def test_a_stopped_world_starts_again_with_everyone_where_they_were():
    world = World(4, checked=False)
    clients = [world.join(f"p{n}", 180 + 10 * n, 190 + 5 * n) for n in range(5)]
    for client in clients:
        client.move_to(100, 390)
    world.step(3)
    for shard in world.shards.values():
        shard.stop()
    before = {entity.id: entity.position for entity in world.next_states()}
    assert all(shard.stopped for shard in world.shards.values())
    world.step(200)
    for region in world.shards:
        world.start(region_address(region))
    first_ticks = [entity for _ in range(3) for entity in world.next_states()]
    after = {entity.id: entity.position for entity in reversed(first_ticks)}

    assert len(before) == len(after) == 5
    one_ticks_walk = 40 / 20
    assert all(math.dist(after[id_], before[id_]) <= one_ticks_walk + 1e-6 for id_ in before)


def test_walking_is_stored_within_a_second_and_costs_no_write_in_between():
    world, commits = World(1, checked=False), []
    ann = world.join("ann", 5, 5)
    world.network.filters.append(
        lambda _, sent: (isinstance(sent.message, Commit) and commits.append(sent.message)) or True
    )
    ann.move_to(395, 395)
    world.step(100)

    assert not any(commit.records for commit in commits)
    [saved_after] = [age for age, commit in enumerate(commits) if commit.walkers]
    assert saved_after < 20


def test_a_shard_stopped_before_it_has_opened_ends_at_once():
    shard = Shard(0, GameCode(World(1).settings, RULES), b"nonce")
    shard.stop()

    assert shard.stopped
    assert shard.advance(0.0) == math.inf


def test_a_store_outage_stops_walks_and_grace_periods():
    world = World(4, checked=False)
    ann, bob = world.join("ann", 10, 100), world.join("bob", 20, 100)
    ann.move_to(390, 100)
    bob.socket.drop()
    world.step(2)
    stopped_at, received = ann.me.position[0], len(ann.frames)
    world.kill(STORE)
    world.step(600)
    world.start(STORE)
    world.step_until(lambda: len(ann.frames) > received + 3)

    assert 0 < ann.me.position[0] - stopped_at < 12
    assert world.owners(bob.me.id) == [0]
    world.step(40)
    assert world.owners(bob.me.id) == []
    assert not any(frame.snapshot for frame in ann.frames[-30:])


def test_a_player_who_returns_to_a_region_after_its_gateway_fell_silent_there_plays_on(monkeypatch):
    monkeypatch.setattr("shard.players.connections.GATEWAY_SILENCE_SECONDS", 1.5)
    world = World(2, checked=False)
    ann = world.join("ann", 190, 10)
    for away in range(10, 46, 4):
        world.walk(ann, 210, 10)
        world.step(away)
        world.walk(ann, 190, 10)
        world.step(20)

        assert ann.frames[-1].tick == world.tick
        assert sum(frame.snapshot for frame in ann.frames) == 1
