"""Views with a cap, and snapshots for a whole crowd at once."""

import math

import pytest

from cluster.coordinator.machine import DesiredState
from cluster.simulation.pool import SimulatedPool
from shard.bandwidth import Bandwidth
from shard.frames import pacing
from shard.machine import region_address
from shard.views import View
from tests.cluster.simulation.test_bandwidth import LaxOracle
from tests.cluster.simulation.test_interest import play_with_every_rule
from tests.cluster.simulation.test_seams import play_at_random
from tests.cluster.simulation.worlds import World

WIDE = View(90, 100)


@pytest.mark.parametrize(("shards", "index"), [(1, "scan"), (4, "cross_list"), (9, "grid")])
def test_capped_views_are_exact_across_borders(shards, index):
    world = World(shards, runners=40, seed=shards, view=WIDE, nearest=3, index=index)
    play_at_random(world, shards, ticks=50, players=6)
    assert world.oracle.rules.decided_by["nearest"] > 500
    assert shards == 1 or world.oracle.pairs_across_borders > 50


@pytest.mark.parametrize("fog", [False, True])
def test_capped_views_are_exact_with_every_other_rule(fog):
    world = World(4, sprites=40, view=WIDE, nearest=2, fog=fog, steering=True)
    play_with_every_rule(world, 1, ticks=50)
    assert min(world.oracle.rules.decided_by[rule] for rule in ("nearest", "group", "stealth")) > 20


def test_a_view_of_its_own_overrides_the_worlds_cap_and_queries_have_none():
    world = World(1, runners=30, view=View(600), nearest=2)
    ann = world.join("ann", 200, 200)
    assert (len(ann.entities), len(world.do(ann, "use", method="nearby", arguments=[]))) == (2, 30)
    world.do(ann, "look", radius=500, nearest=7)
    world.do(ann, "look", radius=450)
    assert len(ann.entities) == 7


def gather(world, count):
    clients = [world.connect(f"p{n}", {"at": [100 + n, 100]}) for n in range(count)]
    world.step_until(lambda: all(len(client.entities) == count - 1 for client in clients))
    return clients


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(pacing, "STATES_PER_TICK", 60)
    monkeypatch.setattr(pacing, "BYTES_PER_TICK", 3000)
    monkeypatch.setattr(pacing, "FILLING_AT_ONCE", 150)


@pytest.mark.usefixtures("small_budget")
def test_after_a_restart_views_fill_in_by_turns_and_nearest_first_while_players_act():
    world = World(1, checked=False)
    clients = gather(world, 24)
    before, sizes, orders = clients[0].frames[-1].tick, [], {client: [] for client in clients}

    def note_size(_, envelope):
        sizes.append(len(getattr(envelope.message, "data", b"")))
        return True

    def note_distances(client, frame):
        if entered := [client.entities[entity].position for entity in frame.entered]:
            orders[client].append([math.dist(at, client.me.position) for at in entered])

    world.network.filters.append(note_size)
    for client in clients:
        client.on_frame = note_distances
    world.start(region_address(0))
    world.step_until(lambda: all(client.frames[-1].tick > before for client in clients))
    waiting = [client for client in clients if not client.entities]
    assert 0 < len(waiting) < len(clients)
    assert world.do(waiting[-1], "note", number=1) == 1
    assert world.shards[0].stats.filling_views
    world.step_until(lambda: not world.shards[0].stats.filling_views)

    assert all(len(client.entities) == 23 for client in clients)
    assert max(sizes) < 3000 + 24 * 200
    for client in waiting:
        assert len(orders[client]) > 1
        assert max(orders[client][0]) <= min(orders[client][-1])


@pytest.mark.usefixtures("small_budget")
@pytest.mark.parametrize("bandwidth", [Bandwidth(), Bandwidth(bytes_per_second=4000)])
def test_a_snapshot_that_is_cut_short_still_has_all_of_the_player(bandwidth):
    """A client drops the properties that a snapshot lacks."""
    world = World(1, checked=False, bandwidth=bandwidth)
    clients, shown = gather(world, 24), []
    names = set(clients[0].me.props)
    assert names > set(clients[0].entities[clients[1].me.id].props) != set()

    def note(client, frame):
        if frame.snapshot:
            is_short = len(client.entities) < 23 or bool(client.core._pending)
            shown.append((set(client.me.props), is_short))

    for client in clients:
        client.on_frame = note
    world.start(region_address(0))
    world.step_until(lambda: len(shown) >= len(clients))
    assert all(props == names for props, _ in shown)
    assert any(is_short for _, is_short in shown)


@pytest.mark.usefixtures("small_budget")
def test_a_crowd_that_lands_on_one_spot_is_paced_and_crosses_a_border_meanwhile():
    world = World(4, checked=False)
    world.oracle = oracle = LaxOracle(world)
    oracle.allows_snapshots = True
    clients = [world.join(f"p{n}", 10 + n % 5 * 40, 10 + n // 5 * 40) for n in range(20)]
    for client in clients:
        client.call("jump", x=199, y=100)
        client.move_to(215, 100)
    world.step_until(lambda: world.shards[0].stats.filling_views)
    world.step_until(lambda: world.total("handoffs_in") and world.total("filling_views"))
    world.step_until(lambda: not world.total("filling_views"))
    world.step(2)
    assert all(len(c.entities) == 19 and not oracle.wrong_since[c] for c in clients)


@pytest.mark.usefixtures("small_budget")
def test_views_fill_in_past_an_entity_that_is_larger_than_their_share():
    world = World(1, checked=False)
    clients = gather(world, 24)
    world.do(clients[0], "use", method="__setattr__", arguments=["name", "x" * 4000])
    world.start(region_address(0))
    world.step_until(lambda: world.shards[0].stats.filling_views)
    world.step_until(lambda: not world.shards[0].stats.filling_views, limit=100)

    assert all(len(client.entities) == 23 for client in clients)


def test_a_pause_of_a_region_costs_no_snapshot():
    world = World(1, checked=False)
    SimulatedPool(world, DesiredState())
    clients = gather(world, 5)
    seen = len(clients[0].frames)
    world.network.processes[region_address(0)].paused_until = world.network.now + 1.5
    world.step(60)
    assert [frame.snapshot for frame in clients[0].frames[seen:]].count(False) > 25
    assert not any(frame.snapshot for client in clients for frame in client.frames[seen:])
