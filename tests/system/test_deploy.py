"""`worldshard deploy` on real worlds, private and on a cluster."""

import asyncio
import json
import os
import signal
from contextlib import ExitStack, closing

import pytest

from tests.system.ray_nodes import RayNodes
from tests.system.test_cluster import DeployedWorld
from tests.system.world import World, wait_for
from worldshard.client import connect

pytestmark = pytest.mark.long

GAME = """
from pathlib import Path

from words import WORD
from worldshard import Game, Pending, Player, command, owner

MOTTO = Path("motto.txt").read_text()


class Hero(Player):
    calls: int = owner(0)

    @command
    def facts(self) -> list[object]:
        self.calls += 1
        return [WORD, MOTTO, self.game.npcs, self.calls]


class Town(Game):
    def __init__(self, settings):
        super().__init__(settings)
        self.npcs = settings.game["npcs"]

    def new_player(self, login):
        return Hero(at=(10, 10))
"""

WITH_A_TASK = GAME.replace("command, owner", "command, owner, task").replace(
    "class Hero(Player):",
    """@task
def word() -> str:
    return WORD


class Hero(Player):
    schema_version = 1

    @classmethod
    def migrate(cls, props, version):
        props["calls"] += 100

    @command
    def ask_worker(self) -> Pending[str]:
        return self.run_task(word)
""",
)


@pytest.fixture(params=["private", "on a cluster"])
def town(request, tmp_path, free_ports):
    with ExitStack() as stack:
        if request.param == "private":
            world = World(tmp_path, free_ports(2), shards=2)
            with (tmp_path / "film.bin").open("wb") as too_large_for_a_cluster:
                too_large_for_a_cluster.truncate(200_000_000)
        else:
            nodes = stack.enter_context(closing(RayNodes()))
            nodes.add(cpus=3), nodes.add(cpus=3)
            world = DeployedWorld(nodes, tmp_path, free_ports(2), shards=2)
        stack.enter_context(closing(world))
        world.edit('"demo"', '"town.py"')
        world.edit("spares = 0", "spares = 1")
        write(world, GAME, "one")
        world.run("up", "--detach")
        yield world


def write(world, game, word):
    for name, text in [("town.py", game), ("words.py", f"WORD = {word!r}"), ("motto.txt", word)]:
        (world.folder / name).write_text(text)


def kill_regions(world):
    """It waits before and after, since a new coordinator learns of the regions one by one."""

    def running_pids(other_than=()):
        regions = world.status()["regions"]
        pids = [region["pid"] for region in regions if region["state"] == "running"]
        return len(pids) == len(regions) and all(pids) and not {*pids} & {*other_than} and pids

    for pid in (killed := wait_for(running_pids)):
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: running_pids(other_than=killed))


async def test_a_world_takes_new_code_only_by_a_deploy_and_nobody_is_disconnected(town):
    async def deploy(**options):
        return await asyncio.to_thread(town.run, "deploy", **options)

    first = town.status()["version"]
    async with connect(town.url, name="ann") as ann:
        assert "already" in (await deploy()).stdout
        write(town, WITH_A_TASK, "two")
        town.edit("npcs = 0", "npcs = 7")
        town.edit("[world]", "[world]\ntick_rate = 10")
        await asyncio.to_thread(kill_regions, town)
        assert await ann.call("facts") == ["one", "one", 0, 1]

        done = await deploy()
        assert "need a restart, and stay as they are until then: world.tick_rate." in done.stderr
        assert await ann.call("facts") == ["two", "two", 7, 102]
        assert await ann.call("ask_worker") == "two"
        write(town, WITH_A_TASK, "three")
        await deploy()
        assert await ann.call("ask_worker") == "three"
        version = json.loads(town.run("status", "--json").stdout)["version"]
        assert version != first

        write(town, GAME, "four")
        assert "stored by a newer Hero" in (await deploy(check=False)).stderr
        write(town, "def broken(:", "five")
        assert "town.py, line 1" in (await deploy(check=False)).stderr
        os.kill(town.status()["coordinator"]["pid"], signal.SIGKILL)
        await asyncio.to_thread(wait_for, lambda: (town.status() or {}).get("started"))
        await asyncio.to_thread(kill_regions, town)
        assert await ann.call("facts") == ["three", "three", 7, 103]

    assert f"version {version} runs" in town.log()
    samples = town.scrape()["coordinator-0"]
    assert [s.labels["version"] for s in samples if s.name == "worldshard_code_info"] == [version]
    town.run("down")
    assert not (town.folder / "state" / "world.db.code").exists()
    write(town, WITH_A_TASK, "six")
    town.run("up", "--detach")
    async with connect(town.url, name="ann") as ann:
        assert await ann.call("facts") == ["six", "six", 7, 104]
