"""A TCP client written from the protocol page, which shares no code with the gateway."""

import asyncio
from contextlib import asynccontextmanager

import msgpack


def framed(*message):
    data = msgpack.packb(message)
    return len(data).to_bytes(4, "big") + data


class TcpPeer:
    def __init__(self, reader, writer):
        self.reader, self.writer, self.write = reader, writer, writer.write

    async def read(self):
        size = int.from_bytes(await self.reader.readexactly(4), "big")
        return msgpack.unpackb(await self.reader.readexactly(size))

    async def next(self, tag):
        while (message := await self.read())[0] != tag:
            pass
        return message

    async def greet(self, name="ann"):
        """Return "welcome", or the goodbye's code."""
        self.write(framed(3, 1, {"name": name}))
        answer = await self.read()
        return "welcome" if answer[0] == 1 else answer[1]


@asynccontextmanager
async def tcp_peer(world, source="127.0.0.1", **settings):
    reader, writer = await asyncio.open_connection(
        "127.0.0.1", world.port, local_addr=(source, 0), **settings
    )
    try:
        yield TcpPeer(reader, writer)
    finally:
        writer.transport.abort()
