"""Clients for a gateway on loopback: well-behaved ones, and ones that stall, flood or send junk."""

import asyncio
import contextlib
import itertools
import random
import socket

from msgspec.msgpack import encode

from gateway.client.connection import ClientConnection
from gateway.client.core import ClientCore, Frame
from gateway.transport.framing import length_prefixed

UPGRADE = (
    b"GET / HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)


def masked(payload: bytes, head: int = 0x82) -> bytes:
    """A short WebSocket frame, whose mask is zero."""
    return bytes([head, 0x80 | len(payload), 0, 0, 0, 0]) + payload


def opening_bytes(name: str, websocket: bool) -> bytes:
    hello = encode([3, 1, {"name": name}])
    return UPGRADE + masked(hello) if websocket else length_prefixed(hello)


class GoodClient:
    """A real client, which notes the ticks that it gets."""

    def __init__(self, port: int, number: int) -> None:
        self.ticks: list[int] = []
        self.snapshots = 0
        self.arrived = asyncio.Event()
        url = f"{'tcp' if number % 2 else 'ws'}://127.0.0.1:{port}"
        core = ClientCore(name=f"good-{number}")
        self.connection = ClientConnection(url, core)
        self.connection.on_frame, self.connection.on_end = self._note, lambda _: None

    @property
    def missed(self) -> int:
        return self.ticks[-1] - self.ticks[0] + 1 - len(self.ticks)

    def _note(self, frame: Frame) -> None:
        self.ticks.append(frame.tick)
        self.snapshots += frame.snapshot
        self.arrived.set()


BAD_CLIENTS = {
    "stalls on WebSocket": (opening_bytes("stall", True), b""),
    "stalls on TCP": (opening_bytes("stall", False), b""),
    "stalls in the handshake": (UPGRADE[:40], b""),
    "floods messages on WebSocket": (opening_bytes("flood", True), masked(encode([6, 0])) * 4000),
    "floods pings on TCP": (opening_bytes("flood", False), length_prefixed(encode([9, 0])) * 4000),
    "floods WebSocket pings": (opening_bytes("flood", True), masked(b"", 0x89) * 4000),
    "floods empty fragments": (
        opening_bytes("flood", True) + masked(b"", 2),
        masked(b"", 0) * 4000,
    ),
    "sends junk messages": (opening_bytes("junk", False), length_prefixed(b"\xc1junk") * 4000),
    "sends junk frames": (opening_bytes("junk", True), random.Random(1).randbytes(32_000)),
    "sends an endless request": (b"GET /", b"a" * 32_000),
}
"""What each kind sends first, and then over and over. None of them reads."""


async def run_bad_clients(port: int, count: int) -> None:
    """Until cancelled. Each connects again as soon as it finds itself cut off."""
    async with asyncio.TaskGroup() as group:
        for opening, flood in itertools.islice(itertools.cycle(BAD_CLIENTS.values()), count):
            group.create_task(_run_bad_client(port, opening, flood))


async def _run_bad_client(port: int, opening: bytes, flood: bytes) -> None:
    loop = asyncio.get_running_loop()
    while True:
        with socket.socket() as peer, contextlib.suppress(OSError):
            peer.setblocking(False)
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16_384)
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65_536)
            await loop.sock_connect(peer, ("127.0.0.1", port))
            await loop.sock_sendall(peer, opening)
            while flood:
                await loop.sock_sendall(peer, flood)
                await asyncio.sleep(0)
            await asyncio.sleep(15)
        await asyncio.sleep(0.01)
