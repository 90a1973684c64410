"""A faulty network between clients and one gateway, as a TCP proxy on loopback."""

import asyncio
import random
from contextlib import suppress

UP, DOWN = "up", "down"


class Link:
    """Its attributes can be changed at any time."""

    def __init__(self, gateway_port, seed):
        self.delay = 0.0
        """Seconds each way, give or take a quarter."""
        self.splits = False
        """Whether bytes are passed on in pieces of random length, down to one."""
        self.refuses = False
        """Whether new connections are closed at once."""
        self.flowing = asyncio.Event()
        """While this is cleared, nothing is delivered and nothing is lost."""
        self.flowing.set()
        self._gateway_port, self._random = gateway_port, random.Random(seed)
        self._connections = {}
        """For the task of each connection, the directions in which it loses everything."""

    async def open(self, ssl=None):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=ssl)
        self.port = self._server.sockets[0].getsockname()[1]

    def close(self):
        self.refuses = True  # a connection may have been accepted and not yet served
        self._server.close()
        self.cut()

    def cut(self):
        """End every connection, with whatever is on its way."""
        for task in self._connections:
            task.cancel()

    def lose(self, *directions):
        """The present connections stay open, and deliver nothing more that way, not even an end."""
        for lost in self._connections.values():
            lost.update(directions)

    async def _serve(self, reader, writer):
        task, writers = asyncio.current_task(), [writer]
        lost = self._connections[task] = set()
        try:
            with suppress(OSError, asyncio.CancelledError):
                if not self.refuses:
                    far = await asyncio.open_connection("127.0.0.1", self._gateway_port)
                    writers.append(far[1])
                    await asyncio.gather(
                        self._carry(reader, far[1], lambda: UP in lost),
                        self._carry(far[0], writer, lambda: DOWN in lost),
                    )
        finally:
            del self._connections[task]
            for each in writers:
                each.transport.abort()

    async def _carry(self, reader, writer, is_lost):
        now, on_the_way = asyncio.get_running_loop().time, asyncio.Queue()

        async def take():
            with suppress(OSError):
                while data := await reader.read(1 << 16):
                    due = now() + self.delay * self._random.uniform(0.75, 1.25)
                    on_the_way.put_nowait((due, data))
            on_the_way.put_nowait((0, b""))

        async def deliver():
            while True:
                due, data = await on_the_way.get()
                await asyncio.sleep(due - now())
                await self.flowing.wait()
                if not data:
                    return is_lost() or writer.close()
                while data and not (is_lost() or writer.is_closing()):
                    size = self._piece(len(data)) if self.splits else len(data)
                    writer.write(data[:size])
                    if data := data[size:]:
                        await asyncio.sleep(0.001)  # or the pieces would be read as one

        await asyncio.gather(take(), deliver())

    def _piece(self, length):
        """Often within a header, and on average long enough to keep up with the frames."""
        return self._random.randint(1, self._random.choice([3, length]))
