"""Kills and pauses a real world's processes while clients trade: `python -m benchmarks.chaos`.

It exits with 1 if a payment was lost or doubled, or an entity does not have exactly one owner.
"""

import argparse
import asyncio
import contextlib
import signal
import sys
from collections import defaultdict
from random import Random
from statistics import median

import psutil
import uvloop

from benchmarks.live import LiveWorld, Status, live_world
from benchmarks.traders import Market, market, owners

SIZE = 2000.0, 2000.0
TARGETS = {("region", "killed"): 1.5, ("region", "hung"): 4.0}


def members(status: Status) -> list[tuple[str, int]] | None:
    """Each member's role and process id, or None until all are running and a spare is ready."""
    everyone = [
        *(("region", region) for region in status["regions"]),
        *(("gateway", gateway) for gateway in status["gateways"]),
        *(("store", writer) for writer in status["writers"]),
        ("coordinator", status["coordinator"]),
    ]
    if status["spares"] and all(member["state"] == "running" for _, member in everyone):
        return [(role, member["pid"]) for role, member in everyone]
    return None


async def inject_fault(world: LiveWorld, trading: Market, random: Random) -> tuple[str, str, float]:
    """Return the victim's role, the fault, and the longest that any client then had no frame.

    A paused process continues before the world replaces it, and a hung one never continues.
    """
    role, pid = random.choice(await asyncio.to_thread(world.wait_for, members))
    fault, victim = random.choice(["killed", "killed", "hung", "paused"]), psutil.Process(pid)
    trading.take_longest_silence()
    victim.send_signal(signal.SIGKILL if fault == "killed" else signal.SIGSTOP)
    if fault == "paused":
        await asyncio.sleep(1.0)
        with contextlib.suppress(psutil.NoSuchProcess):
            victim.send_signal(signal.SIGCONT)
    await asyncio.sleep(0.2)
    await trading.wait_for_frames()
    return role, fault, trading.take_longest_silence()


async def play(world: LiveWorld, options: argparse.Namespace) -> bool:
    pauses, random = defaultdict(list), Random(options.seed)
    async with market(world.urls, options.clients, SIZE) as trading:
        for number in range(options.faults):
            role, fault, pause = await inject_fault(world, trading, random)
            pauses[role, fault].append(pause)
            print(f"{number + 1:3} {role} {fault}: {pause:.2f} s", file=sys.stderr)
        await trading.close()
        wrong = await trading.wrong_balances()
        total = sum(trader.client.me.props["gold"] for trader in trading.traders)
        population = options.npcs + options.clients
        counts = await owners(world.urls[0], population)

    print(f"{'the longest that any client had no frame':42}faults  median   worst  target")
    for (role, fault), times in sorted(pauses.items()):
        figures = f"{len(times):6}{median(times):8.2f}{max(times):8.2f}"
        print(f"{role + ' ' + fault:42}{figures}{TARGETS.get((role, fault), ''):>8}")
    print(f"{trading.payments} payments acknowledged; {len(wrong)} balances differ from the books")
    print(f"{total} gold of {trading.balances.total()}")
    print(f"{sum(n == 1 for n in counts.values())} entities of {population} have exactly one owner")
    return not wrong and counts.total() == len(counts) == population


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in [("faults", 50), ("clients", 200), ("npcs", 20_000), ("seed", 0)]:
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--store", default="state/world.db", help="or a postgresql:// URL")
    options = parser.parse_args()
    cluster = {"shards": 4, "gateways": 2, "store": options.store, "balance": False}
    with live_world(cluster=cluster, game={"npcs": options.npcs}) as world:
        sys.exit(not uvloop.run(play(world, options)))


if __name__ == "__main__":
    main()
