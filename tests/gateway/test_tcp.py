"""Length-prefixed TCP, on the WebSocket's port."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.server import connection, listener
from gateway.transport.framing import LengthPrefixReader, length_prefixed
from tests.gateway.fake_world import until
from tests.gateway.tcp_peer import framed, tcp_peer
from worldshard.client import connect


@given(st.lists(st.binary(max_size=20)), st.integers(1, 30))
def test_messages_do_not_depend_on_how_the_stream_is_cut(messages, step):
    stream, reader = b"".join(map(length_prefixed, messages)), LengthPrefixReader(20)
    pieces = [stream[at : at + step] for at in range(0, len(stream), step)]
    assert [message for piece in pieces for message in reader.add(piece)] == messages


async def test_client_written_from_the_protocol_page_can_play(world):
    async with connect(world.url, name="bob") as bob, tcp_peer(world) as ann:
        assert await ann.greet() == "welcome"
        ann.write(framed(5, 1, "echo", {"a": bytes(8000)}) + framed(9, 4))
        while not (results := (await ann.next(0))[9]):
            pass
        assert results == [[1, None, {"a": bytes(8000)}]]
        await until(lambda: bob.entities)
        ann.write(framed(7))
        assert (await ann.next(2))[1] == "logged_out"
        assert await ann.reader.read() == b""


@pytest.mark.parametrize(
    ("data", "code"),
    [
        ((8193).to_bytes(4, "big"), "too_big"),
        ((14).to_bytes(4, "little"), "too_big"),
        (bytes(4), "bad_message"),
        (b"\0\0\0\1\xc1" * 5000, "bad_message"),
        (framed(3, 1, {"name": "ann"}) + framed(6, 0) * 5000, "too_fast"),
    ],
    ids=["large", "little-endian", "empty", "junk", "flood"],
)
async def test_bad_stream_gets_its_reason(world, data, code):
    async with tcp_peer(world) as bad:
        bad.write(data)
        assert (await bad.next(2))[1] == code


async def test_silent_link_is_pinged_and_kept_only_if_it_answers(world):
    async with tcp_peer(world) as ann:
        await ann.greet()
        (served,) = world.connections
        world.sweep_after(listener.PING_SECONDS)
        ann.write(framed(10, (await ann.next(9))[1]))
        await until(lambda: not served.pinged)
        world.sweep_after(listener.PING_SECONDS)
        assert await ann.next(9) == [9, 2]
        world.sweep_after(listener.PING_SECONDS)
        assert (await ann.next(2))[1] == "timeout"


async def test_python_client_answers_a_ping(world):
    async with connect(world.tcp_url, name="ann"):
        (served,) = world.connections
        served.pinged = True
        served.receiver.ping()
        await until(lambda: not served.pinged)


async def test_client_that_stops_reading_costs_a_bounded_buffer_and_recovers(world):
    async with tcp_peer(world) as slow:
        await slow.greet("slow")
        assert (await slow.next(0))[3]
        world.padding["slow"] = 300_000
        await until(lambda: world.sessions.stats.dropped > 3)
        (served,) = world.connections
        assert served.transport.get_write_buffer_size() < connection.PAUSE_AT_BYTES + 301_000
        world.padding.clear()
        while not (await slow.next(0))[3]:
            pass
