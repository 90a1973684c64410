"""The arena in Chromium, at a round trip of 150 ms with jitter: `python -m benchmarks.arena`.

The borders of its four regions are at x = 80 and y = 48.
"""

import argparse
import asyncio
import itertools
import random
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.arena_players import (
    BrowserPlayer,
    browser_player,
    is_behind_wall,
    running_arena,
    save,
    strafing,
)
from benchmarks.delaying_proxy import DelayingProxy
from benchmarks.dev_process import DevProcess
from benchmarks.figures import show

LAP = ("wd", 1.7), ("s", 2.8), ("sa", 1.7), ("w", 2.0)
"""From (72, 40): along two walls, and over a border four times."""

DUELS = {
    "on one shard": ((14, 30), (34, 26), (34, 40)),
    "across a border": ((68, 44), (88, 40), (88, 56)),
    "while running too": ((70, 44), (90, 40), (90, 56)),
    "at a wall's end": ((90, 22), (86, 36), (104, 36)),
}
"""Where the shooter starts, and the ends of the target's run."""


async def measure_presses(player: BrowserPlayer) -> None:
    await player.join("presser", (80, 48))
    rng = random.Random(0)
    cases = ("from rest", "dsaw", 0.15), ("in a turn", "dsaw", 0), ("reversing", "dada", 0)
    for name, keys, pause in cases:
        for key in keys * 6:
            await player.hold(key, rng.uniform(0.12, 0.25))
            await asyncio.sleep(pause)
        pictures = await player.take("presses")
        # The picture after a reversal still has the way that was run since the one before.
        most = None if name == "reversing" else 1
        show(f"pictures until it moves, {name}", max(pictures), most, beside=f"of {len(pictures)}")


async def measure_corrections(player: BrowserPlayer, proxy: DelayingProxy, dev: DevProcess) -> None:
    async def cut() -> None:
        proxy.cut()

    async def run_lap() -> None:
        for keys, seconds in LAP:
            await player.hold(keys, seconds)

    cases = {"": None, ", with a resume": cut, ", with a save": lambda: save(dev)}
    for number, (name, disturb) in enumerate(cases.items()):
        await player.join(f"runner{number}", (72, 40))
        lap = asyncio.create_task(run_lap())
        for _ in range(2 if disturb else 0):
            await asyncio.sleep(2.2)
            await disturb()
        await lap
        await player.come_to_rest()
        sizes = await player.take("corrections")
        resumes = await player.page.evaluate("probe.client.resumes")
        show(
            f"correction{name}", max(sizes), 0.05, beside=f"{len(sizes)} frames, {resumes} resumes"
        )


async def measure_shots(player: BrowserPlayer, proxy: DelayingProxy, count: int) -> None:
    async def run_about() -> None:
        for key in itertools.cycle("sw"):
            await player.hold(key, 0.5)

    corrections = []
    for number, (name, (at, start, end)) in enumerate(DUELS.items()):
        await player.join(f"shooter{number}", at)
        async with strafing(proxy, f"target{number}", start, end) as target:
            await asyncio.sleep(2)  # for the clients to measure their jitter
            running = asyncio.create_task(run_about() if "running" in name else asyncio.sleep(0))
            shots = await player.shoot_at(target.client.id, count)
            running.cancel()
            corrections += target.corrections
        if "wall" in name:
            hidden = [shot.hit is not None for shot in shots if is_behind_wall(shot)]
            show("hits through a wall", sum(hidden), 0, beside=f"of {len(hidden)}")
            shots = [shot for shot in shots if not is_behind_wall(shot)]
        hits = sum(shot.hit is not None for shot in shots)
        show(f"% hit {name}", 100 * hits / len(shots), least=99, beside=f"{hits} of {len(shots)}")
    show("correction of the Python client", max(corrections), 0.05)


async def measure(chromium: str, dev: DevProcess, shots: int) -> None:
    async with DelayingProxy(dev.port) as proxy, browser_player(chromium, proxy) as player:
        await measure_presses(player)
        show("round trip, ms", await player.page.evaluate("probe.client.roundTripMs"))
        await measure_corrections(player, proxy, dev)
        if shots:
            await measure_shots(player, proxy, shots)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shots", type=int, default=150, help="in each duel")
    shots = parser.parse_args().shots
    chromium = shutil.which("chromium") or sys.exit("This needs chromium on PATH.")
    with tempfile.TemporaryDirectory() as folder, running_arena(Path(folder)) as dev:
        asyncio.run(measure(chromium, dev, shots))


if __name__ == "__main__":
    main()
