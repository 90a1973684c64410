"""A real gateway, in front of a cheap stand-in for the store and one region."""

import asyncio
import math
import os
import time
from dataclasses import dataclass

import msgspec

from gateway.server import Options, serve
from gateway.sessions import Sessions
from gateway.sessions.relay import HEAD
from shard.frames.layout import FRAME, MOTION
from shard.machine import STORE, region_address
from shard.messages import players
from shard.settings import WorldSettings

SETTINGS = WorldSettings(tick_rate=20)

STALLER_FRAME_BYTES = 30_000
"""For guests whose names start with "stall", so that their buffers fill within a second."""


@dataclass(slots=True)
class StubPlayer:
    frame_bytes: int
    previous: int = players.SNAPSHOT


def frame(tick: int, size: int, snapshot_for: int | None = None) -> bytes:
    states = [] if snapshot_for is None else [[snapshot_for, bytes(MOTION.size), "Hero", {}]]
    events = [[0, "noise", {"data": bytes(size - 32)}]]
    items = [FRAME, tick, 0, bool(states), [], states, b"", [], events, [], [], []]
    return msgspec.msgpack.encode(items)


class StubWorld:
    """It wakes and times its sessions as the cluster's driver does."""

    def __init__(self, frame_bytes: int = 300) -> None:
        self.sessions = Sessions(SETTINGS, os.urandom)
        self.tick = 1000
        self._frame_bytes = frame_bytes
        self._accounts: list[str] = []
        self._players: dict[int, StubPlayer] = {}
        self._decoder = msgspec.msgpack.Decoder(players.Frames)
        self._loop = asyncio.get_running_loop()
        self._woken = False
        self._timer: asyncio.TimerHandle | None = None

    async def __aenter__(self) -> "StubWorld":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._server.close()
        self._advance()

    async def listen(self, options: Options | None = None) -> int:
        self._server = await serve(
            self.sessions,
            "127.0.0.1",
            0,
            clock=time.monotonic,
            wake=self._wake,
            healthy=lambda: True,
            options=options,
        )
        return self._server.port

    def next_batch(self) -> bytes:
        """The region's work: one frame for each player, as it would come over a link."""
        tick = self.tick = self.tick + 1
        usual = {size: frame(tick, size) for size in (self._frame_bytes, STALLER_FRAME_BYTES)}
        heads, data = bytearray(), bytearray()
        for entity, player in self._players.items():
            size, fresh = player.frame_bytes, player.previous == players.SNAPSHOT
            data += frame(tick, size, entity) if fresh else usual[size]
            heads += HEAD.pack(entity, 1, player.previous, 0, 0, len(data))
            player.previous = tick
        return msgspec.msgpack.encode(players.Frames(tick, bytes(heads), bytes(data), []))

    def deliver(self, batch: bytes) -> None:
        self.sessions.receive(region_address(0), self._decoder.decode(batch), time.monotonic())
        self._advance()

    async def keep_ticking(self) -> None:
        """Like a region, it skips the ticks that it is too late for."""
        while True:
            await asyncio.sleep(-time.monotonic() % SETTINGS.tick_seconds + 0.001)
            self.deliver(self.next_batch())

    def _wake(self) -> None:
        if not self._woken:
            self._woken = True
            self._loop.call_soon(self._advance)

    def _advance(self) -> None:
        self._woken, now = False, time.monotonic()
        wait = self.sessions.advance(now) - now
        for _, message in self.sessions.take_outbox():
            self._take(message, now)
        if self._timer is not None:
            self._timer.cancel()
        if wait < math.inf and self.sessions.accepting:
            self._timer = self._loop.call_later(max(0.0, wait) + 0.001, self._advance)

    def _take(self, message: object, now: float) -> None:
        if isinstance(message, players.LoginRequest):
            self._accounts.append(message.account or "")
            answer = players.LoggedIn(message.nonce, len(self._accounts), 1, 1, 0)
            self.sessions.receive(STORE, answer, now)
            self._wake()
        elif isinstance(message, players.Inputs):
            for attach in message.attaches:
                stalls = self._accounts[attach.entity - 1].startswith(
                    f"{players.GUEST_PREFIX}stall"
                )
                size = STALLER_FRAME_BYTES if stalls else self._frame_bytes
                self._players[attach.entity] = StubPlayer(size)
            for detach in message.detaches:
                self._players.pop(detach.entity, None)
