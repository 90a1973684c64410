"""TLS under both transports, and its files."""

import logging
import socket
import ssl

import pytest

from benchmarks.gateway_harness.certificates import write_certificate
from cluster.config import find_world
from cluster.errors import UserError
from cluster.launch.preflight import check_world
from gateway.bots import run_bots
from gateway.server import Certificate, connection, listener
from tests.gateway.fake_world import running, until
from tests.gateway.tcp_peer import framed, tcp_peer
from tests.gateway.test_server import stall, status
from worldshard.client import LoginRefused, Unreachable, connect


@pytest.fixture(params=["shared OpenSSL", "static OpenSSL"])
def certificate(request, tmp_path):
    """aiofastnet has a second engine, for Pythons such as uv's."""
    certificate = Certificate(*write_certificate(tmp_path))
    certificate.context._aiofastnet_force_fallback_ssl = "static" in request.param
    return certificate


@pytest.fixture
async def secure(certificate, monkeypatch):
    monkeypatch.setattr(listener, "SWEEP_SECONDS", 0.01)
    async with running(certificate=certificate) as world:
        yield world


def trust(folder):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(folder / "chain.pem")
    return context


@pytest.mark.parametrize("scheme", ["wss", "tls"])
async def test_client_plays_and_resumes_over_tls(secure, scheme, tmp_path):
    url = f"{scheme}://localhost:{secure.port}"
    async with connect(url, name="ann", ssl=trust(tmp_path)) as ann:
        secure.padding["ann"] = 100_000
        secure.cut_connections()
        assert await ann.call("echo", a=bytes(8000)) == {"a": bytes(8000)}
        assert ann.resumes == 1
    await until(lambda: not secure.connections and not secure.player("ann").on_map)


@pytest.mark.parametrize("scheme", ["wss", "tls"])
async def test_certificate_is_checked(secure, scheme, certificate, tmp_path):
    url = f"{scheme}://127.0.0.1:{secure.port}"
    with pytest.raises(Unreachable, match=r"not trusted .*mismatch"):
        await connect(url, name="ann", ssl=trust(tmp_path)).__aenter__()
    bots = await run_bots([url], count=1, seconds=0.01, ssl=certificate.trusting_context())
    assert (bots.connected, bots.errors) == (1, 0)
    with pytest.raises(Unreachable, match=r"not trusted .*self.signed"):
        await connect(url, name="ann").__aenter__()


async def test_tls_port_takes_no_player_in_the_clear_but_answers_a_health_check(secure):
    with pytest.raises(LoginRefused, match="tls://"):
        await connect(secure.tcp_url, name="ann").__aenter__()
    with pytest.raises(Unreachable, match="takes only TLS; connect to wss://"):
        await connect(secure.url, name="ann").__aenter__()
    assert (await status(secure, "/"), await status(secure, "/healthz")) == (400, 200)
    assert not secure.players


async def test_tls_to_a_plain_gateway_fails_at_once(world, certificate):
    url, context = f"tls://127.0.0.1:{world.port}", certificate.trusting_context()
    with pytest.raises(Unreachable, match="no TLS"):
        await connect(url, name="ann", ssl=context).__aenter__()


async def test_page_and_refusal_come_over_tls(certificate):
    context = certificate.trusting_context()
    async with running(certificate=certificate, max_connections=1) as world:
        async with tcp_peer(world, ssl=context) as browser:
            browser.write(b"GET /healthz HTTP/1.1\r\n\r\n")
            assert (await browser.reader.read()).endswith(b"ok\n")
        await until(lambda: not world.connections)
        async with tcp_peer(world), tcp_peer(world, ssl=context) as late:
            assert await late.greet() == "too_many"


async def test_reading_goes_on_after_it_was_throttled(certificate):
    async with (
        running(certificate=certificate) as world,
        tcp_peer(world, ssl=certificate.trusting_context()) as ann,
    ):
        await ann.greet()
        (served,) = world.connections
        served._allowance.fill(served.context.clock())
        served._allowance.tokens, served._allowance.size = 0, 100
        ann.write(framed(5, 1, "echo", {"a": bytes(8000)}) + framed(9, 7))
        assert await ann.next(10) == [10, 7]


@pytest.mark.parametrize("opening", [b"", b"\x16\x03\x01\x02\x00\x01", b"\x16junk" * 20])
@pytest.mark.parametrize("hangs_up", [False, True])
async def test_broken_handshake_is_neither_kept_nor_logged(
    secure, opening, hangs_up, monkeypatch, caplog
):
    monkeypatch.setattr(connection, "HANDSHAKE_SECONDS", 0.05)
    async with tcp_peer(secure) as bad:
        bad.write(opening)
        if hangs_up:
            bad.writer.get_extra_info("socket").shutdown(socket.SHUT_WR)
        await bad.reader.read()
        await until(lambda: not secure.connections)
    assert secure.server._context.quotas._count == 0
    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []


async def test_renewed_certificate_is_taken_up_and_a_broken_one_is_not(secure, tmp_path, caplog):
    url, old = f"tls://localhost:{secure.port}", trust(tmp_path)
    (tmp_path / "key.pem").write_text("half written")
    await until(lambda: "keeping the old" in caplog.text)
    certificate = secure.server._context.options.certificate
    async with connect(url, name="ann", ssl=old) as ann:
        before = certificate.context
        write_certificate(tmp_path)
        await until(lambda: certificate.context is not before)
        async with connect(url, name="bob", ssl=trust(tmp_path)):
            assert (await ann.call("echo"), ann.resumes) == ({}, 0)


@pytest.mark.parametrize(
    ("chain", "key", "line"),
    [
        ("none.pem", "key.pem", r"2: gateway.tls_certificate \(.*none.pem\) cannot be read: No"),
        ("chain.pem", "old", "3: gateway.tls_key .* cannot be read: Is a directory"),
        ("key.pem", "chain.pem", "2: .* holds no PEM certificate"),
        ("chain.pem", "chain.pem", "3: .* holds no PEM key"),
        ("chain.pem", "old/key.pem", "3: .* is not the key of"),
        ("locked/chain.pem", "locked/key.pem", "3: .* has a passphrase"),
        ("old/chain.pem", "old/key.pem", "2: .* is valid only from .*; renew it"),
    ],
)
def test_bad_files_get_one_line(tmp_path, chain, key, line):
    write_certificate(tmp_path)
    write_certificate(tmp_path / "old", days=-1)
    write_certificate(tmp_path / "locked", passphrase=b"sesame")
    path = tmp_path / "world.toml"
    path.write_text(f'[gateway]\ntls_certificate = "{chain}"\ntls_key = "{key}"')
    world = find_world(path)
    assert world.gateway_url(0) == "wss://127.0.0.1:7777"
    with pytest.raises(UserError, match=f"world.toml, line {line}[^\n]*$"):
        check_world(world)


async def test_client_that_stops_reading_is_paused_early_over_tls(secure, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "PAUSE_AT_BYTES", 2**30)
    async with tcp_peer(secure, ssl=trust(tmp_path), server_hostname="localhost") as peer:
        await peer.greet()
        await peer.next(0)
        secure.padding["ann"] = 50_000
        await stall(secure)
        secure.padding.clear()
        while not (await peer.next(0))[3]:
            pass
