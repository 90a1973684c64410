"""Which pages may connect, and which connections count as this machine's own."""

import pytest
from websockets.exceptions import InvalidStatus

from cluster.config import find_world
from cluster.config.gateway_options import gateway_options
from cluster.errors import UserError
from gateway.server import Options
from gateway.server.origins import Origins
from tests.gateway.fake_world import running, until
from tests.gateway.tcp_peer import tcp_peer
from tests.gateway.test_server import open_websocket

LOCAL, PUBLIC = Options(), Options(local=False)
LISTING = Options(local=False, origins=("HTTPS://Play.example:443/", "null", "app://game"))


@pytest.mark.parametrize(
    ("options", "host", "origin", "allowed"),
    [
        (PUBLIC, "game.example", "https://game.example", True),
        (PUBLIC, "Game.example:7777", "http://game.example:7777", True),
        (PUBLIC, "[2001:db8::1]:7777", "http://[2001:db8::1]:7777", True),
        (PUBLIC, "game.example:7777", "http://game.example", False),
        (PUBLIC, "game.example", "https://game.example.other.example", False),
        (PUBLIC, "game.example", "http://localhost", False),
        (PUBLIC, "game.example", "null", False),
        (PUBLIC, "", "", False),
        (Options(local=False, certificate=object()), "game.example", "http://game.example", False),
        (LISTING, "game.example", "https://play.example", True),
        (LISTING, "game.example", "http://play.example", False),
        (LISTING, "game.example", "null", True),
        (LISTING, "game.example", "app://game", True),
        (Options(origins=("*",)), "localhost", "https://any.example", True),
        (LOCAL, "127.0.0.1:7777", "http://localhost:5173", True),
        (LOCAL, "localhost:7777", "http://[::1]:7777", True),
        (LOCAL, "127.0.0.1:7777", "http://127.0.0.1.other.example", False),
        (LOCAL, "127.0.0.1:7777", "null", False),
        (LOCAL, "rebound.example:7777", "http://rebound.example:7777", False),
    ],
)
def test_only_the_right_pages_may_connect(options, host, origin, allowed):
    assert Origins(options).allow({"host": host, "origin": origin}) is allowed
    assert Origins(options).allow({"host": host})


APPS = {
    "file://": "file://",
    "FILE:///": "file://",
    "app://": "app://",
    "app://.": "app://.",
    "app://-": "app://-",
    "null": "null",
    "capacitor://localhost": "capacitor://localhost",
    "tauri://localhost": "tauri://localhost",
    "http://tauri.localhost": "http://tauri.localhost",
    "chrome-extension://abcdefghijklmnop": "chrome-extension://abcdefghijklmnop",
    "moz-extension://*": "moz-extension://0b1c2d3e-0000-4000-8000-123456789abc",
    "safari-web-extension://*": "safari-web-extension://0B1C2D3E-0000-4000-8000-123456789ABC",
}
"""An entry of gateway.origins, and what the app sends."""


def options_listing(folder, entry):
    path = folder / "world.toml"
    path.write_text(f'[gateway]\nhost = "0.0.0.0"\norigins = ["{entry}"]')
    return gateway_options(find_world(path))


@pytest.mark.parametrize("entry", APPS)
def test_an_apps_origin_can_be_listed_and_lets_no_other_in(tmp_path, entry):
    def allowed(options):
        sent = {*APPS.values(), "https://other.example", "chrome-extension://other", "file://x"}
        return {o for o in sent if Origins(options).allow({"host": "game.example", "origin": o})}

    assert allowed(options_listing(tmp_path, entry)) == {APPS[entry]}
    assert allowed(PUBLIC) == set()
    assert allowed(LOCAL) == {"capacitor://localhost", "tauri://localhost"}


def test_a_star_for_the_host_admits_an_origin_that_has_none(tmp_path):
    origins = Origins(options_listing(tmp_path, "file://*"))
    sent = "file://", "app://", "null"
    assert [o for o in sent if origins.allow({"host": "game.example", "origin": o})] == ["file://"]


@pytest.mark.parametrize(
    "entry", ["https://*", "HTTP://*", "https://", "*://*", "file:///game/index.html", "file"]
)
def test_an_entry_that_is_no_origin_is_refused(tmp_path, entry):
    with pytest.raises(UserError, match=r'line 3: gateway\.origins .*"file://"'):
        options_listing(tmp_path, entry)


async def test_a_page_from_a_file_connects_once_it_is_listed():
    async with running(origins=("file://",)) as world, open_websocket(world, origin="file://"):
        with pytest.raises(InvalidStatus, match="403"):
            await open_websocket(world, origin="null")


@pytest.mark.parametrize(
    ("options", "headers", "local"),
    [
        (LOCAL, {"host": "localhost:7777"}, True),
        (LOCAL, {"host": "[::1]"}, True),
        (LOCAL, {}, False),
        (LOCAL, {"host": "game.example"}, False),
        (LOCAL, {"host": "localhost, game.example"}, False),
        (LOCAL, {"host": "localhost", "x-forwarded-proto": "https"}, False),
        (LOCAL, {"host": "localhost", "forwarded": "for=192.0.2.1"}, False),
        (PUBLIC, {"host": "localhost"}, False),
    ],
)
def test_proxied_or_rebound_request_is_not_local(options, headers, local):
    assert Origins(options).is_local(headers) is local


async def test_foreign_page_gets_403_and_no_session(world):
    with pytest.raises(InvalidStatus, match="403"):
        await open_websocket(world, origin="https://other.example")
    assert world.sessions.stats.connections == 0


@pytest.mark.parametrize("local", [True, False])
async def test_sessions_are_told_which_links_are_local(local):
    async with running(local=local) as world:
        told = []
        world.sessions.open = lambda link, now, local: told.append(local)
        proxied = {"X-Forwarded-For": "192.0.2.1"}
        async with (
            open_websocket(world),
            open_websocket(world, additional_headers=proxied),
            tcp_peer(world) as tcp,
        ):
            tcp.write(b"\0")
            await until(lambda: len(told) == 3)
        assert told == [local, False, local]
