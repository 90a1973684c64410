"""An operator scales and drains a world while its instances and its second map are played."""

import asyncio
from collections import Counter
from contextlib import AsyncExitStack, closing
from pathlib import Path

import pytest

from tests.game import continents
from tests.system.ray_nodes import RayNodes
from tests.system.test_cluster import DeployedWorld
from tests.system.world import until, wait_for
from worldshard.client import connect

pytestmark = pytest.mark.long

INSTANCES, PLAYED, NORTHERNERS = 200, 20, 6
MAPS = """
[maps.north]
width = 600
height = 200
[maps.crypt]
width = 100
height = 100
instanced = true
close_after = 3600
"""


@pytest.fixture
def world(tmp_path, free_ports):
    with closing(RayNodes()) as nodes:
        nodes.head = nodes.add(cpus=4)
        with closing(DeployedWorld(nodes, tmp_path, free_ports(3), shards=1)) as world:
            (tmp_path / "game.py").write_text(Path(continents.__file__).read_text())
            world.edit('"demo"', '"game.py"')
            world.edit("[game]\nnpcs = 0\n", MAPS)
            world.edit("balance = false", "cpus = 0.5")
            world.run("up")
            nodes.worker = nodes.add(cpus=4)  # only now, since a gateway on loopback cannot move
            yield world


async def test_instances_stay_whole_and_played_through_scale_and_drain(world):
    def instances():
        return {each["name"]: each for each in wait_for(world.status)["instances"]}

    def are_whole():
        found = {name: each["entities"] for name, each in instances().items()}
        return found == {str(n): continents.GHOULS + (n < PLAYED) for n in range(INSTANCES)}

    async def visit(client, number):
        for name in range(number + INSTANCES - PLAYED, -1, -PLAYED):
            await client.call("go", x=10, y=12, map="crypt", instance=str(name))

    async def play(client, size):
        async for frame in client:
            if frame.tick % 20 == 0:
                client.move_to(5 + frame.tick * 7 % size, 12)

    async def operate(*command):
        await asyncio.to_thread(world.run, *command)
        await asyncio.to_thread(wait_for, are_whole)
        for number, client in enumerate(delvers):
            marks = [entity.props["mark"] for entity in client.entities.values()]
            assert marks == [str(number)] * continents.GHOULS
            assert sorted(client.entities) == await client.call("neighbours")
        return Counter(each["region"] for each in instances().values())

    async with AsyncExitStack() as stack:
        clients = [
            await stack.enter_async_context(connect(world.url, name=f"hero {number}"))
            for number in range(PLAYED + NORTHERNERS)
        ]
        delvers, northerners = clients[:PLAYED], clients[PLAYED:]
        await asyncio.gather(*map(visit, delvers, range(PLAYED)))
        for number, client in enumerate(northerners):
            await client.call("go", x=100 * number, y=12, map="north")
        await until(lambda: all(len(client.entities) == continents.GHOULS for client in delvers))
        playing = [asyncio.create_task(play(c, 40 if c.instance else 590)) for c in clients]

        shares = await operate("scale", 4, "--wait", 60)
        assert len(shares) == 4
        assert min(shares.values()) > INSTANCES / 10

        assert world.nodes.worker in {region["node_id"] for region in world.status()["regions"]}
        await operate("scale", 3)
        await operate("drain", world.nodes.worker, "--wait", 60)
        assert {region["node_id"] for region in world.status()["regions"]} == {world.nodes.head}

        assert len(await operate("scale", 1)) == 1
        assert [client.map for client in northerners] == ["north"] * NORTHERNERS
        assert not any(task.done() for task in playing)
        for task in playing:
            task.cancel()
        await asyncio.wait(playing)
    assert "ERROR" not in world.log()
