"""Runs many bots at once."""

import asyncio
import gc
import random
import secrets
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from ssl import SSLContext
from typing import Any

from gateway.bots.bot import Bot
from gateway.bots.report import BotReport
from gateway.bots.routes import Behaviour, follow, spread, wander
from gateway.bots.trace.tracks import Trace, Track
from gateway.client.errors import Disconnected
from gateway.client.player import connect

JOINS_PER_SECOND = 500
PROGRESS_SECONDS = 0.5


async def run_bots(
    urls: list[str],
    *,
    count: int,
    seconds: float | None,
    trace: Trace | None = None,
    speed: float = 1.0,
    seed: int = 0,
    progress: Callable[[BotReport], object] | None = None,
    token_for: Callable[[str], str] | None = None,
    route: Behaviour = wander,
    ssl: SSLContext | None = None,
) -> BotReport:
    """Play through the gateways at `urls`, spreading the bots evenly over them.

    Without a trace, `count` bots walk by `route` for `seconds` after the last has joined, or until
    cancelled if that is None. With one, each track is a bot and `count` is not used; the trace
    plays at `speed` for `seconds`, or to its end. `progress` gets the report so far twice a second.
    Bots are guests unless `token_for` makes a token from a name. Their errors are in the report.
    """
    if not urls:
        raise ValueError("bots need the URL of at least one gateway")
    if trace is not None:
        count = sum(seconds is None or t.start / speed < seconds for t in trace.tracks)
    swarm = _Swarm(urls, ssl, BotReport(bots=count), token_for)
    try:
        width, height = await swarm.measure_map()
    except Disconnected as error:
        swarm.report.add_error(str(error), swarm.report.bots)
        return swarm.report
    async with asyncio.TaskGroup() as group:
        reporter = group.create_task(swarm.keep_reporting(progress))
        if trace is None:
            await swarm.walk(width, height, seconds, seed, route)
        else:
            await swarm.replay(trace.fitted(width, height).tracks[:count], seconds, speed)
        reporter.cancel()
    gc.unfreeze()
    swarm.update_report()
    return swarm.report


class _Swarm:
    def __init__(
        self,
        urls: list[str],
        ssl: SSLContext | None,
        report: BotReport,
        token_for: Callable[[str], str] | None,
    ) -> None:
        self.report = report
        self._token_for = token_for
        self._urls, self._ssl = urls, ssl
        self._prefix = f"bot-{secrets.token_hex(4)}"  # a name seen before would not start `at`
        self._bots: set[Bot] = set()
        self._started = time.monotonic()

    async def measure_map(self) -> tuple[float, float]:
        """Only a welcome gives the map's size, so one more client logs in and out."""
        for url in self._urls[:-1]:
            with suppress(Disconnected):
                return await self._map_size(url)
        return await self._map_size(self._urls[-1])

    async def walk(
        self, width: float, height: float, seconds: float | None, seed: int, route: Behaviour
    ) -> None:
        joining = self.report.bots
        all_joined = asyncio.Event()

        async def play(number: int, at: tuple[float, float]) -> None:
            nonlocal joining
            await asyncio.sleep(number / JOINS_PER_SECOND)
            async with self._bot(number, at) as bot:
                joining -= 1
                if not joining:
                    all_joined.set()
                await route(bot, width, height, random.Random(f"{seed} {number}"))

        places = spread(self.report.bots, width, height, seed)
        async with asyncio.TaskGroup() as group:
            plays = [group.create_task(play(number, at)) for number, at in enumerate(places)]
            await all_joined.wait()
            gc.freeze()  # a collection that walked through every bot would stall them all
            await self._stop_after(seconds, plays)

    async def replay(self, tracks: tuple[Track, ...], seconds: float | None, speed: float) -> None:
        zero = time.monotonic()

        def trace_time() -> float:
            return (time.monotonic() - zero) * speed

        async def play(number: int, track: Track) -> None:
            await asyncio.sleep((track.start - trace_time()) / speed)
            async with self._bot(number, track.position_at(track.start)) as bot:
                await follow(bot, track, trace_time, speed)

        async with asyncio.TaskGroup() as group:
            plays = [group.create_task(play(number, track)) for number, track in enumerate(tracks)]
            await self._stop_after(seconds, plays)

    async def keep_reporting(self, progress: Callable[[BotReport], object] | None) -> None:
        while progress is not None:
            self.update_report()
            progress(self.report)
            await asyncio.sleep(PROGRESS_SECONDS)

    def update_report(self) -> None:
        self.report.seconds = time.monotonic() - self._started
        for bot in self._bots:
            bot.update_report()

    def _login(self, suffix: object) -> dict[str, Any]:
        name = f"{self._prefix}-{suffix}"
        return {"name": name} if self._token_for is None else {"token": self._token_for(name)}

    async def _map_size(self, url: str) -> tuple[float, float]:
        async with connect(url, ssl=self._ssl, **self._login("scout")) as scout:
            return scout.map_size

    async def _stop_after(self, seconds: float | None, plays: list[asyncio.Task[None]]) -> None:
        _, unfinished = await asyncio.wait(plays, timeout=seconds)
        for play in unfinished:
            play.cancel()

    @asynccontextmanager
    async def _bot(self, number: int, at: tuple[float, float]) -> AsyncIterator[Bot]:
        url = self._urls[number % len(self._urls)]
        bot = Bot(url, self.report, self._ssl, **self._login(number), options={"at": at})
        self._bots.add(bot)
        try:
            await bot.join()
            yield bot
        finally:
            self._bots.remove(bot)
            await bot.leave()
