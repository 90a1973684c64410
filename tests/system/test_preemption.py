"""A node of an existing cluster gets SIGTERM, as when its pod is deleted."""

import asyncio
from collections import Counter
from contextlib import closing

import pytest

from benchmarks.traders import market
from tests.system.ray_nodes import RayNodes
from tests.system.test_cluster import TRADERS, DeployedWorld
from tests.system.world import PATIENCE, alive, until, wait_for

pytestmark = pytest.mark.long


@pytest.fixture
def nodes():
    with closing(RayNodes()) as nodes:
        nodes.head = nodes.add(cpus=0)
        yield nodes


async def test_the_world_leaves_a_node_that_ray_drains(nodes, tmp_path, free_ports, postgres_url):
    # The deadline is past our patience: Ray must end the node because it is empty.
    doomed, process = nodes.add_process(
        cpus=8, RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S=str(2 * PATIENCE)
    )
    world = DeployedWorld(nodes, tmp_path, free_ports(3), shards=2, gateways=2)
    world.edit("[cluster]", f'[cluster]\nstore = "{postgres_url}"')
    world.edit("spares = 0", "spares = 1")
    world.run("up")
    wait_for(lambda: world.status()["spares"])
    # The head has no room, but is one of the nodes at `gateway.host`.
    assert Counter(member["node_id"] for member in world.members()) == {doomed: 4, nodes.head: 1}
    fresh = nodes.add(cpus=8)

    async with market(world.urls, TRADERS, (400, 400)) as trade:
        await until(lambda: trade.payments > TRADERS)
        process.terminate()
        await asyncio.to_thread(wait_for, lambda: doomed in world.status()["draining"])
        await asyncio.to_thread(wait_for, lambda: not alive(process))
        await asyncio.to_thread(wait_for, lambda: world.status()["changing"] is None)
        before = trade.payments
        await until(lambda: trade.payments > before + TRADERS)
        await trade.close()
        assert await trade.wrong_balances() == {}

    status = world.status()
    assert {member["node_id"] for member in world.members()} == {fresh, nodes.head}
    assert [(region["id"], region["restarts"]) for region in status["regions"]] == [(2, 0), (3, 0)]
    assert [gateway["restarts"] for gateway in status["gateways"]] == [0, 0]
    assert status["store"]["last_failure"] == "its node is drained"
    assert "its process died" not in world.log()
    world.run("down")
