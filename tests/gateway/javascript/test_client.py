"""The JavaScript client against a real gateway, and then against a scripted one."""

import subprocess
from contextlib import closing

import pytest

from tests.gateway.javascript.node import FOLDER, Node
from tests.needs import lack, need


@pytest.fixture
def node():
    with closing(Node()) as node:
        if not node.run("return 'WebSocket' in globalThis"):
            lack("a WebSocket in Node: version 20.10 or later, or the package ws")
        yield node


async def join(node, urls, name="ann"):
    await node("globalThis[name] = await connect(urls, { name })", urls=urls, name=name)


async def test_session_moves_to_another_gateway(world, node, free_ports):
    other = free_ports(1)
    await join(node, [f"ws://127.0.0.1:{other}", world.url])
    await world.stop()
    await node("echo = ann.call('echo', { n: 1 })")
    await world.start(other)
    assert await node("return [await echo, ann.url]") == [{"n": 1}, f"{world.url}/"]
    assert world.player("ann").calls == [("echo", {"n": 1})]


async def test_pings_keep_a_session_whose_world_sends_no_frames(world, node):
    await node("ann = await connect(url, { name: 'ann', pingIntervalMs: 200 })", url=world.url)
    world.sends_frames = False
    await node("await until(() => ann.roundTripMs !== null)")
    world.sends_frames = True
    assert await node("return ann.call('echo')") == {}


def test_scripted_cases():
    done = subprocess.run(
        [need("node"), FOLDER / "scripted.mjs"], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr
