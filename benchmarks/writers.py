"""Measures several writers on PostgreSQL: `python -m benchmarks.writers`.

First, writer processes serve many regions' typical commits over real links. One more process stands
in for all the regions. Like a region, each has one commit in flight and skips a tick if that is
late. Then a real world runs with its database a long way off, and clients count their frames.
"""

import argparse
import asyncio
import gc
import math
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from multiprocessing import get_context
from multiprocessing.connection import Connection

import psutil
import uvloop

from benchmarks.live import live_world
from benchmarks.store import TICK_RATE, Regions, TypicalRegion, local_server, server_cpu
from cluster.links.driver import Driver, start_clock
from cluster.links.sockets import Links
from cluster.store import join_store, open_store
from cluster.store.batching import BatchingStoreService
from shard.machine import Address, Machine, Message, region_address, writer_address
from shard.messages import WORLD_MESSAGES
from shard.messages.storage import Committed
from shard.settings import WorldSettings
from tests.postgres import Server
from worldshard.client import connect

SETTINGS = WorldSettings("writers")
SECRET = b"a benchmark on loopback"
WARM_UP_SECONDS = 30.0


class TickingRegion(Machine):
    def __init__(self, region: TypicalRegion, answer: Committed, writer: Address) -> None:
        super().__init__()
        self.commits = 0
        self._region, self._writer = region, writer
        self._answer: Committed | None = answer
        self._due = -math.inf

    def receive(self, sender: Address, message: Message, now: float) -> None:
        assert isinstance(message, Committed), message
        self._answer, self.commits = message, self.commits + 1

    def advance(self, now: float) -> float:
        if self._answer is not None and now >= self._due:
            self.send(self._writer, self._region.commit_after(self._answer))
            self._answer, self._due = None, (math.floor(now * TICK_RATE) + 1) / TICK_RATE
        return math.inf if self._answer is None else self._due


def run_writer(number: int, url: str, parent: Connection) -> None:
    async def serve() -> None:
        links, loop = (
            Links(writer_address(number), SECRET, WORLD_MESSAGES),
            asyncio.get_running_loop(),
        )
        parent.send(links.endpoint)
        for address, endpoint in parent.recv():
            links.route(address, endpoint)
        store = join_store(url, SETTINGS, "run")
        service = BatchingStoreService(
            lambda: store, lambda: loop.call_soon_threadsafe(driver.wake)
        )
        gc.freeze()  # as a real writer does
        driver = Driver(service, links, start_clock())
        await driver.ended

    uvloop.run(serve())


async def hold_regions(server: Server, options: argparse.Namespace, local_mail: bool) -> None:
    count, context = options.regions, get_context("spawn")
    with ExitStack() as stack:
        stack.callback(server.clear)
        store = stack.enter_context(closing(open_store(server.url, SETTINGS, count, 0.0, "run")))
        world = Regions(store, count, local_mail)
        links = [
            stack.enter_context(closing(Links(region_address(number), SECRET, WORLD_MESSAGES)))
            for number in range(count)
        ]
        regions, writers = [], []
        for number in range(options.writers):
            ours, theirs = context.Pipe()
            process = context.Process(target=run_writer, args=(number, server.url, theirs))
            process.start()
            stack.callback(process.kill)
            writers.append(psutil.Process(process.pid))
            endpoint, its_links = ours.recv(), links[number :: options.writers]
            ours.send([(link.address, link.endpoint) for link in its_links])
            for link in its_links:
                link.route(writer_address(number), endpoint)
        clock = start_clock()
        gc.freeze()
        for number, link in enumerate(links):
            writer = writer_address(number % options.writers)
            regions.append(TickingRegion(world.regions[number], world.answers[number], writer))
            stack.callback(Driver(regions[-1], link, clock).close)

        def totals() -> list[float]:
            in_writers = sum(sum(writer.cpu_times()[:2]) for writer in writers)
            cpu = in_writers, server_cpu(server), time.process_time()
            return [clock(), *cpu, *(region.commits for region in regions)]

        await asyncio.sleep(WARM_UP_SECONDS)
        before = totals()
        await asyncio.sleep(options.seconds)
        seconds, *grown = (new - old for new, old in zip(totals(), before, strict=True))
        cores, rates = [n / seconds for n in grown[:3]], [n / seconds for n in grown[3:]]
        print(
            f"{count} regions, {'local' if local_mail else 'remote'} mail: "
            f"{sum(rates) / count:.1f} commits a second each, the slowest {min(rates):.1f}. "
            "Cores: writers {:.2f}, server {:.2f}, regions {:.2f}".format(*cores),
            flush=True,
        )


@asynccontextmanager
async def distant(port: int, round_trip: float) -> AsyncIterator[int]:
    """A port of loopback that leads to `port`, with a delay each way."""
    loop = asyncio.get_running_loop()

    async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        on_the_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

        async def deliver() -> None:
            while (item := await on_the_way.get())[1]:
                await asyncio.sleep(item[0] - loop.time())
                writer.write(item[1])
            writer.close()

        delivering = asyncio.create_task(deliver())
        with suppress(ConnectionError):
            while data := await reader.read(1 << 20):
                on_the_way.put_nowait((loop.time() + round_trip / 2, data))
        on_the_way.put_nowait((0.0, b""))
        await delivering

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(forward(reader, far_writer), forward(far_reader, writer))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as listener:
        yield listener.sockets[0].getsockname()[1]


async def count_frames(url: str, seconds: float) -> float:
    async def play(place: list[int]) -> float:
        async with connect(url, name=str(place), options={"at": place}) as client:
            await asyncio.sleep(3)
            first, ticks = client.tick, set()
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    async for frame in client:
                        ticks.add(frame.tick)
            return sum(tick > first for tick in ticks) / seconds

    return min(await asyncio.gather(*(play([x, y]) for x in (500, 1500) for y in (500, 1500))))


async def play_far_from_the_database(server: Server, milliseconds: float) -> None:
    def play(port: int) -> None:
        cluster = {"shards": 4, "store": server.url_at(port), "balance": False}
        with live_world(cluster=cluster, game={"npcs": 4000}) as world:
            rate = uvloop.run(count_frames(world.urls[0], 20))
            print(f"At a round trip of {milliseconds:g} ms: {rate:.1f} frames a second")
            print(*(line for line in world.run("status").splitlines() if "is slow" in line))

    async with distant(server.port, milliseconds / 1000) as port:
        await asyncio.to_thread(play, port)
    server.clear()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--regions", type=int, default=160)
    parser.add_argument("--writers", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=300, help="0 skips the many regions")
    parser.add_argument(
        "--mail", nargs="+", choices=["remote", "local"], default=["remote", "local"]
    )
    parser.add_argument("--round-trip", type=float, default=20, help="milliseconds; 0 skips it")
    options = parser.parse_args()
    with local_server() as server:
        if server is None:
            raise SystemExit("This benchmark needs PostgreSQL's programs.")
        for mail in options.mail if options.seconds else ():
            uvloop.run(hold_regions(server, options, mail == "local"))
        if options.round_trip:
            uvloop.run(play_far_from_the_database(server, options.round_trip))


if __name__ == "__main__":
    main()
