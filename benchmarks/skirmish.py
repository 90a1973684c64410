"""Measures monsters that think: `python -m benchmarks.skirmish`.

First one region and its store run the game in this process. All their CPU time is divided among
the thinks, and compared with the same thinking in plain Python. With --real, a world of real
processes then runs it on each store, to show what is spent outside the regions.
"""

import argparse
import gc
import math
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from random import Random
from statistics import median
from time import thread_time

from benchmarks.figures import show
from benchmarks.game import Rig
from benchmarks.games import skirmish
from benchmarks.live import live_world
from benchmarks.store import local_server, server_cpu
from benchmarks.workloads import AREA_EACH
from shard.game.rules import Rules
from shard.settings import WorldSettings
from shard.warmup import warm_up
from tests.postgres import Server
from worldshard import Entity

TICK_RATE, ROUNDS = 20, 9

EMPTY_SEARCHES: list[float] = []


class PlainMob:
    def __init__(self, x: float, y: float) -> None:
        self.x, self.y, self.vx, self.vy, self.hp = x, y, 0.0, 0.0, 1000


class PlainSkirmish:
    """The yardstick: the same thinking over a dictionary of cells. Walking is left out."""

    def __init__(self, count: int, side: float) -> None:
        self._random, self._side, self._cells = Random(0), side, defaultdict(list)
        uniform = self._random.uniform
        self._mobs = [PlainMob(uniform(0, side), uniform(0, side)) for _ in range(count)]
        for mob in self._mobs:
            self._cells[int(mob.x // skirmish.REACH), int(mob.y // skirmish.REACH)].append(mob)

    def seconds_a_think(self) -> float:
        began = thread_time()
        for mob in self._mobs:
            self._think(mob)
        return (thread_time() - began) / len(self._mobs)

    def _think(self, mob: PlainMob) -> None:
        neighbour, random = self._nearest(mob, skirmish.REACH), self._random
        if neighbour is None or random.random() >= 0.5:
            dx, dy = random.uniform(0, self._side) - mob.x, random.uniform(0, self._side) - mob.y
            distance = math.hypot(dx, dy)
            mob.vx, mob.vy = 3 * dx / distance, 3 * dy / distance
        else:
            neighbour.hp = (neighbour.hp - 1) % 1000

    def _nearest(self, mob: PlainMob, reach: float) -> PlainMob | None:
        x, y, in_cell = mob.x, mob.y, self._cells.get
        column, row, nearest, least = int(x // reach), int(y // reach), None, reach * reach
        for across in (column - 1, column, column + 1):
            for up in (row - 1, row, row + 1):
                for other in in_cell((across, up), ()):
                    dx, dy = other.x - x, other.y - y
                    if (squared := dx * dx + dy * dy) <= least and other is not mob:
                        nearest, least = other, squared
        return nearest


def measure_thinks(mobs: int) -> None:
    side = math.sqrt(AREA_EACH * mobs)
    settings = WorldSettings(width=side, height=side, game={"mobs": mobs})
    plain = PlainSkirmish(mobs, side)
    with tempfile.TemporaryDirectory() as folder:
        rig, rounds = Rig(Path(folder), settings, Rules.from_module(skirmish)), []
        for _ in range(ROUNDS):
            think = sum(rig.tick() for _ in range(TICK_RATE)) / mobs
            rounds.append((think, plain.seconds_a_think()))
        rig.store.close()
    think, unit = (median(times) for times in zip(*rounds, strict=True))
    print(f"{mobs:,} mobs: {1e6 * think:.1f} µs a think, so {1 / think:,.0f} mobs on a core")
    ratio = median(ours / theirs for ours, theirs in rounds)
    show("a think, over plain Python", ratio, most=8, beside=f"of {1e6 * unit:.1f} µs")


class Hermit(Entity):
    def on_spawn(self) -> None:
        self.every(0.5, self.look)

    def look(self) -> None:
        began = thread_time()
        for _ in range(1000):
            self.nearest(Hermit, skirmish.REACH)
        EMPTY_SEARCHES.append((thread_time() - began) / 1000)


class Desert(skirmish.Skirmish):
    def populate(self) -> None:
        super().populate()
        self.spawn(Hermit(at=(self.width / 2, self.height / 2)))


def measure_empty_search() -> None:
    """Mobs are all around, but none is of the class that is sought."""
    side = math.sqrt(AREA_EACH * 6000)
    with tempfile.TemporaryDirectory() as folder:
        rules = Rules(Desert, [skirmish.Mob, Hermit])
        Rig(Path(folder), WorldSettings(width=side, height=side), rules).store.close()
    show("µs for `nearest` with nothing to find", 1e6 * median(EMPTY_SEARCHES), most=4.8)


def cores_by_role(mobs: int, server: Server | None, seconds: float) -> Counter[str]:
    side, game = math.sqrt(AREA_EACH * max(mobs, 6000)), skirmish.__file__
    cluster = {"shards": 2, "balance": False} | ({"store": server.url} if server else {})
    with live_world(
        world={"width": side, "height": side, "game": game}, cluster=cluster, game={"mobs": mobs}
    ) as world:
        world.wait_for(lambda status: status["spares"])
        time.sleep(5)
        processes, names = world.processes(), world.names()

        def reading() -> Counter[str]:
            cpu = Counter({"database": server_cpu(server) if server else 0.0})
            for process in processes:
                role = names.get(process.pid, "Ray").partition("-")[0]
                cpu[role] += sum(process.cpu_times()[:2])
            return cpu

        before = reading()
        time.sleep(seconds)
        used = reading() - before
        world.check_undisturbed(names)
    if server:
        server.clear()
    return Counter({role: each / seconds for role, each in used.items()})


def measure_world(name: str, mobs: int, server: Server | None, seconds: float) -> None:
    idle, busy = (cores_by_role(count, server, seconds) for count in (0, mobs))
    busy.subtract(idle)
    parts = ", ".join(f"{role} {cores:.3f}" for role, cores in busy.most_common())
    print(f"{name}, {mobs:,} mobs. Cores: {idle.total():.2f} idle, and above that {parts}")
    outside = busy.total() - busy["region"]
    show("CPU outside the regions, over theirs", outside / busy["region"], most=0.1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mobs", type=int, nargs="+", default=[6000, 60_000])
    parser.add_argument("--real", type=float, default=0, metavar="SECONDS")
    flags = parser.parse_args()
    warm_up()
    gc.freeze()
    for mobs in flags.mobs:
        measure_thinks(mobs)
    measure_empty_search()
    if flags.real:
        measure_world("SQLite", flags.mobs[0], None, flags.real)
        with local_server() as server:
            if server:
                measure_world("PostgreSQL", flags.mobs[0], server, flags.real)


if __name__ == "__main__":
    main()
