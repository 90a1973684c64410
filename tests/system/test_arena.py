"""The arena on a real world, through a delaying proxy, in Chromium and with other clients.

Nothing here depends on how fast the machine is. `benchmarks.arena` has the figures that do.
"""

import asyncio
import json

import pytest
from playwright.async_api import expect

from benchmarks.arena_players import (
    PATIENCE_MS,
    browser_player,
    running_arena,
    save,
    strafing,
)
from benchmarks.delaying_proxy import DelayingProxy
from tests.compatibility.release import COMMIT, Release
from tests.needs import need

pytestmark = pytest.mark.long

RELEASED_CLIENT = """
import asyncio, sys
from worldshard.client import connect

async def play(url, target):
    async with asyncio.timeout(120), connect(url, name="old", options={"at": [70, 44]}) as client:
        client.move_to(84, 44)
        places = set()
        async for _ in client:
            if target in client.entities:
                places.add(client.entities[target].position)
            if len(places) > 20 and client.me.position == (84, 44):
                break
        while await client.call("shoot", x=90, y=48) != target:
            pass
        print("hit")

asyncio.run(play(sys.argv[1], int(sys.argv[2])))
"""


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    with running_arena(tmp_path_factory.mktemp("arena"), "max_rewind = 1.0") as dev:
        yield dev


@pytest.fixture
async def proxy(dev):
    async with DelayingProxy(dev.port) as proxy:
        yield proxy


@pytest.fixture
async def player(proxy):
    async with browser_player(need("chromium"), proxy) as player:
        yield player
        assert player.errors == []


async def test_keys_move_the_player_along_a_wall_and_over_a_border_uncorrected(dev, proxy, player):
    await player.join("runner", (70, 6))
    async with player.holding("wd"):
        await player.until("probe.own()[0] > 74")
        proxy.cut()
        await player.until("probe.own()[0] > 90 && probe.client.resumes > 0")
    async with player.holding(["ArrowUp", "ArrowLeft"]):
        await save(dev)
        await player.until("probe.own()[0] < 70")
    await player.come_to_rest()
    assert 4 < await player.page.evaluate("probe.own()[1]") < 4.1
    assert max(await player.take("corrections")) < 0.05


async def test_the_player_moves_before_the_server_has_heard_of_the_key(proxy, player):
    await player.join("early", (20, 88))
    with proxy.stalled():
        async with player.holding("d"):
            await player.until("probe.own()[0] > 20.5")
        assert await player.page.evaluate("probe.client.me.position") == [20, 88]


async def test_clicks_hit_a_strafing_target_over_a_border_and_never_through_a_wall(proxy, player):
    async with strafing(proxy, "target", (84, 38), (84, 58)) as target:
        await player.join("shooter", (68, 46))
        for _ in range(10):  # a stall of the machine can spoil a round, but not all of them
            shots = await player.shoot_at(target.client.id, 20)
            if hits_all := all(shot.hit == target.client.id for shot in shots):
                break
        assert hits_all
        await player.join("walled", (80, 22))
        assert {shot.hit for shot in await player.shoot_at(target.client.id, 10)} == {None}
        assert max(target.corrections) < 0.05


async def test_the_viewer_steers_with_the_keys(proxy, player):
    page = player.page
    await page.goto(f"http://{proxy.address}/")
    await page.locator("#more").evaluate("details => details.open = true")
    await page.get_by_label("Options for the game").fill('{"at": [10, 10]}')
    await page.get_by_role("button", name="Join").click()
    await expect(page.locator("#hint")).to_contain_text("W, A, S and D", timeout=PATIENCE_MS)
    async with player.holding("wa"):
        position = page.locator("aside dt:text-is('Position') + dd")
        await expect(position).to_have_text("4.0, 4.0", timeout=PATIENCE_MS)


async def test_the_released_client_plays_beside_one_that_steers(proxy, pytestconfig, tmp_path):
    release = Release(pytestconfig.cache.mkdir(f"release-{COMMIT}-arena"))
    async with strafing(proxy, "new", (90, 42), (90, 54)) as target:
        arguments = "-c", RELEASED_CLIENT, f"ws://{proxy.address}", target.client.id
        assert await asyncio.to_thread(release.run, *arguments, cwd=tmp_path) == "hit\n"


def test_bots_steer(dev):
    report = json.loads(dev.run("bots", "--count", 5, "--seconds", 5, "--steer", "--json").stdout)
    assert (report["connected"], report["errors"]) == (5, 0)
    assert report["latency_p50_ms"] > 0
    refused = dev.run("bots", "--steer", "--trace", "walk.csv")
    assert "do not steer" in refused.stderr
