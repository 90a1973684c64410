"""The gateway on real sockets, with `websockets` as a client that shares no code with it."""

import asyncio
import logging
import socket
from contextlib import asynccontextmanager, suppress

import h11
import msgpack
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from gateway.server import connection, listener, pages
from tests.gateway.fake_world import FakeWorld, running, until
from tests.gateway.tcp_peer import tcp_peer


def open_websocket(world, **settings):
    return connect(world.url, proxy=None, max_size=None, **settings)


async def read(peer):
    return msgpack.unpackb(await peer.recv())


@asynccontextmanager
async def playing(world, name, **settings):
    async with open_websocket(world, close_timeout=0, **settings) as peer:
        await peer.send(msgpack.packb([3, 1, {"name": name}]))
        assert (await read(peer))[0] == 1
        yield peer


async def goodbye(peer):
    messages = [msgpack.unpackb(data) async for data in peer]
    assert messages[-1][0] == 2
    return messages[-1][1]


async def result(peer):
    while not (results := (await read(peer))[9]):
        pass
    return results[0]


async def http(world, request):
    reader, writer = await asyncio.open_connection("127.0.0.1", world.port)
    writer.write(request)
    answer = await reader.read()
    writer.close()
    return answer


async def status(world, path):
    return int((await http(world, f"GET {path} HTTP/1.1\r\nHost: x\r\n\r\n".encode())).split()[1])


def narrow_socket(world):
    narrow = socket.socket()
    narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32768)
    narrow.connect(("127.0.0.1", world.port))
    return narrow


async def stall(world):
    """Return once frames are dropped for the only client, which has stopped reading."""
    (served,) = world.connections

    def dropped():
        if served.transport.get_write_buffer_size():
            world.sweep_after(connection.STALL_SECONDS)
        return world.sessions.stats.dropped

    await until(dropped)


async def test_client_written_from_the_protocol_page_can_play(world):
    async with playing(world, "ann") as peer:
        assert (await read(peer))[3] is True
        await peer.send(msgpack.packb([4, 1, 30, 40]))
        await peer.send(msgpack.packb([5, 2, "echo", {"a": 1}]))
        assert await result(peer) == [2, None, {"a": 1}]
        await peer.send(msgpack.packb([6, 2]))
        await peer.send(msgpack.packb([7]))
        assert await goodbye(peer) == "logged_out"
    await until(lambda: not world.player("ann").on_map)
    assert (world.player("ann").moves, world.player("ann").results) == ([(30, 40)], [])


async def test_fragmented_message_with_a_ping_inside_is_not_garbled(world):
    data = msgpack.packb([5, 1, "echo", {"text": "abc"}])
    async with playing(world, "ann") as peer:

        async def pieces():
            yield data[:3]
            await (await peer.ping(b"hello"))
            yield data[3:]

        await peer.send(pieces())
        assert await result(peer) == [1, None, {"text": "abc"}]


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ("text", "bad_message"),
        (b"\xc1", "bad_message"),
        (b"", "bad_message"),
        (bytes(9000), "too_big"),
        ([bytes(1000)] * 9, "too_big"),
    ],
    ids=["text", "junk", "empty", "large", "large in fragments"],
)
async def test_bad_message_closes_that_socket_alone_with_a_reason(world, message, code):
    async with playing(world, "good") as good, playing(world, "bad") as bad:
        with suppress(ConnectionClosed):
            await bad.send(message)
        assert await goodbye(bad) == code
        await good.send(msgpack.packb([5, 1, "echo", {}]))
        assert await result(good) == [1, None, {}]


async def test_huge_frame_is_neither_buffered_nor_logged(world, caplog):
    async with playing(world, "bad") as bad:
        bad.transport.write(b"\x82\xff" + (2**40).to_bytes(8) + bytes(4))
        await until(lambda: world.sessions.stats.connections == 0)
        with pytest.raises(ConnectionClosed, match="1009"):
            await goodbye(bad)
    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []


@pytest.mark.parametrize("head", [b"\x80", b"\xc2"], ids=["stray fragment", "reserved bit"])
async def test_frame_that_breaks_websocket_rules_is_not_taken_as_a_message(world, head):
    async with playing(world, "bad") as bad:
        bad.transport.write(head + b"\x82" + bytes(4) + b"\x91\x07")
        assert await goodbye(bad) == "bad_message"


async def test_client_that_stops_reading_costs_a_bounded_buffer_and_recovers(world):
    async with (
        playing(world, "good", max_queue=None) as good,
        playing(world, "slow", sock=narrow_socket(world), max_queue=None) as slow,
    ):
        slow.transport.pause_reading()
        world.padding["slow"] = 100_000
        await until(lambda: world.sessions.stats.dropped > 10)
        for _ in range(20):
            slow.transport.write(b"\x89\xfd" + bytes(4 + 125))  # pings, whose pongs would queue
        await slow.send(msgpack.packb([5, 1, "echo", {}]))
        await until(lambda: world.player("slow").calls)
        streams = [each.transport for each in world.connections]
        assert max(s.get_write_buffer_size() for s in streams) < connection.PAUSE_AT_BYTES + 101_000

        world.padding.clear()
        slow.transport.resume_reading()
        frames = [await read(slow)]
        while not (latest := await read(slow))[3]:
            frames.append(latest)
        assert latest[1] > frames[-1][1] + 10

        ticks = [(await read(good))[1]]
        while ticks[-1] < latest[1]:
            ticks.append((await read(good))[1])
        assert ticks == list(range(ticks[0], latest[1] + 1))


async def test_client_that_stops_reading_is_paused_long_before_its_buffer_fills(monkeypatch):
    monkeypatch.setattr(connection, "PAUSE_AT_BYTES", 2**30)
    async with (
        running() as world,
        playing(world, "slow", sock=narrow_socket(world), max_queue=None) as slow,
    ):
        slow.transport.pause_reading()
        world.padding["slow"] = 4000
        await stall(world)
        world.padding.clear()
        slow.transport.resume_reading()
        while not (await read(slow))[3]:
            pass
        (served,) = world.connections
        await until(lambda: served.transport.get_write_buffer_limits()[1] == 2**30)


async def test_client_that_ignores_its_goodbye_does_not_keep_its_socket(world, monkeypatch):
    monkeypatch.setattr(connection, "CLOSE_SECONDS", 0)
    async with playing(world, "deaf") as deaf:
        deaf.transport.pause_reading()
        await deaf.send(b"junk")
        await until(lambda: not world.connections)
        deaf.transport.abort()


async def test_flood_of_pings_is_refused(world):
    async with playing(world, "bad") as bad:
        bad.transport.write((b"\x89\x80" + bytes(4)) * 2000)
        while (message := await read(bad))[0] != 2:
            pass
        assert message[1] == "too_fast"
        bad.transport.abort()


async def test_fragments_that_never_end_are_not_read_at_full_speed(world):
    async with playing(world, "bad") as bad:
        bad.transport.write(b"\x02\x80" + bytes(4) + (b"\x00\x80" + bytes(4)) * 100_000)
        (served,) = world.connections
        await until(lambda: not served.transport.is_reading())
        bad.transport.abort()


async def test_silent_websocket_is_kept_only_while_it_answers_pings(world):
    async with playing(world, "ann", max_queue=None) as ann:
        (served,) = world.connections
        ann.transport.pause_reading()
        world.sweep_after(listener.PING_SECONDS)
        assert served.pinged
        ann.transport.resume_reading()
        await until(lambda: not served.pinged)
        ann.transport.pause_reading()
        world.sweep_after(listener.PING_SECONDS)
        assert (served.pinged, served.closing) == (True, False)
        world.sweep_after(listener.PING_SECONDS)
        assert served.closing
        ann.transport.resume_reading()
        assert await goodbye(ann) == "timeout"


async def test_firefox_handshake_with_a_hello_right_behind_it_is_taken(world):
    reader, writer = await asyncio.open_connection("127.0.0.1", world.port)
    hello = msgpack.packb([3, 1, {"name": "ann"}])
    writer.write(
        b"GET /?v=1 HTTP/1.1\r\nHost: localhost\r\nConnection: keep-alive, Upgrade\r\n"
        b"Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\nCookie: " + b"c" * 9000 + b"\r\n"
        b"Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n"
        + bytes([0x82, 0x80 | len(hello), 0, 0, 0, 0])
        + hello
    )
    assert b"s3pPLMBiTxaQ9kYGzzhZRbK+xOo=" in await reader.readuntil(b"\r\n\r\n")
    await until(lambda: world.sessions.stats.clients)
    writer.close()


async def test_health_check_does_not_pass_an_unready_gateway(world):
    assert await status(world, "/healthz?probe=1") == 200
    world.healthy = False
    assert await status(world, "/healthz") == 503


UPGRADE = b"GET / HTTP/1.1\r\nUpgrade: websocket\r\nConnection: upgrade\r\n"


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        (b"GET /healthz HTTP/1.0\r\n\r\n", 200),
        (b"GET /nothing HTTP/1.1\r\n\r\n", 404),
        (b"GET /../server/http.py HTTP/1.1\r\n\r\n", 404),
        (b"POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi", 405),
        (b"GET /\r\n\r\n", 400),
        (b"GET / HTTP/1.1\r\nOrigin : x\r\n\r\n", 400),
        (b"GET / HTTP/1.1\r\nA: b\r\n folded\r\n\r\n", 400),
        (b"GET / HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n", 400),
        (b"GET / HTTP/2.0\r\n\r\n", 400),
        (b"GET http://localhost/ HTTP/1.1\r\n\r\n", 400),
        (b"GET /healthz HTTP/1.1\r\n" + b"A: b\r\n" * 100 + b"\r\n", 200),
        (b"\x16\x03junk", 400),
        (UPGRADE + b"\r\n", 426),
        (UPGRADE + b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: x\r\n\r\n", 400),
        (b"GET / HTTP/1.1\r\n" + b"A: b\r\n" * 101 + b"\r\n", 431),
        (b"GET /" + b"a" * 20_000, 431),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_plain_http_is_answered_not_left_hanging(world, request_, expected):
    assert (await http(world, request_)).startswith(b"HTTP/1.1 %d " % expected)
    await until(lambda: not world.connections)


@pytest.mark.parametrize("byte", b"\0\v\f\r")
async def test_header_that_takes_h11_quadratic_time_never_reaches_it(world, monkeypatch, byte):
    monkeypatch.delattr(h11.Connection, "next_event")
    request = b"GET / HTTP/1.1\r\nA:%b%c.\r\n\r\n" % (b" " * 16_000, byte)
    assert (await http(world, request)).startswith(b"HTTP/1.1 400 ")


async def test_viewer_is_served_from_memory_under_a_strict_policy(tmp_path, monkeypatch):
    files = {
        "viewer/index.html": b"<p>",
        "viewer/.x": b"",
        "javascript/worldshard.js": bytes(10**6),
    }
    for name, body in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(body)
    monkeypatch.setattr(pages, "PACKAGE", tmp_path)
    async with running() as world:
        (tmp_path / "viewer/index.html").unlink()
        head, body = (await http(world, b"GET /?a HTTP/1.1\r\n\r\n")).split(b"\r\n\r\n")
        assert body == b"<p>"
        assert all(part in head for part in (b"text/html", b"nosniff", b"default-src 'self';"))
        assert b"unsafe" not in head
        assert await http(world, b"HEAD / HTTP/1.1\r\n\r\n") == head + b"\r\n\r\n"
        script = await http(world, b"GET /worldshard.js HTTP/1.1\r\n\r\n")
        assert b"text/javascript" in script
        assert script.endswith(bytes(10**6))
        assert await status(world, "/.x") == 404
    async with running(viewer=False) as world:
        assert (await status(world, "/"), await status(world, "/worldshard.js")) == (426, 404)


async def test_taken_port_is_not_shared(world):
    with pytest.raises(OSError, match="in use"):
        await FakeWorld().start(world.port)


async def test_closing_the_server_tells_each_client_and_frees_the_port(world):
    async with playing(world, "ann") as peer:
        await world.stop()
        assert await goodbye(peer) == "shutting_down"
    await world.start(world.port)


@pytest.mark.parametrize("transport", ["websocket", "tcp"])
async def test_messages_that_are_written_together_arrive_apart(world, transport):
    sent = [[99, bytes(size)] for size in (0, 121, 122, 65_530, 65_531)]
    async with playing(world, "ann") if transport == "websocket" else tcp_peer(world) as peer:
        if transport == "tcp":
            assert await peer.greet() == "welcome"
        [link] = world.sessions._sessions
        link.send_all([msgpack.packb(message) for message in sent])
        received = []
        while len(received) < len(sent):
            message = await (read(peer) if transport == "websocket" else peer.read())
            received += [message] * (message[0] == 99)
    assert received == sent
