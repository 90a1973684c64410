"""A real world on PostgreSQL, whose regions share two writers."""

import os
import signal
from contextlib import closing

import pytest

from tests.postgres import new_server
from tests.system.world import World, until, wait_for
from worldshard.client import connect

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def world(tmp_path_factory, free_ports):
    folder = tmp_path_factory.mktemp("writers")
    with new_server() as server, closing(World(folder, free_ports(2), shards=2)) as world:
        world.edit("[cluster]", f'[cluster]\nstore = "{server.url}"')
        world.run("up", "--detach")
        yield world


def running_writers(world, without=None):
    pids = [w["pid"] for w in world.status()["writers"] if w["state"] == "running"]
    return len(pids) == 2 and without not in pids and pids


@pytest.fixture
async def players(world, request):
    """One in each region."""
    wait_for(lambda: running_writers(world))
    name = request.node.name[-20:]
    async with (
        connect(world.url, name=f"ann {name}", options={"at": [10, 10]}) as ann,
        connect(world.url, name=f"bob {name}", options={"at": [390, 10]}) as bob,
    ):
        yield ann, bob


@pytest.mark.parametrize("number", [0, 1])
async def test_a_paused_writer_stops_only_its_own_region(world, players, number):
    stopped, other = players[number], players[1 - number]
    pid = running_writers(world)[number]
    os.kill(pid, signal.SIGSTOP)
    try:
        assert await other.call("give", to=stopped.me.id, amount=10) == 990
        await until(lambda: other.tick > stopped.tick + 40)
        assert stopped.me.props["gold"] == 1000
    finally:
        os.kill(pid, signal.SIGCONT)
    await until(lambda: stopped.me.props["gold"] == 1010)


@pytest.mark.parametrize("number", [0, 1])
async def test_a_killed_writer_is_replaced_and_no_region_restarts(world, players, number):
    (ann, bob), pid = players, running_writers(world)[number]
    await bob.call("give", to=ann.me.id, amount=10)
    os.kill(pid, signal.SIGKILL)
    await ann.call("give", to=bob.me.id, amount=1)
    await until(lambda: (ann.me.props["gold"], bob.me.props["gold"]) == (1009, 991))
    await until(lambda: running_writers(world, without=pid))
    await bob.call("give", to=ann.me.id, amount=1)
    await until(lambda: ann.me.props["gold"] == 1010)

    assert [region["restarts"] for region in world.status()["regions"]] == [0, 0]
    assert "store-1" in world.run("status").stdout
