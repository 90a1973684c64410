"""Limits on connections, and that a client past one harms no other."""

import asyncio
import resource
from ipaddress import ip_address, ip_network

import pytest

from benchmarks.gateway_harness.clients import GoodClient, run_bad_clients
from benchmarks.gateway_harness.stub_world import StubWorld
from cluster.config import find_world
from cluster.config.gateway_options import gateway_options
from cluster.errors import UserError
from gateway.server import connection, quotas
from gateway.server.quotas import Quotas
from gateway.transport.addresses import forwarded_client, parse_address
from tests.gateway.fake_world import running, until
from tests.gateway.tcp_peer import tcp_peer
from tests.gateway.test_server import goodbye, http, open_websocket, playing, status

PROXIES = (ip_network("127.0.0.1"), ip_network("10.0.0.0/8"))


async def test_connections_count_from_accept_and_the_excess_is_told_why():
    async with running(max_connections=2) as world, playing(world, "ann"):
        async with tcp_peer(world), tcp_peer(world) as tcp, open_websocket(world) as websocket:
            assert await tcp.greet() == await goodbye(websocket) == "too_many"
            assert await status(world, "/healthz") == 503
        await until(lambda: len(world.connections) == 1)
        async with playing(world, "bob"):
            assert world.sessions.stats.goodbyes["too_many"] == 2


async def test_one_address_cannot_take_every_slot():
    async with running(max_connections_per_address=1) as world, playing(world, "ann"):
        async with tcp_peer(world) as second, tcp_peer(world, "127.0.0.2") as other:
            assert (await second.greet("b"), await other.greet("c")) == ("too_many", "welcome")
        assert await status(world, "/") == 429


async def test_address_that_reconnects_too_fast_is_refused():
    async with running(max_connects_per_second_per_address=0.001) as world:
        assert await status(world, "/healthz") == 200
        assert b"times a second" in await http(world, b"GET /healthz HTTP/1.1\r\n\r\n")


async def test_refusals_hold_a_bounded_number_of_sockets(monkeypatch):
    monkeypatch.setattr(quotas, "EXPLANATIONS_PER_SECOND", 0)
    async with running(max_connections=1) as world, tcp_peer(world), tcp_peer(world) as late:
        assert await late.reader.read() == b""
        assert len(world.connections) == 1


async def test_connection_that_never_shakes_hands_is_not_kept(world, monkeypatch):
    monkeypatch.setattr(connection, "HANDSHAKE_SECONDS", 0.05)
    assert await http(world, b"") == b""
    assert (await http(world, b"GET / HT"))[:12] in (b"HTTP/1.1 408", b"")
    await until(lambda: not world.connections)


def test_ipv6_counts_by_its_64_and_mapped_ipv4_as_itself():
    limits = Quotas(100, 1, 0, 0.0)
    hosts = ["2001:db8::1", "2001:db8::f:2", "2001:db8:0:1::1", "10.0.0.1", "::ffff:10.0.0.1"]
    slots = [limits.admit(parse_address(host), 0.0) for host in hosts]
    assert [slot.counted for slot in slots] == [True, False, True, True, False]


def test_connect_rate_recovers_and_idle_addresses_are_forgotten():
    limits, address = Quotas(100, 0, 1, 0.0), ip_address("10.0.0.1")
    slots = [limits.admit(address, now) for now in [0.0] * 11 + [1.0, 1.0]]
    assert [slot.counted for slot in slots] == [True] * 10 + [False, True, False]
    for slot in slots * 2:
        limits.release(slot)
    limits.forget_idle(11.0)
    assert (limits._count, limits._open, limits._connects) == (0, {}, {})


@pytest.mark.parametrize(
    ("header", "client"),
    [
        ("192.0.2.1", "192.0.2.1"),
        ("192.0.2.9, 192.0.2.1:4711 , 10.1.1.1", "192.0.2.1"),
        ("[2001:db8::1]:80", "2001:db8::1"),
        ("192.0.2.9, unknown", "127.0.0.1"),
        ("10.2.2.2, 10.1.1.1", "10.2.2.2"),
    ],
)
def test_client_cannot_choose_its_forwarded_address(header, client):
    assert forwarded_client(header, ip_address("127.0.0.1"), PROXIES) == ip_address(client)


@pytest.mark.parametrize("trusted", [True, False])
async def test_forwarded_address_is_believed_only_from_a_trusted_proxy(trusted):
    def behind(address):
        return {"additional_headers": {"X-Forwarded-For": address}}

    async with running(max_connections_per_address=1, trusted_proxies=PROXIES * trusted) as world:
        world.sessions.open = lambda link, now, local, open=world.sessions.open: open(link, now)
        async with playing(world, "ann", **behind("192.0.2.1")):
            async with open_websocket(
                world, **behind("192.0.2.1" if trusted else "192.0.2.2")
            ) as again:
                assert await goodbye(again) == "too_many"
            if trusted:
                async with playing(world, "bob", **behind("192.0.2.2")), tcp_peer(world) as tcp:
                    assert await tcp.greet("cy") == "welcome"


@pytest.mark.parametrize(("hard", "soft", "fitting"), [(10**6, 11_280, 10_000), (4096, 4096, 2816)])
def test_file_limit_is_raised_or_the_connections_fitted_to_it(monkeypatch, hard, soft, fitting):
    raised = []
    monkeypatch.setattr(resource, "getrlimit", lambda _: (1024, hard))
    monkeypatch.setattr(resource, "setrlimit", lambda _, limits: raised.append(limits))
    assert (quotas.raise_file_limit(10_000), raised) == (fitting, [(soft, hard)])


def options(folder, table):
    (folder / "world.toml").write_text(f"[gateway]\n{table}")
    return gateway_options(find_world(folder / "world.toml"))


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("", (True, 0, 0)),
        ('host = "0.0.0.0"', (False, 100, 20)),
        ('trusted_proxies = "10.1.2.3/8"', (False, 100, 20)),
        ('host = "::"\nmax_connections_per_address = 0', (False, 0, 0)),
        ("max_connections_per_address = 1000", (True, 1000, 200)),
        ("max_connects_per_second_per_address = 3", (True, 0, 3)),
    ],
)
def test_limits_by_address_are_on_once_others_can_connect(tmp_path, table, expected):
    got = options(tmp_path, table)
    assert (
        got.local,
        got.max_connections_per_address,
        got.max_connects_per_second_per_address,
    ) == expected


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ('origins = ["example.com"]', "origins must list origins"),
        ('origins = ["https://example.com/play"]', "origins must list origins"),
        ("origins = true", "origins must be a list"),
        ('trusted_proxies = ["proxy"]', "trusted_proxies must list addresses"),
        ('tls_key = "key.pem"', "tls_key needs gateway.tls_certificate"),
    ],
)
def test_mistaken_key_is_named(tmp_path, table, problem):
    with pytest.raises(UserError, match=f"line 2: gateway.{problem}"):
        options(tmp_path, table)


async def test_200_good_clients_miss_no_frame_beside_200_bad_ones(caplog):
    async with StubWorld() as stub:
        port, stats = await stub.listen(), stub.sessions.stats
        ticking = asyncio.create_task(stub.keep_ticking())
        clients = [GoodClient(port, number) for number in range(200)]
        await asyncio.gather(*(client.connection.open() for client in clients))
        bad_clients = asyncio.create_task(run_bad_clients(port, 200))
        await until(
            lambda: (
                stats.goodbyes["too_fast"] >= 60
                and stats.goodbyes["bad_message"] >= 20
                and stats.dropped >= 400
            )
        )
        last = stub.tick
        await until(lambda: all(client.ticks[-1] >= last for client in clients))
        assert {(r.missed, r.snapshots, r.connection.resumes) for r in clients} == {(0, 1, 0)}
        bad_clients.cancel()
        await asyncio.gather(*(client.connection.close() for client in clients))
        ticking.cancel()
    assert not caplog.records
