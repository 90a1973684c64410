"""Regions come and go and borders move, and no client can tell."""

import sqlite3
from itertools import pairwise
from random import Random

import pytest
from msgspec.structs import replace

from cluster.coordinator.balancer import Autoscale
from cluster.coordinator.machine import DesiredState
from cluster.simulation import Simulation
from cluster.simulation.pool import SimulatedPool
from cluster.store import Store
from shard.entities.territory import HANDOFFS_PER_TICK
from shard.game.rules import Rules
from shard.machine import STORE, gateway_address, region_address
from shard.messages.border import Handoffs
from shard.messages.storage import Commit, Fenced
from shard.settings import WorldSettings
from tests.cluster.simulation.worlds import World
from tests.game.workshop import Office, Scripted, Shop, Thing, script
from worldshard import Entity, Game


def reach(world, pool, **goal):
    pool.set_goal(**goal)
    world.step_until(lambda: pool.coordinator.work_left is None)


@pytest.mark.parametrize("balance", [False, True], ids=["even areas", "by load"])
def test_views_stay_exact_from_one_shard_to_six_to_two(balance):
    world, random = World(1, runners=100, sprites=60), Random(1)
    clients = [world.join(f"p{n}", 40 + 60 * n, 350 - 55 * n) for n in range(6)]
    world.do(clients[0], "look", radius=150)
    for client in clients:
        client.move_to(random.uniform(0, 400), random.uniform(0, 400))
    pool, missed = SimulatedPool(world, DesiredState(balance=balance)), 0
    for shards in (6, 2):
        reach(world, pool, shards=shards)
        missed += world.total("missed_deadlines")
        counts = [shard.stats.entities for shard in world.shards.values()]
        assert (len(counts), len(world.oracle.world)) == (shards, 166)
        assert min(counts) > 166 / shards / 3

    assert missed == 0
    assert world.oracle.pairs_across_borders > 100
    assert all(client.frames[-1].tick == world.tick for client in clients)


def test_a_retired_region_passes_on_its_services_and_its_absent_players():
    world = Shop(4)
    ann = world.enter("ann", 390, 390, diary="kept")
    offices = [Office.named(str(number)) for number in range(4)]
    for office in offices:
        world.have(office, lambda self: self.note("before"))
    ann.log_out()
    world.scale(1)

    for office in offices:
        world.send(office, Scripted.run, script(lambda self: self.note("after")))
    assert [list(office.log[1:]) for office in world.all(Office)] == [["before", "after"]] * 4
    assert world.join("ann").me.props["diary"] == "kept"


def test_a_border_that_passes_over_a_crowd_hands_it_over_a_little_at_a_time():
    world, sizes = Shop(2), []
    world._as_game(lambda game: [game.spawn(Thing(at=(300, 100))) for _ in range(350)])
    world._simulation.network.filters.append(lambda _, sent: sizes.append(sent.message) or True)
    world.scale(1)

    handed = [len(message.entities) for message in sizes if isinstance(message, Handoffs)]
    assert (max(handed), sum(handed), len(world.all(Thing))) == (HANDOFFS_PER_TICK, 350, 350)


def test_a_late_copy_of_a_handoff_to_a_region_that_has_since_retired_fences_nobody():
    world, sent = Shop(2), []
    simulation = world._simulation
    simulation.network.filters.append(lambda _, envelope: sent.append(envelope.message) or True)
    world.spawn(Thing(at=(300, 100)))
    copy = next(m for m in sent if isinstance(m, Commit) and any(r.owner == 1 for r in m.records))
    world.scale(1)
    assert world.regions == [0]

    answer, shard = simulation.store.commit(0, copy, 0.0), simulation.shards[0]
    shard.receive(STORE, answer, 0.0)
    assert (type(answer), shard.fenced) == (Fenced, None)
    shard.receive(STORE, replace(answer, tick=shard.tick), 0.0)
    assert "has retired" in shard.fenced.reason
    assert not shard.fenced.retired


def test_a_new_coordinator_finishes_a_change_that_was_under_way():
    world = World(2, runners=60)
    ann = world.join("ann", 100, 100)
    pool = SimulatedPool(world, DesiredState(balance=False))
    pool.set_goal(shards=4)
    world.step_until(lambda: len(world.shards) == 4)
    pool = SimulatedPool(world, DesiredState(balance=False))
    world.step_until(lambda: pool.coordinator.work_left is None)

    areas = [(x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in (s.bounds for s in world.shards.values())]
    assert (areas, ann.frames[-1].tick) == ([40_000] * 4, world.tick)


def test_without_room_the_map_stays_as_it_is():
    world = World(2, checked=False)
    pool = SimulatedPool(world, DesiredState())
    pool.spares = 1
    pool.set_goal(shards=4)
    world.step(40)
    assert pool.coordinator.work_left == "starting processes: 1 of 2 ready"
    assert world.store.regions.version == 1


def test_draining_a_node_moves_its_regions_and_its_only_gateway_unnoticed():
    world = World(4, runners=60)
    clients = [world.join(f"p{n}", 150 + 100 * (n % 2), 150 + 100 * (n // 2)) for n in range(4)]
    old = world.gateways[0]
    nodes = dict.fromkeys([region_address(0), region_address(3), gateway_address(0)], "old")
    pool = SimulatedPool(
        world, DesiredState(balance=False), node_of=lambda at: nodes.get(at, "new")
    )
    world.step(5)
    pool.node_of = lambda at: "new"
    world.oracle.allows_snapshots = True
    reach(world, pool, drained=("old",))

    assert (sorted(world.shards), list(world.gateways)) == ([1, 2, 4, 5], [0])
    assert world.gateways[0] is not old
    assert [world.do(client, "note", number=1) for client in clients] == [1] * 4


class Gathering(Game):
    """Most of the crowd stands in one corner, `spread` wide."""

    spread: float = 100.0

    def populate(self):
        for number in range(1200):
            side = 1000 if number % 10 == 0 else self.spread
            self.spawn(Stander(at=(self.random.uniform(0, side), self.random.uniform(0, side))))


class Stander(Entity):
    pass


def gathering(shards, spread, desired, load):
    settings = WorldSettings(width=1000, height=1000, game={"spread": spread})
    world = Simulation(settings, Rules(Gathering, [Stander]), shards=shards)
    return world, SimulatedPool(world, desired, load)


def uneven_cost(shard):
    """Not what the coordinator guesses, so that only measuring gets it right."""
    return 0.02 + 2e-4 * shard.stats.entities + 5e-5 * shard.stats.ghosts


def test_borders_follow_a_crowd_within_thirty_seconds_and_then_rest():
    world, _ = gathering(4, 200.0, DesiredState(), uneven_cost)
    world.step(30 * 20)
    loads, version = [uneven_cost(s) for s in world.shards.values()], world.store.regions.version
    world.step(10 * 20)

    assert max(loads) <= 1.1 * sum(loads) / 4
    assert world.store.regions.version == version


def test_a_burst_of_work_or_a_restart_moves_no_border():
    def load(shard):
        burst = shard.number == 0 and shard.tick % 200 in range(150, 190)
        return 0.9 if burst else 0.2 * min(shard.stats.ticks / 20, 1)

    world, pool = gathering(4, 200.0, DesiredState(), load)
    world.step(300)
    members, restarted = pool.members, region_address(1)
    slot = members.slots[restarted]
    members.lost(restarted, slot.term, "its process died", slot.heard)
    world.step(300)
    assert (members.slots[restarted].restarts, world.store.regions.version) == (1, 1)


@pytest.mark.parametrize(("load", "moves"), [(0.2, False), (0.9, True)])
def test_a_fifth_more_load_that_no_estimate_explains_moves_borders_only_if_it_is_high(load, moves):
    world, _ = gathering(4, 1000.0, DesiredState(), lambda s: load * (1 + 0.2 * (s.number == 1)))
    world.step(200)
    assert (world.store.regions.version > 1) == moves


def test_one_slow_entity_moves_no_border_and_is_not_called_a_crowd():
    def load(shard):
        if shard.number or not shard.region:
            return 0.01
        shard.stats.slow_entities = {min(shard.region.entities): 0.99}
        shard.stats.handler_share = 0.99
        return 0.9

    world, pool = gathering(2, 1000.0, DesiredState(), load)
    world.step(200)
    assert (world.store.regions.version, pool.coordinator.balancer.crowded) == (1, None)


def test_autoscaling_follows_the_load_within_its_limits_and_its_cooldown():
    cost, changes = [1e-3], []
    desired = DesiredState(autoscale=Autoscale(1, 3, cooldown=8))
    world, pool = gathering(1, 900.0, desired, lambda shard: cost[0] * shard.stats.entities)
    for count, cost[0] in [(2, 9e-4), (3, 3e-3), (2, 1e-5)]:
        world.step_until(lambda count=count: pool.coordinator.shards == count)
        changes.append(world.tick)
    assert min(after - before for before, after in pairwise(changes)) >= 8 * 20


@pytest.mark.parametrize("balance", [False, pytest.param(True, marks=pytest.mark.long)])
def test_a_crowd_on_one_spot_is_reported_and_not_split_for_ever(balance):
    desired = DesiredState(balance=balance, autoscale=Autoscale(1, 16, cooldown=1))
    world, pool = gathering(1, 0.0, desired, lambda shard: 7e-4 * shard.stats.entities)
    world.step_until(lambda: pool.coordinator.balancer.crowded is not None)
    world.step(100)
    version = world.store.regions.version
    world.step(200)

    assert (len(world.shards), world.store.regions.version) == (2, version)


def test_a_store_that_has_lost_a_map_change_is_followed_back():
    world = World(1, runners=10, checked=False)
    earlier = sqlite3.connect(":memory:")
    world.store.connection.db.backup(earlier)
    pool = SimulatedPool(world, DesiredState(balance=False))
    reach(world, pool, shards=2)
    earlier.backup(world.store.connection.db)
    world.store = Store(world.store.connection)
    world.start(STORE)
    world.step_until(lambda: list(world.shards) == [0] and world.shards[0].running)

    reach(world, pool, shards=3)
    assert len(world.next_states()) == 10


def test_a_number_of_gateways_that_the_world_file_has_overridden_does_not_come_back():
    world = World(1, checked=False)
    reach(world, SimulatedPool(world, DesiredState(gateways=1)), gateways=3)
    for in_file in (2, 1):
        coordinator = SimulatedPool(world, DesiredState(gateways=in_file)).coordinator
        world.step_until(lambda coordinator=coordinator: coordinator.work_left is None)
        assert len(world.gateways) == in_file
