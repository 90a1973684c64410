"""The C# client's own sockets: each transport, certificates, pauses and allocation."""

import asyncio
import ssl
import struct
from collections import Counter
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import msgpack
import pytest
import websockets
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key

from benchmarks.gateway_harness.certificates import write_certificate
from gateway.server import Certificate
from tests.gateway.csharp.driver import Thrown
from tests.gateway.fake_world import running, until
from tests.gateway.frames import frame, move, state

pytestmark = pytest.mark.long

ENCRYPTED = "wss", "tls"
WELCOME = msgpack.packb([1, 1, bytes(16), 100, 2000, 2000, 10])


async def join(csharp, *urls, trust=None):
    """Return the state that the login ends in."""
    await csharp("Connect", urls, {"name": "ann", "trust": trust and str(trust)})
    return await csharp("Await", "state")


async def refusal(csharp, url, trust=None):
    assert await join(csharp, url, trust=trust) == "Closed"
    return (await csharp("State"))["reason"]


async def echo(csharp, **arguments):
    await csharp("Call", "echo", arguments)
    assert await csharp("Await", "result") == arguments


@asynccontextmanager
async def serving(scheme, play, files=None):
    """Run `play(send, receive)` for each connection, on sockets that are not the gateway's."""

    async def on_websocket(socket):
        async def send(message):
            await socket.ping()
            await socket.send([message[:2], message[2:]])

        with suppress(websockets.ConnectionClosed):
            await play(send, socket.recv)

    async def on_tcp(reader, writer):
        async def send(message):
            writer.write(len(message).to_bytes(4) + message)

        async def receive():
            return await reader.readexactly(int.from_bytes(await reader.readexactly(4)))

        with suppress(asyncio.IncompleteReadError, OSError):
            await play(send, receive)
        writer.close()

    context = None
    if files:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*files)
    start, handler = asyncio.start_server, on_tcp
    if scheme.startswith("ws"):
        start, handler = websockets.serve, on_websocket
    async with await start(handler, "127.0.0.1", 0, ssl=context) as server:
        yield f"{scheme}://localhost:{server.sockets[0].getsockname()[1]}"


@pytest.mark.parametrize("scheme", ["ws", "tcp", *ENCRYPTED])
async def test_it_plays_resumes_and_logs_out_without_a_last_poll(csharp, scheme, tmp_path):
    files = write_certificate(tmp_path) if scheme in ENCRYPTED else None
    async with running(certificate=files and Certificate(*files)) as world:
        url = f"{scheme}://localhost:{world.port}"
        assert await join(csharp, url, trust=files and files[0]) == "Connected"
        world.padding["ann"] = 100_000
        world.cut_connections()
        await echo(csharp, data=bytes(8000))
        assert (await csharp("State"))["resumes"] == 1
        await csharp("Dispose")
        await until(lambda: not world.connections and not world.player("ann").on_map)


@pytest.mark.parametrize("scheme", ENCRYPTED)
async def test_the_certificate_is_checked(csharp, scheme, tmp_path):
    chain, key = write_certificate(tmp_path)
    namesake, _ = write_certificate(tmp_path / "other")
    expired = write_certificate(tmp_path / "old", days=-1)
    async with running(certificate=Certificate(chain, key)) as world:
        url = f"{scheme}://localhost:{world.port}"
        assert "not trusted" in await refusal(csharp, url)
        assert "not trusted" in await refusal(csharp, url, namesake)
        by_number = f"{scheme}://127.0.0.1:{world.port}"
        assert "not for 127.0.0.1" in await refusal(csharp, by_number, chain)
        assert "takes only TLS" in await refusal(csharp, world.url)
        with pytest.raises(Thrown, match="is not encrypted"):
            await join(csharp, world.url, trust=chain)
        assert not world.players
    async with serving(scheme, None, expired) as url:
        assert "out of date" in await refusal(csharp, url, expired[0])


def issue(subject, key, issuer, issuer_key, hosts=()):
    """A certificate for these hosts, or without any an authority's."""
    names = [x509.Name.from_rfc4514_string(f"CN={name}") for name in (issuer, subject)]
    builder = (
        x509.CertificateBuilder(*names, key.public_key(), x509.random_serial_number())
        .not_valid_before(datetime.now(UTC) - timedelta(days=1))
        .not_valid_after(datetime.now(UTC) + timedelta(days=1))
        .add_extension(x509.BasicConstraints(not hosts, None), critical=True)
    )
    if hosts:
        builder = builder.add_extension(x509.SubjectAlternativeName(hosts), critical=False)
    return builder.sign(issuer_key, hashes.SHA256()).public_bytes(Encoding.PEM)


async def test_a_private_authority_is_trusted_through_an_intermediate(csharp, tmp_path):
    chain, key = write_certificate(tmp_path)
    root, middle, impostor = (ec.generate_private_key(ec.SECP256R1()) for _ in range(3))
    hosts = [x509.DNSName(f"gateway{n}.test") for n in range(20)]
    hosts.append(x509.IPAddress(ip_address("127.0.0.1")))
    leaf = issue("gateway", load_pem_private_key(key.read_bytes(), None), "middle", middle, hosts)
    chain.write_bytes(leaf + issue("middle", middle, "root", root))
    async with running(certificate=Certificate(chain, key)) as world:
        for name, signer, outcome in ("a.pem", impostor, "Closed"), ("b.pem", root, "Connected"):
            (tmp_path / name).write_bytes(issue("root", signer, "root", signer))
            url = f"tls://127.0.0.1:{world.port}"
            assert await join(csharp, url, trust=tmp_path / name) == outcome
        by_name = f"tls://localhost:{world.port}"
        assert "not for localhost" in await refusal(csharp, by_name, tmp_path / "b.pem")


@pytest.mark.parametrize(
    ("scheme", "answer", "reason"),
    [
        ("tcp", b"\xff\xff\xff\xff", "a message of over"),
        ("tcp", b"\x00\x00\x00\x09ab", "closed"),
        ("ws", b"HTTP/1.1 101 OK\r\nSec-WebSocket-Accept: no\r\n\r\n", "not a WebSocket handshake"),
        ("ws", b"x" * 20_000, "not a WebSocket handshake"),
        ("tls", b"HTTP/1.1 400 Bad Request\r\n\r\n", "TLS handshake failed"),
    ],
    ids=["huge", "cut short", "wrong proof", "endless header", "no TLS"],
)
async def test_a_server_that_is_no_gateway_is_explained(csharp, scheme, answer, reason):
    async def reply(reader, writer):
        await reader.read(4096)
        writer.write(answer)
        writer.close()

    async with await asyncio.start_server(reply, "127.0.0.1", 0) as server:
        url = f"{scheme}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        assert reason in await refusal(csharp, url)


@pytest.mark.parametrize("scheme", ["ws", "tcp"])
async def test_a_long_pause_costs_bounded_memory_and_ends_in_a_resume(csharp, scheme):
    greetings, flooded = [], asyncio.Event()

    async def play(send, receive):
        async def ping():
            await send(msgpack.packb([9, 1]))
            while msgpack.unpackb(await receive()) != [10, 1]:
                pass

        greetings.extend(msgpack.unpackb(await receive())[2])
        await send(WELCOME)
        # A snapshot that is larger than the backlog may be must get through, with what follows it.
        await send(frame(1, snapshot=True, states=[state(1)], events=[noise(5_000_000)]))
        await send(frame(2))
        await ping()
        if "resume" not in greetings:
            ready.set()
            await paused.wait()
            for tick in range(3, 103):
                await send(frame(tick, events=[noise(1_000_000)]))
                await ping()
            flooded.set()
        while True:
            await receive()

    def noise(size):
        return [1, "noise", {"data": bytes(size)}]

    ready, paused = asyncio.Event(), asyncio.Event()
    async with asyncio.timeout(60), serving(scheme, play) as url:
        await csharp("Connect", [url], {"name": "ann"})
        await ready.wait()
        await csharp("Poll", 0)
        await csharp("Poll", 0)
        assert await csharp("Log") == [["state", "Connected"]]
        before = await csharp("Heap")
        paused.set()
        await flooded.wait()
        assert await csharp("Heap") - before < 20e6
        assert [await csharp("Await", "state") for _ in range(2)] == ["Resuming", "Connected"]
        assert greetings == ["name", "options", "resume"]
        await csharp("Dispose")


async def allocation(csharp, scheme, folder, **extra):
    """Bytes for each of 500 frames in which up to 200 entities turn, while the player steers."""
    heard = Counter()

    async def play(send, receive):
        await receive()
        await send(WELCOME)
        states = [state(entity, gold=1) for entity in range(1, 202)]
        message, done = frame(0, snapshot=True, states=states), 0
        for tick in range(1, 1000):
            progress = struct.pack("<IdddB", done, 100, 100, 5, 1)
            await send(msgpack.packb([*msgpack.unpackb(message), [], progress]))
            await send(msgpack.packb([9, tick]))
            while (got := msgpack.unpackb(await receive()))[0] != 4:
                heard[got[0]] += 1
                if got[0] == 9:
                    await send(msgpack.packb([10, got[1]]))
                elif got[0] == 16:
                    done = got[1]
            # Most of them first move after the warm-up, which must not make anything grow.
            moves = b"".join(move(2 + n, tick, n, 100, tick % 3) for n in range(min(tick, 200)))
            message = frame(tick, applied=got[1], moves=moves, **extra)

    files = write_certificate(folder) if scheme in ENCRYPTED else None
    async with serving(scheme, play, files) as url:
        await csharp("Connect", [url], {"name": "ann", "trust": files and str(files[0])})
        played = await csharp("Play", 20, 500)
        await csharp("Dispose")
    assert (played["entities"], played["pinged"]) == (200, True)
    assert min(heard[10], heard[16]) > 50
    return played["bytes"] / 500


@pytest.mark.parametrize("scheme", ["ws", "tcp"])
async def test_a_frame_of_moves_allocates_nothing_on_any_thread(scheme, tmp_path, fresh):
    assert await allocation(fresh, scheme, tmp_path) == 0


@pytest.mark.parametrize("scheme", ENCRYPTED)
async def test_tls_adds_little(scheme, tmp_path, fresh):
    """The runtime's TLS fills a pool of buffers as messages grow. Run with -s for the figure."""
    each = await allocation(fresh, scheme, tmp_path)
    print(f"{scheme}: {each * 500:.0f} bytes in 500 frames")
    assert each < 200


async def test_the_count_sees_one_small_event(tmp_path, fresh):
    assert await allocation(fresh, "tcp", tmp_path, events=[[1, "e", {}]]) > 24
