"""A program that is written with one client finds the same members on the others."""

import re
from pathlib import Path

import pytest

from tests.gateway.conftest import world  # noqa: F401
from tests.gateway.csharp.conftest import csharp  # noqa: F401
from tests.gateway.fake_world import until
from tests.gateway.javascript.test_client import join, node  # noqa: F401
from worldshard.client import connect
from worldshard.testing import World

TYPES = Path(__file__).parents[2] / "gateway/javascript/worldshard.d.ts"
TYPED_MEMBER = r"^  (?:readonly )?(\w+)[:(<]"

ONLY_IN_TESTS = {"frames", "events", "received", "start", "disconnect", "reconnect"}
"""They keep a history without bound, step the world, or cause a fault."""
ONLY_ON_A_NETWORK = {"url", "state", "round_trip", "bytes_received", "wait_closed", "mistake"}
JAVASCRIPT_NAMES = {"roundTrip": "roundTripMs", "waitClosed": "closed"}
ONLY_IN_JAVASCRIPT = {"on"}
CSHARP_NAMES = {"RoundTripMs": "RoundTrip", "On": "FrameReceived"}
ONLY_IN_CSHARP = {"Poll", "Dispose", "Ready", "Queued"}
ONLY_IN_CSHARP |= {"EventReceived", "StateChanged", "FingerprintChanged"}


def members(client):
    return {name for name in dir(client) if not name.startswith("_")}


def in_test_world(name):
    config = {"world": {"width": 400, "height": 200}, "game": {"npcs": 0}}
    return World(Path(__file__).parents[2] / "configs/laptop.toml", config=config).join(name)


async def test_the_real_client_and_the_test_client_have_the_same_members(world):  # noqa: F811
    simulated = in_test_world("ann")
    async with connect(world.url, name="ann") as real:
        assert members(simulated) - members(real) == ONLY_IN_TESTS
        assert members(real) - members(simulated) == ONLY_ON_A_NETWORK


async def test_their_state_reads_the_same_through_a_session(world):  # noqa: F811
    def state(client):
        assert client.id == client.me.id
        assert client.tick > 0
        return client.connected, client.resumes, client.map_size, getattr(client.ending, "code", 0)

    simulated = in_test_world("ann")
    async with connect(world.url, name="ann") as real:
        assert state(simulated) == state(real) == (True, 0, (400, 200), 0)
        assert (simulated.tick, simulated.tick_rate) == (simulated.frames[-1].tick, 20)

        simulated.disconnect()
        await world.stop()
        await until(lambda: not real.connected)
        assert state(simulated) == state(real) == (False, 0, (400, 200), 0)

        simulated.reconnect()
        await world.start(world.port)
        await until(lambda: real.connected)
        assert state(simulated) == state(real) == (True, 1, (400, 200), 0)

        simulated.close()
        await real.log_out()
        assert state(simulated) == state(real) == (False, 1, (400, 200), "logged_out")


async def test_the_javascript_client_and_its_types_have_the_same_members(world, node):  # noqa: F811
    await join(node, world.url)
    found = await node(
        """
        const names = [];
        for (let on = ann; on !== Object.prototype; on = Object.getPrototypeOf(on)) {
          names.push(...Object.getOwnPropertyNames(on));
        }
        return names.filter((name) => name !== "constructor");
        """
    )
    async with connect(world.url, name="bob") as real:
        expected = {re.sub("_(.)", lambda m: m[1].upper(), name) for name in members(real)}
    expected = {JAVASCRIPT_NAMES.get(name, name) for name in expected}
    interfaces = re.findall(r"interface (?:Session|Client)\b.*?^}", TYPES.read_text(), re.M | re.S)
    typed = re.findall(TYPED_MEMBER, "".join(interfaces), re.M)
    assert set(found) == set(typed) == expected | ONLY_IN_JAVASCRIPT

    states = await node(
        """
        const before = [ann.id === ann.me.id, ann.connected];
        await ann.logOut();
        return [...before, ann.connected, ann.ending.code];
        """
    )
    assert states == [True, True, False, "logged_out"]


def declared(interface):
    """The members of one of the JavaScript client's interfaces, with a capital."""
    body = re.search(rf"interface {interface}\b.*?^}}", TYPES.read_text(), re.M | re.S)[0]
    return {name[0].upper() + name[1:] for name in re.findall(TYPED_MEMBER, body, re.M)}


@pytest.mark.long
def test_the_csharp_client_has_the_members_of_the_javascript_client(csharp):  # noqa: F811
    def found(name):
        return set(csharp.run("Members", name)) - {"ToString"}

    expected = {CSHARP_NAMES.get(name, name) for name in declared("Session") | declared("Client")}
    assert found("Client") == expected | ONLY_IN_CSHARP
    assert found("Entity") == declared("Entity") | {"UserData", "IsInView", "TypedView"}
    assert found("CameraArea") == declared("Camera")
    for name in "Frame", "View", "KnownTerrain":
        assert found(name) == declared(name)


@pytest.mark.long
def test_the_csharp_client_has_the_constants_of_the_javascript_client(csharp):  # noqa: F811
    files = "protocol", "prediction", "validation"
    source = "".join((TYPES.parent / f"src/{name}.js").read_text() for name in files)
    numbers = re.findall(r"const ([A-Z_]+) = (-?\d+);", source)
    expected = {name.title().replace("_", ""): int(number) for name, number in numbers}
    constants = csharp.run("Constants")
    assert constants == {name: expected[name] for name in constants}

    files = "client", "connection", "inputs", "prediction", "edits", "view", "entity"
    source = "".join((TYPES.parent / f"src/{name}.js").read_text() for name in files)
    imported = " ".join(re.findall(r'import {([^}]*)} from "./protocol.js"', source))
    for_players = {name.title().replace("_", "") for name in re.findall(r"\w+", imported)}
    assert set(constants) >= for_players & set(expected) > {"Frame", "Steer"}

    page = (TYPES.parents[2] / "docs/reference/protocol.md").read_text("utf-8")
    codes = dict(re.findall(r"^\| `(\w+)` \| (yes|no) \|", page, re.M))
    assert (
        set(csharp.run("Resumable", list(codes)))
        == {c for c in codes if codes[c] == "yes"}
        != set()
    )
