"""Times how borders follow a crowd in a world of real processes: `python -m benchmarks.balance`.

Clients all over a map of four regions teleport into one corner, and walk about there.
"""

import asyncio
import time
from collections import deque
from contextlib import AsyncExitStack
from random import Random
from statistics import fmean

import uvloop

from benchmarks.figures import show
from benchmarks.live import LiveWorld, live_world
from gateway.server.quotas import raise_file_limit
from worldshard.client import Client, connect

SIDE, CORNER, CLIENTS = 2000, 600, 600
SECONDS, WINDOW_SECONDS = 90, 5
STRIDE = 20
BALANCED_RATIO = 1.1
"""The regions count as balanced once the highest load is at most this many times the mean."""


async def walk(client: Client, random: Random, limit: list[float]) -> None:
    """Turn once a second. Walks to random places would gather in the middle, and add load."""
    await asyncio.sleep(random.random())
    while True:
        goal = (axis + random.uniform(-STRIDE, STRIDE) for axis in client.me.position[:2])
        client.move_to(*(min(max(axis, 0), limit[0]) for axis in goal))
        await asyncio.sleep(1)


async def watch(world: LiveWorld) -> None:
    began, recent = time.monotonic(), deque(maxlen=WINDOW_SECONDS)
    balanced_at, moved_at, version = float("inf"), 0.0, None
    while (seconds := time.monotonic() - began) < SECONDS:
        await asyncio.sleep(1)
        status = await asyncio.to_thread(world.status)
        recent.append([region["load"] for region in status["regions"]])
        loads = [fmean(each) for each in zip(*recent, strict=True)]
        ratio = max(loads) / fmean(loads)
        if status["map_version"] != version:
            version, moved_at = status["map_version"], seconds
        if ratio <= BALANCED_RATIO and seconds > WINDOW_SECONDS:
            balanced_at = min(balanced_at, seconds)
        if round(seconds) % 5 == 0:
            print(
                f"{seconds:4.0f} s, map {version}: {ratio:.2f} times the mean of {fmean(loads):.0%}"
            )
    show("seconds until within 10% of the mean", balanced_at, most=30)
    show(f"seconds at rest, at the end of {SECONDS}", SECONDS - moved_at)


async def gather_in_a_corner(world: LiveWorld) -> None:
    random, url, limit = Random(0), world.urls[0], [float(SIDE)]
    async with AsyncExitStack() as stack:
        logins = (connect(url, name=f"player {number}") for number in range(CLIENTS))
        clients = await asyncio.gather(*map(stack.enter_async_context, logins))
        walks = [asyncio.create_task(walk(client, random, limit)) for client in clients]
        await asyncio.sleep(10)
        limit[0] = CORNER
        places = ({axis: random.uniform(0, CORNER) for axis in "xy"} for _ in clients)
        await asyncio.gather(*(client.call("teleport", **next(places)) for client in clients))
        await watch(world)
        for each in walks:
            each.cancel()
        await asyncio.wait(walks)
        await asyncio.gather(*(client.close() for client in clients))


def main() -> None:
    raise_file_limit(2 * CLIENTS)
    with live_world(world={"width": SIDE, "height": SIDE}, game={"npcs": 2000}) as world:
        world.wait_for(lambda status: status["spares"])
        uvloop.run(gather_in_a_corner(world))


if __name__ == "__main__":
    main()
