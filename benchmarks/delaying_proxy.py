"""A TCP proxy on loopback that delays both ways, as a distant network does."""

import asyncio
import random
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Self


class DelayingProxy:
    """Each read is held for half the round trip, give or take `jitter`, and none overtakes."""

    def __init__(
        self, port: int, round_trip: float = 0.15, jitter: float = 0.02, seed: int = 0
    ) -> None:
        self._target, self._random = port, random.Random(seed)
        self._delays = round_trip / 2 - jitter, round_trip / 2 + jitter
        self._writers: set[asyncio.StreamWriter] = set()
        self._flowing = asyncio.Event()
        self._flowing.set()

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        self.cut()
        await self._server.wait_closed()

    def cut(self) -> None:
        """Drop every connection, with whatever is on its way."""
        while self._writers:
            self._writers.pop().transport.abort()

    @contextmanager
    def stalled(self) -> Iterator[None]:
        """Meanwhile nothing is delivered, and nothing is lost."""
        self._flowing.clear()
        try:
            yield
        finally:
            self._flowing.set()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ConnectionError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target)
            self._writers |= {writer, far_writer}
            await asyncio.gather(self._relay(reader, far_writer), self._relay(far_reader, writer))
            self._writers -= {writer, far_writer}

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        clock = asyncio.get_running_loop().time
        held: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

        async def read() -> None:
            with suppress(ConnectionError):
                while data := await reader.read(65536):
                    held.put_nowait((clock() + self._random.uniform(*self._delays), data))
            held.put_nowait((0, b""))

        async def write() -> None:
            while True:
                due, data = await held.get()
                await asyncio.sleep(due - clock())
                await self._flowing.wait()
                if not data or writer.is_closing():
                    return
                writer.write(data)

        with closing(writer):
            reading = asyncio.create_task(read())
            await write()
            reading.cancel()
