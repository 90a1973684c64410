"""Deploys again and again while clients trade: `python -m benchmarks.deploy`.

It exits with 1 if a payment or an entity was lost or doubled, or a process was replaced.
"""

import argparse
import asyncio
import inspect
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import uvloop

from benchmarks.live import LiveWorld, live_world
from benchmarks.traders import market, owners
from shard.builtin_games import demo

SIZE = 2000.0, 2000.0


def write_version(game: Path, number: int) -> None:
    """The demo, behind a number of unused classes that shifts the numbers of its own."""
    unused = "".join(f"class Unused{n}(Entity):\n    pass\n" for n in range(number % 3))
    game.write_text(f"from worldshard import Entity\n{unused}{inspect.getsource(demo)}# {number}\n")


def resources(world: LiveWorld) -> tuple[float, int, int]:
    """The megabytes, open files and threads of all the world's processes."""
    every = world.processes()
    megabytes = sum(process.memory_info().rss for process in every) / 1e6
    return megabytes, sum(p.num_fds() for p in every), sum(p.num_threads() for p in every)


async def play(world: LiveWorld, game: Path, options: argparse.Namespace) -> bool:
    pauses, durations, used = [], [], []
    async with market(world.urls, options.clients, SIZE) as trading:
        await asyncio.to_thread(world.wait_for, lambda status: status["spares"] >= 2)
        await asyncio.sleep(3)
        names = world.names()
        for number in range(1, options.deploys + 1):
            write_version(game, number)
            trading.take_longest_silence()
            began = time.monotonic()
            await asyncio.to_thread(world.run, "deploy")
            durations.append(time.monotonic() - began)
            await asyncio.sleep(1.5)
            pauses.append(trading.take_longest_silence())
            used.append(resources(world))
            seen = sum(len(trader.client.entities) for trader in trading.traders)
            line = f"{number:3} {pauses[-1]:.2f} s, {used[-1][0]:.0f} MB, {seen} in all views"
            print(line, file=sys.stderr)
        await trading.close()
        wrong = await trading.wrong_balances()
        population = options.npcs + options.clients
        counts = await owners(world.urls[0], population)
        world.check_undisturbed(names)

    print(
        f"the longest without a frame: median {median(pauses):.2f} s, worst {max(pauses):.2f} (1)"
    )
    print(f"the command took {median(durations):.1f} s")
    for number in sorted({min(5, len(used)), len(used)}):
        megabytes, files, threads = used[number - 1]
        print(f"after {number} deploys: {megabytes:.0f} MB, {files} files, {threads} threads")
    print(f"{trading.payments} payments acknowledged; {len(wrong)} balances differ from the books")
    print(f"{sum(n == 1 for n in counts.values())} entities of {population} have exactly one owner")
    return not wrong and counts.total() == len(counts) == population


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in [("deploys", 50), ("clients", 200), ("npcs", 20_000)]:
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_version(game := Path(folder, "market.py"), 0)
        tables = {"world": {"game": str(game)}, "game": {"npcs": options.npcs}}
        with live_world(**tables, cluster={"shards": 4, "balance": False}) as world:
            sys.exit(not uvloop.run(play(world, game, options)))


if __name__ == "__main__":
    main()
