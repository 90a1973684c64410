"""Ray drains a node, and ends it after 30 s whether or not the world has left."""

import math

import pytest

from cluster.coordinator.machine import DesiredState
from cluster.simulation.pool import SimulatedPool
from shard.machine import STORE, gateway_address, region_address
from tests.cluster.simulation.worlds import World

SECONDS, TICKS = 30, 600


def preempted(shards, on_node, room, seconds=SECONDS):
    """Processes that start from now on are on another node."""
    world = World(shards, runners=20)
    clients = [world.join(f"p{n}", 150 + 100 * (n % 2), 150 + 100 * (n // 2)) for n in range(4)]
    desired = DesiredState(balance=False, store_can_move=True)
    pool = SimulatedPool(world, desired, node_of=lambda at: "old" if at in on_node else "new")
    world.step(5)
    pool.node_of, pool.spares = lambda at: "new", room
    now = world.network.now
    pool.coordinator.note_draining({"old": now + seconds}, now)
    return world, pool, clients


@pytest.mark.parametrize("shards", [1, 4])
def test_everything_leaves_the_node_in_time_and_the_stored_goal_is_untouched(shards):
    on_node = [region_address(0), gateway_address(0), STORE]
    world, pool, clients = preempted(shards, on_node, room=8)
    world.oracle.allows_snapshots, coordinator = True, pool.coordinator
    assert coordinator.missing_processes == 2
    world.step_until(lambda: coordinator.work_left is None, limit=TICKS)

    assert {slot.process.node_id for slot in coordinator.members.slots.values()} == {"new"}
    assert (sorted(world.shards), list(world.gateways)) == ([*range(1, shards + 1)], [0])
    assert [world.do(client, "note", number=1) for client in clients] == [1] * 4
    assert coordinator.goal.drained == ()


def test_a_drain_waits_for_the_store_to_move():
    world, pool, _ = preempted(1, [STORE], room=0)
    world.step(20)
    assert pool.coordinator.work_left == "moving the store"


@pytest.mark.parametrize("room", [0, 1])
def test_without_room_the_other_regions_take_over_until_there_is_some(room):
    world, pool, clients = preempted(4, [region_address(0), region_address(3)], room)
    world.step(TICKS // 4)
    assert world.store.regions.version == 1
    if room:
        world.step_until(lambda: 4 in world.shards, limit=TICKS // 4)
        pool.spares = 0
    world.step_until(lambda: not {0, 3} & world.shards.keys(), limit=TICKS // 2)
    assert (len(world.shards), len(world.oracle.world)) == (2 + room, 24)

    pool.spares = 2
    world.step_until(lambda: pool.coordinator.work_left is None)
    assert len(world.shards) == 4
    assert all(client.frames[-1].tick == world.tick for client in clients)


@pytest.mark.parametrize(("shards", "seconds"), [(1, 3), (2, math.inf)])
def test_the_last_region_stays_and_so_does_one_whose_node_has_no_deadline(shards, seconds):
    world, _, _ = preempted(shards, [region_address(0)], room=0, seconds=seconds)
    world.step(100)
    assert world.store.regions.version == 1
