"""Times a command that asks a service, on a real world: `python -m benchmarks.asking`.

A client in each of four regions asks each of four services in turn, and calls again as soon as it
has a result. So a call waits almost a whole tick before its command runs.
"""

import asyncio
import time
from statistics import median, quantiles

import uvloop

from benchmarks.figures import show
from benchmarks.games import bank
from benchmarks.live import live_world
from benchmarks.store import local_server
from worldshard.client import connect

CALLS = 48


async def time_calls(url: str, place: list[int]) -> list[float]:
    async with connect(url, name=str(place), options={"at": place}) as client:
        times = []
        for number in range(4 + CALLS):
            began = time.perf_counter()
            await client.call("deposit", branch=str(number % 4))
            times.append(1000 * (time.perf_counter() - began))
        return times[4:]  # the first calls have made the services


async def play(url: str) -> list[float]:
    clients = (time_calls(url, [x, y]) for x in (500, 1500) for y in (500, 1500))
    return [each for times in await asyncio.gather(*clients) for each in times]


def measure(name: str, **cluster: str) -> None:
    with live_world(world={"game": bank.__file__}, cluster=cluster) as world:
        world.wait_for(lambda status: status["spares"])
        times = uvloop.run(play(world.urls[0]))
    beside = f"{median(times):.0f} ms; nine in ten within {quantiles(times, n=10)[-1]:.0f} ms"
    show(f"ticks for an ask on {name}, median", round(median(times) / 50, 1), most=3, beside=beside)


def main() -> None:
    measure("SQLite")
    with local_server() as server:
        if server:
            measure("PostgreSQL", store=server.url)


if __name__ == "__main__":
    main()
