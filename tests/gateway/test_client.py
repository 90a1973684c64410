"""The asyncio client against a real gateway."""

import asyncio
from ssl import PROTOCOL_TLS_CLIENT, SSLContext

import msgpack
import pytest

from gateway.client import connection, sockets
from gateway.client.core import ClientCore, ProtocolError
from gateway.sessions import logins
from tests.gateway.fake_world import SETTINGS, running, until
from worldshard.client import (
    CommandError,
    LoginRefused,
    Unreachable,
    connect,
)


@pytest.fixture(params=["url", "tcp_url"])
def url(request, world):
    return getattr(world, request.param)


async def drain(client):
    return [frame async for frame in client]


async def test_state_is_current_without_iterating(world, url):
    async with connect(url, name="ann", options={"at": [10, 20]}) as ann:
        assert (ann.me.position, ann.me.props["gold"], ann.map_size) == ((10, 20), 1000, (400, 200))
        async with connect(url, name="bob") as bob:
            bob.move_to(1.5, 1)
            await until(lambda: [e.position for e in ann.entities.values()] == [(1.5, 1)])
        await until(lambda: not ann.entities)
    frames = await drain(ann)
    assert [(f.entered, f.left) for f in frames if f.entered or f.left] == [([2], []), ([], [2])]


async def test_client_that_nobody_iterates_does_not_keep_every_frame(world):
    async with connect(world.url, name="ann") as ann:
        ann._backlog._limit = 2
        first = ann.tick
        await until(lambda: ann.tick > first + 5)
    frames = await drain(ann)
    assert (len(frames), frames[-1].tick) == (3, ann.tick)
    assert frames[0].skipped >= 4


async def test_argument_may_have_any_name(world):
    async with connect(world.url, name="ann") as ann:
        arguments = {"name": "x", "command": 1, "self": None}
        assert await ann.call("echo", **arguments) == arguments


async def test_failed_command_raises_and_the_session_goes_on(world):
    async with connect(world.url, name="ann") as ann:
        with pytest.raises(CommandError, match=r"deny: too \\x1bpoor \(refused\)") as caught:
            await ann.call("deny", why="too \x1bpoor")
        assert (caught.value.code, caught.value.reason) == ("refused", "too \x1bpoor")
        assert await ann.call("echo") == {}


async def test_cancelled_call_does_not_break_the_next(world):
    async with connect(world.url, name="ann") as ann:
        cancelled = asyncio.create_task(ann.call("echo", n=1))
        await asyncio.sleep(0)
        cancelled.cancel()
        assert await ann.call("echo", n=2) == {"n": 2}


async def test_session_outlasts_its_gateway_with_no_false_enter(world, url):
    async with connect(url, name="bob"), connect(url, name="ann") as ann:
        await world.stop()
        call = asyncio.create_task(ann.call("echo"))
        await world.start(world.port)
        assert await call == {}
    assert [entity for frame in await drain(ann) for entity in frame.entered] == [1]


async def test_client_does_not_try_to_resume_for_ever(world):
    async with connect(world.url, name="ann", resume_timeout=0.1) as ann:
        await world.stop()
        with pytest.raises(Unreachable, match=r"within 0\.1 s"):
            await drain(ann)


async def test_token_is_refused_with_the_reason(world):
    with pytest.raises(LoginRefused, match="token") as caught:
        async with connect(world.url, token="abc"):
            pass
    assert caught.value.code == "unauthorized"


async def test_no_gateway_is_a_clear_error_at_once(world):
    with pytest.raises(Unreachable, match=r"clients connect to / \(HTTP 404\)"):
        async with connect(world.url + "/elsewhere", name="ann"):
            pass
    await world.stop()
    with pytest.raises(Unreachable, match=f"{world.url}: Connection refused"):
        async with connect(world.url, name="ann"):
            pass


async def test_server_that_hangs_up_in_the_handshake_is_a_clear_error():
    async with await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1") as server:
        with pytest.raises(Unreachable):
            async with connect(f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}", name="ann"):
                pass


async def test_login_that_times_out_or_is_cancelled_leaves_no_socket_or_task(world, url):
    world.sends_frames = False
    tasks = asyncio.all_tasks()
    with pytest.raises(Unreachable, match=r"within 0\.05 s"):
        await connect(url, name="ann", login_timeout=0.05).__aenter__()
    joining = asyncio.create_task(connect(url, name="bob").__aenter__())
    await until(lambda: "guest:bob" in world.players)
    joining.cancel()
    await until(lambda: asyncio.all_tasks() == tasks and not world.sessions.stats.connections)
    assert joining.cancelled()


@pytest.mark.parametrize(
    ("address", "who", "reason"),
    [
        ("127.0.0.1:7777", {"name": "ann"}, "such as ws://"),
        ("tcp://127.0.0.1", {"name": "ann"}, "such as ws://"),
        ("ws://127.0.0.1:99999", {"name": "ann"}, "such as ws://"),
        ([], {"name": "ann"}, "at least one"),
        ("ws://127.0.0.1:7777", {"name": "ann", "ssl": SSLContext(PROTOCOL_TLS_CLIENT)}, "wss://"),
        ("ws://127.0.0.1:7777", {}, "name= or token="),
        ("ws://127.0.0.1:7777", {"name": "a\nb"}, "printable"),
    ],
)
async def test_mistaken_argument_is_named_before_connecting(address, who, reason):
    with pytest.raises(ValueError, match=reason):
        await connect(address, **who).__aenter__()


async def test_login_passes_over_gateways_that_are_down_or_full(world):
    async with running() as down:
        pass
    async with running(max_connections=0) as full:
        async with connect([down.url, full.tcp_url, full.url, world.url], name="ann") as ann:
            assert (ann.url, ann.resumes) == (world.url, 0)
        with pytest.raises(LoginRefused, match="full"):
            await connect([full.url, down.url], name="ann").__aenter__()
    with pytest.raises(Unreachable, match=f"{down.url}: Conn.*; {full.tcp_url}: Conn"):
        await connect([down.url, full.tcp_url], name="ann").__aenter__()


async def test_session_moves_to_another_gateway_when_its_own_stops():
    async with running() as first, running() as second:
        async with connect([first.tcp_url, second.url], name="ann") as ann:
            await first.stop()
            second.players, second._tick = first.players, first._tick
            assert await ann.call("echo") == {}
            assert (ann.url, ann.resumes) == (second.url, 1)
        assert ann.ending.code == "logged_out"


async def test_tcp_gateway_that_falls_silent_is_pinged_and_then_given_up(monkeypatch):
    monkeypatch.setattr(sockets, "PING_SECONDS", 0.02)
    heard = asyncio.get_running_loop().create_future()

    async def listen(reader, writer):
        heard.set_result(await reader.read())
        writer.close()

    async with await asyncio.start_server(listen, "127.0.0.1") as server:
        address = f"tcp://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        with pytest.raises(Unreachable, match="no answer to a ping"):
            await connect(address, name="ann").__aenter__()
        assert (await heard).endswith(b"\0\0\0\3" + msgpack.packb([9, 0]))


def test_unknown_tag_is_ignored_but_a_broken_known_message_is_not():
    core = ClientCore(name="ann")
    assert core.receive(msgpack.packb([99, {"new": [1]}, b"thing"])) is None
    for broken in ([1, "welcome"], ["a"], [], 99):
        with pytest.raises(ProtocolError):
            core.receive(msgpack.packb(broken))


async def test_client_tries_to_resume_for_as_long_as_the_grace_period(world, monkeypatch):
    monkeypatch.setattr(connection, "NOTICE_SECONDS", 0.125 - SETTINGS.grace)
    async with connect(world.url, name="ann") as ann:
        await world.stop()
        with pytest.raises(Unreachable, match=r"within 0\.125 s"):
            await drain(ann)


def test_error_does_not_name_its_command_twice():
    assert str(CommandError("say", "failed", "say: why")) == "say: why (failed)"


async def test_client_waits_its_turn_for_longer_than_its_timeout(world, url, monkeypatch):
    monkeypatch.setattr(logins, "LOGINS_AT_ONCE", 0)
    places = []

    async def play():
        async with connect(url, name="ann", login_timeout=1, on_queued=places.append) as ann:
            return ann.connected

    playing = asyncio.create_task(play())
    await until(lambda: len(places) >= 3 or playing.done())
    monkeypatch.setattr(logins, "LOGINS_AT_ONCE", 1)
    assert await playing
    assert (places[:3], places[-1]) == ([1, 1, 1], 0)


async def test_login_tries_again_while_a_gateway_is_too_busy_to_answer(world, monkeypatch):
    real, timeouts = sockets.WebSocket._connect, [TimeoutError(), TimeoutError()]

    async def slow_at_first(socket):
        if timeouts:
            raise timeouts.pop()
        await real(socket)

    monkeypatch.setattr(sockets.WebSocket, "_connect", slow_at_first)
    async with connect(world.url, name="ann") as ann:
        assert (ann.connected, timeouts) == (True, [])


async def test_state_and_figures_of_the_connection_follow_it(world, url):
    states = []
    async with connect(url, name="ann", on_state=states.append) as ann:
        closed = asyncio.create_task(ann.wait_closed())
        await until(lambda: ann.round_trip)
        assert (ann.state, ann.mistake, states) == ("connected", None, [])
        received = ann.bytes_received
        await ann.call("echo", text="x" * 5000)
        assert ann.bytes_received > received + 5000
        await world.stop()
        await until(lambda: states)
        ann.move_to(5, 5)
        assert (ann.state, closed.done(), ann.unapplied_inputs) == ("resuming", False, 1)
        await world.start(world.port)
        await until(lambda: ann.connected and not ann.unapplied_inputs)
    assert ((await closed).code, ann.state) == ("logged_out", "closed")
    assert states == ["resuming", "connected", "closed"]


async def test_pings_can_be_turned_off(world, url, monkeypatch):
    monkeypatch.setattr(sockets, "PING_SECONDS", 0.001)
    async with connect(url, name="ann", ping_interval=0) as ann:
        for _ in range(3):
            await ann.call("echo")
        assert (ann.round_trip, ann.resumes) == (None, 0)


@pytest.mark.parametrize("setting", ["ping_interval", "delay", "teleport_distance"])
@pytest.mark.parametrize("size", [-1, float("nan"), float("inf")])
async def test_impossible_setting_is_named_before_connecting(world, setting, size):
    with pytest.raises(ValueError, match=setting):
        await connect(world.url, name="ann", **{setting: size}).__aenter__()
