"""In a large world, clients end up on a gateway that serves their part of the map."""

from collections import Counter
from itertools import product

import pytest

from cluster.coordinator.machine import DesiredState
from cluster.simulation import pool
from cluster.simulation.pool import SimulatedPool
from gateway.sessions import affinity
from tests.cluster.simulation.worlds import World

MIDDLES = list(product((50, 150, 250, 350), repeat=2))
"""Of the sixteen regions."""


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(affinity, "SETTLE_SECONDS", 0.5)
    monkeypatch.setattr(affinity, "FEW_REGIONS", 3)


def settled(places, *, gateways=4, checked=False, **desired):
    """Each place gets a client on each gateway."""
    world = World(16, gateways=gateways, checked=checked, tick_rate=5)
    clients = [
        world.connect(f"{number} on {gateway}", {"at": list(place)}, gateway=gateway)
        for number, place in enumerate(places)
        for gateway in range(gateways)
    ]
    world.step_until(lambda: all(client.frames for client in clients))
    if checked:
        world.oracle.allows_snapshots = True
    SimulatedPool(world, DesiredState(gateways, balance=False, **desired))
    world.step(25)
    return world, clients


def redirects(world):
    return sum(gateway.stats.affinity_redirects for gateway in world.gateways.values())


def test_each_gateway_ends_up_with_a_corner_and_nobody_misses_a_frame():
    world, clients = settled(MIDDLES, checked=True)
    before = redirects(world)
    world.step(10)

    for gateway in world.gateways:
        own = [c.me.position for c in clients if c.socket.address.number == gateway]
        corners = Counter((x > 200, y > 200) for x, y in own)
        assert corners.most_common(1)[0][1] >= 0.8 * len(own) >= 0.8 * 13
    assert redirects(world) == before > 0
    for client in clients:
        ticks = sorted({frame.tick for frame in client.frames})
        assert ticks == list(range(ticks[0], world.tick + 1))


def test_a_crowd_in_one_region_stays_spread_over_the_gateways():
    world, _ = settled(MIDDLES[:5] + [MIDDLES[9]] * 25)
    counts = [gateway.stats.clients for gateway in world.gateways.values()]
    assert redirects(world) > 0
    assert max(counts) <= 1.35 * 30


def test_nobody_is_moved_if_it_is_turned_off():
    world, _ = settled(MIDDLES[::2], gateways=2, gateway_affinity=False)
    assert redirects(world) == 0


def test_nobody_is_moved_if_the_gateways_share_one_url(monkeypatch):
    monkeypatch.setattr(pool, "_gateway_url", lambda gateway, node: "ws://balancer:0")
    world, _ = settled(MIDDLES[::2], gateways=2)
    assert redirects(world) == 0
