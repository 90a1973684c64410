"""Watches memory and the store while clients come and go: `python -m benchmarks.soak`.

The built-in demo is played by 200 clients at a time, out of 2,000 accounts. Each stays for 5 to
30 s, and walks, talks, teleports and pays others, whether they are there or not.
"""

import argparse
import asyncio
import time
from collections import Counter, defaultdict
from contextlib import suppress
from random import Random
from statistics import median

import psutil
import uvloop

from benchmarks.figures import show
from benchmarks.live import LiveWorld, live_world
from worldshard.client import Client, CommandError, connect

ONLINE, ACCOUNTS = 200, 2000
SAMPLES, PARTS = 120, 4
MAX_GROWTH = 1.03
"""The highest allowed ratio of a size in the last part of the run to that in the part before."""


async def act(client: Client, known: list[int], random: Random) -> None:
    x, y = (random.uniform(0, side) for side in client.map_size)
    client.move_to(x, y)
    with suppress(CommandError):
        match random.randrange(6):
            case 0:
                await client.call("teleport", x=x, y=y)
            case 1:
                await client.call("say", text="hello")
            case 2:
                await client.call("give", to=random.choice(known), amount=1)


async def come_and_go(url: str, slot: int, known: list[int], counts: Counter[str]) -> None:
    random = Random(slot)
    await asyncio.sleep(random.uniform(0, 5))
    while True:
        async with connect(
            url, name=f"player {random.randrange(slot, ACCOUNTS, ONLINE)}"
        ) as client:
            counts["logins"] += 1
            if client.me.id not in known:
                known.append(client.me.id)
            for _ in range(random.randint(5, 30)):
                await asyncio.sleep(1)
                await act(client, known, random)


def sample(world: LiveWorld) -> Counter[str]:
    """Megabytes of the store's files, and of each member's memory without its mapped files.

    The kernel drops idle pages of mapped files, which would hide a leak.
    """
    names, sizes = world.names(), Counter[str]()
    for process in world.processes():
        with suppress(psutil.NoSuchProcess):
            memory, name = process.memory_info(), names.get(process.pid, "Ray and the spare")
            sizes[name] += (memory.rss - memory.shared) / 1e6
    files = (world.folder / "state" / name for name in ("world.db", "world.db-wal"))
    sizes["the store's files"] = sum(file.stat().st_size for file in files) / 1e6
    return sizes


async def soak(world: LiveWorld, seconds: float) -> None:
    known, counts, series = [], Counter[str](), defaultdict(list)
    url, began = world.urls[0], time.monotonic()
    async with asyncio.TaskGroup() as group:
        slots = [group.create_task(come_and_go(url, n, known, counts)) for n in range(ONLINE)]
        for number in range(1, SAMPLES + 1):
            await asyncio.sleep(began + seconds * number / SAMPLES - time.monotonic())
            for name, size in (await asyncio.to_thread(sample, world)).items():
                series[name].append(size)
        for slot in slots:
            slot.cancel()
    restarts = world.restarts()
    print(f"{counts['logins']:,} logins of {len(known):,} accounts, and {restarts} restarts.")
    print("The last quarter over the third, and each quarter's median in MB:")
    for name, sizes in sorted(series.items()):
        step = len(sizes) // PARTS
        parts = [median(sizes[part * step :][:step]) for part in range(PARTS)]
        show(
            name,
            parts[-1] / parts[-2],
            most=MAX_GROWTH,
            beside=" ".join(f"{p:7.1f}" for p in parts),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20.0)
    minutes = parser.parse_args().minutes
    with live_world(game={"npcs": 2000}) as world:
        uvloop.run(soak(world, 60 * minutes))


if __name__ == "__main__":
    main()
