"""Real clients of the demo that pay each other across borders, and keep their own books."""

import asyncio
import itertools
import struct
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from random import Random

import msgpack
from websockets.asyncio.client import connect as open_websocket

from worldshard.client import Client, CommandError, connect

STARTING_GOLD = 1000


class Trader:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.last_frame_at = time.monotonic()
        self.longest_silence = 0.0
        self.missing_ticks = self.snapshots = 0
        self.reentries = 0
        """How often an entity left this client's view and was back within three ticks."""

    async def listen(self) -> None:
        tick, left = None, {}
        async for frame in self.client:
            now = time.monotonic()
            self.longest_silence = max(self.longest_silence, now - self.last_frame_at)
            self.last_frame_at = now
            if tick is not None:
                self.missing_ticks += frame.tick - tick - 1
                self.snapshots += frame.snapshot
            tick = frame.tick
            left = {entity: at for entity, at in left.items() if tick - at < 3}
            self.reentries += sum(entity in left for entity in frame.entered)
            left.update(dict.fromkeys(frame.left, tick))


class Market:
    def __init__(self, traders: list[Trader]) -> None:
        self.traders = traders
        self.payments = 0
        self.balances = Counter({trader.client.me.id: STARTING_GOLD for trader in traders})
        """The gold that each player should have, going by the acknowledged payments."""
        self._open = True
        self._trading = asyncio.gather(*(self._trade(t, Random(n)) for n, t in enumerate(traders)))

    async def close(self) -> None:
        """Return when every payment that was begun has been answered."""
        self._open = False
        await self._trading

    async def _trade(self, trader: Trader, random: Random) -> None:
        client, ids = trader.client, list(self.balances)
        while self._open:
            await asyncio.sleep(random.uniform(0, 1))
            client.move_to(*near_a_border(client.map_size, random))
            to, amount = random.choice(ids), random.randint(1, 20)
            with suppress(CommandError):
                await client.call("give", to=to, amount=amount)
                self.balances.update({to: amount})
                self.balances.subtract({client.me.id: amount})
                self.payments += 1

    def take_longest_silence(self) -> float:
        longest = max(trader.longest_silence for trader in self.traders)
        for trader in self.traders:
            trader.longest_silence = 0.0
        return longest

    async def wait_for_frames(self) -> None:
        """Return once every client has had a new frame."""
        since = time.monotonic()
        while any(trader.last_frame_at < since for trader in self.traders):  # noqa: ASYNC110
            await asyncio.sleep(0.05)

    async def wrong_balances(self, patience: float = 30.0) -> dict[int, int]:
        """Each player's gold minus its expected balance, for those who still differ in the end."""
        deadline = time.monotonic() + patience
        while True:
            players = (trader.client.me for trader in self.traders)
            over = {me.id: me.props["gold"] - self.balances[me.id] for me in players}
            if not any(over.values()) or time.monotonic() > deadline:
                return {player: amount for player, amount in over.items() if amount}
            await asyncio.sleep(0.1)


def near_a_border(size: tuple[float, float], random: Random) -> tuple[float, float]:
    along, across = random.random(), random.uniform(-12, 12)
    if random.random() < 0.5:
        return size[0] / 2 + across, along * size[1]
    return along * size[0], size[1] / 2 + across


@asynccontextmanager
async def market(urls: list[str], count: int, size: tuple[float, float]) -> AsyncIterator[Market]:
    """Traders, who pay each other until the market is closed."""
    async with AsyncExitStack() as stack:

        async def join(number: int) -> Trader:
            first = number % len(urls)
            options = {"at": near_a_border(size, Random(number))}
            login = connect(urls[first:] + urls[:first], name=f"trader {number}", options=options)
            return Trader(await stack.enter_async_context(login))

        traders = await asyncio.gather(*map(join, range(count)))
        trading = Market(traders)
        listening = [asyncio.create_task(trader.listen()) for trader in traders]
        try:
            yield trading
        finally:
            for task in (trading._trading, *listening):
                task.cancel()
            await asyncio.gather(*(trader.client.close() for trader in traders))


async def owners(
    url: str, population: int, patience: float = 30.0, token: str | None = None
) -> Counter[int]:
    """How many regions own each entity, by an inspector's surveys.

    Regions survey on different ticks, so a round in which somebody changed owner does not count.
    """
    deadline, latest = time.monotonic() + patience, {}
    async with open_websocket(url, proxy=None, max_size=None) as inspector:
        hello = {"inspect": True} | ({"token": token} if token else {})
        await inspector.send(msgpack.packb([3, 1, hello]))
        async for data in inspector:
            tag, region, *rest = msgpack.unpackb(data)
            if tag == 12:
                dots = struct.iter_unpack("<QffffHH", rest[3])
                latest[region] = [dot[0] for dot in dots if not dot[6] & 1]
            counts = Counter(itertools.chain(*latest.values()))
            if counts.total() == len(counts) == population or time.monotonic() > deadline:
                return counts
    raise ConnectionError("the inspector was closed")
