"""What an operator learns of clients that are refused."""

import asyncio
import logging

from gateway.server import connection, refusals
from tests.gateway.fake_world import until
from tests.gateway.tcp_peer import framed, tcp_peer
from tests.gateway.test_server import status


async def test_refusals_are_all_counted_and_logged_sparingly_with_no_clients_text(
    world, caplog, monkeypatch
):
    caplog.set_level(logging.INFO, "worldshard.gateway")
    monkeypatch.setattr(refusals, "QUIET_SECONDS", 1e6)
    world.healthy, stats = False, world.sessions.stats
    assert await status(world, "/healthz") == 503
    for _ in range(3):
        assert await status(world, "/private") == 404
        async with tcp_peer(world) as peer:
            peer.write(framed(3, 1, {"token": "private"}))
            await peer.next(2)
    monkeypatch.setattr(connection, "HANDSHAKE_SECONDS", 0.01)
    _, silent = await asyncio.open_connection("127.0.0.1", world.port)
    await until(lambda: stats.unanswered_refusals)
    silent.close()
    counted = stats.http_refusals, stats.goodbyes, stats.unanswered_refusals
    assert counted == ({"404": 3}, {"unauthorized": 3}, {"timeout": 1})
    codes = "HTTP 404", "unauthorized", "timeout, closed with no answer"
    assert caplog.messages == [f"refused 127.0.0.1: {code}" for code in codes]
