"""What the release stored opens whole, and plays on."""

import asyncio
import json
from contextlib import closing

import pytest

from tests.compatibility.release import PROGRAMS, ROOT, extract
from tests.compatibility.town import town
from tests.system.world import until
from worldshard.client import View, connect

FIXTURE = "tests/fixtures/format-1"


def test_the_fixture_of_format_1_is_the_releases_byte_for_byte(tmp_path):
    def files(root):
        paths = (root / FIXTURE).iterdir()
        return {path.name: path.read_bytes() for path in paths if path.is_file()}

    assert files(ROOT) == files(extract(tmp_path, FIXTURE))


@pytest.fixture
def upgraded(release, store_location, tmp_path, free_ports):
    """A world that the release ran and stopped, and what its players saw last. Today's runs it."""
    with closing(town(tmp_path, free_ports(2), store_location)) as world:
        try:
            release.run("-m", "worldshard", "up", "--detach", cwd=tmp_path)
            before = release.run(PROGRAMS / "before_upgrade.py", world.url, cwd=tmp_path)
        except BaseException:
            release.run("-m", "worldshard", "down", cwd=tmp_path)
            raise
        world.run("check")
        world.run("up", "--detach")
        yield world, json.loads(before)


async def goes_on(entity):
    """Wait for each of its counts to rise twice, or for a follower to walk to both ends."""
    if entity.kind == "Follower":
        await until(lambda: entity.position[0] < 190)
        await until(lambda: entity.position[0] > 205)
    for name, count in dict(entity.props).items():
        await until(lambda name=name, count=count: entity.props[name] >= count + 2)


@pytest.mark.long
@pytest.mark.timeout(900)  # the release may have its kernels to compile
@pytest.mark.xdist_group("system")
async def test_a_world_that_the_release_ran_plays_on(upgraded):
    world, before = upgraded
    async with (
        connect(world.url, name="ann") as ann,
        connect(world.url, name="bob") as bob,
        connect(world.url, name="cy") as cy,
    ):
        assert [client.me.id for client in (ann, bob, cy)] == before["ids"]
        for client, place in (ann, (195, 320)), (bob, (205, 315)), (cy, (300, 50)):
            props = client.me.props
            assert (client.me.position, client.view) == (place, View(40, 45, "circle"))
            assert (props["gold"], props["seal"]) == (90, b"\0\xff")
            assert props["bag"] == {"keys": [1, 2**40], "é": []}
            assert await client.call("tell_secret") == client.me.id + 1
            assert await client.call("save", amount=5) == 15
            await until(lambda props=props, beats=props["beats"]: props["beats"] > beats)
        await until(lambda: ann.me.id in cy.entities)  # only through their group
        await until(lambda: len(cy.me.props["letters"]) >= 3)

        seen = {str(e.id): e for client in (ann, bob) for e in client.entities.values()}
        del seen[str(cy.me.id)]
        assert len(seen) == 8
        assert seen.keys() == before["seen"].keys()
        for number, (kind, counts) in before["seen"].items():
            assert seen[number].kind == kind
            assert all(seen[number].props[name] >= count for name, count in counts.items())
        await asyncio.gather(*map(goes_on, seen.values()))

        (gate,) = (entity.props for entity in seen.values() if entity.kind == "Gate")
        assert gate["enters"] - gate["leaves"] in (0, 1)
        assert cy.me.props["letters"] == ["first", "second", "third"]
        async with connect(world.url, name="dee", options={"at": [10, 10]}) as dee:
            assert dee.me.id not in [*before["ids"], *map(int, seen)]
    assert "AssertionError" not in world.run("logs").stdout
