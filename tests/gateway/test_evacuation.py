"""A retiring gateway sends its clients elsewhere."""

from collections import Counter

import pytest

from gateway.client import connection
from gateway.client.endpoints import parse_endpoints, redirected
from gateway.sessions.evacuation import EXPIRY_SECONDS, REDIRECTS_PER_ORDER, REPEAT_SECONDS
from shard.machine import COORDINATOR
from shard.messages.operation import Evacuate
from tests.gateway.fake_world import until
from tests.gateway.test_server import status
from worldshard.client import connect


def evacuate(script, *urls):
    script.sessions.receive(COORDINATOR, Evacuate(list(urls)), script.now)


def redirects(link):
    return [message[1] for message in link.messages if message[0] == 13]


def test_redirects_are_bounded_dealt_evenly_and_repeated_without_starving_anyone(script):
    links = [script.play(entity=n, name=f"p{n}") for n in range(REDIRECTS_PER_ORDER + 2)]
    evacuate(script, "a", "b")
    dealt = Counter(url for link in links for url in redirects(link))
    assert dealt == dict.fromkeys("ab", REDIRECTS_PER_ORDER / 2)
    script.wait(REPEAT_SECONDS + 0.1)
    evacuate(script, "a", "b")
    assert all(map(redirects, links))
    evacuate(script, "a", "b")
    assert redirects(links[0]) == ["a", "b"]
    assert not any(link.is_closed for link in links)


def test_nobody_new_gets_in_until_the_orders_stop(script):
    inspector, early = script.open(), script.open()
    script.say(inspector, 3, 1, {"inspect": True})
    evacuate(script, "a")
    script.say(early, 3, 1, {"name": "ann"})
    assert {link.goodbye for link in (inspector, early, script.open())} == {"shutting_down"}
    script.wait(EXPIRY_SECONDS + 1)
    assert script.play().ticks == [10]


@pytest.mark.parametrize(
    ("current", "url", "expected"),
    [
        ("ws://a", "wss://b/play", "wss://b/play"),
        ("tcp://a:1", "ws://[::1]:2", "tcp://[::1]:2"),
        ("tls://a:1", "wss://b/play", "tls://b:443"),
        ("wss://a", "ws://b", None),
        ("tls://a:1", "ws://b:2", None),
        ("ws://a", "file:///b", None),
    ],
)
def test_redirect_changes_no_transport_and_drops_no_tls(current, url, expected):
    endpoint = redirected(parse_endpoints(current)[0], url)
    assert (endpoint and endpoint.url) == expected


@pytest.mark.parametrize("scheme", ["ws", "tcp"])
async def test_client_moves_with_no_tick_missed_and_no_command_lost_or_repeated(world, scheme):
    port = await world.add_gateway()
    async with connect(f"{scheme}://127.0.0.1:{world.port}", name="ann") as ann:
        for n in range(20):
            if n == 5:
                world.evacuate(f"ws://127.0.0.1:{port}")
            assert await ann.call("echo", n=n) == {"n": n}
        await until(lambda: not world.connections)
        last = ann.tick + 2
        ticks = [(await anext(ann)).tick]
        while ticks[-1] < last:
            ticks.append((await anext(ann)).tick)
        assert ticks == list(range(ticks[0], last + 1))
        assert world.player("ann").calls == [("echo", {"n": n}) for n in range(20)]
        assert (ann.url, ann.resumes) == (f"{scheme}://127.0.0.1:{port}", 0)
        assert await status(world, "/healthz") == 503

        await world.server.close()
        world.cut_connections()
        await until(lambda: ann.resumes)


async def test_client_stays_where_it_is_if_the_second_connection_is_refused(world):
    async with connect(world.url, name="ann") as ann:
        world.evacuate(world.url)
        await until(lambda: world.sessions.stats.goodbyes["shutting_down"])
        assert await ann.call("echo") == {}
        assert ann.resumes == 0


async def test_client_does_not_wait_for_ever_for_the_first_connection_to_end(world, monkeypatch):
    monkeypatch.setattr(connection, "SWITCH_SECONDS", 0.01)
    url, world.dismisses = f"ws://127.0.0.1:{await world.add_gateway()}", False
    async with connect(world.url, name="ann") as ann:
        world.evacuate(url)
        await until(lambda: ann.url == url)
        assert await ann.call("echo") == {}
        assert ann.resumes == 0
