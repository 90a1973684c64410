"""Measures a whole world under real WebSocket clients: `python -m benchmarks.players`.

The demo runs on two shards with no NPCs, at the density and with the view of `uniform`. Its
players are the bots of `worldshard bots`, on the same cores. They keep their heading and bounce off
the walls, as in `uniform`, or with --turning they turn once a second. With --steering they steer,
and turn five times a second.
"""

import argparse
import asyncio
import copy
import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from random import Random
from typing import NamedTuple

import numpy as np
import psutil
import uvloop

from benchmarks.figures import show
from benchmarks.gateway_harness.idle_clients import raw_write_seconds
from benchmarks.live import LiveWorld, live_world
from benchmarks.workloads import AREA_EACH, RADIUS, STEP
from gateway.bots import BotReport, run_bots
from gateway.bots.bot import Bot
from gateway.bots.report import percentile
from gateway.bots.routes import Behaviour, steer, wander
from gateway.server.quotas import raise_file_limit

TICK_MS = 50
SPEED = STEP * 1000 / TICK_MS
SETTLING_SECONDS = 3.0


class Reading(NamedTuple):
    report: BotReport
    cpu: Counter[str]
    """Seconds, by member."""


def read(report: BotReport, processes: list[psutil.Process], names: dict[int, str]) -> Reading:
    cpu = Counter({"bots": time.process_time()})
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            cpu[names.get(process.pid, "Ray and the spare")] += sum(process.cpu_times()[:2])
    return Reading(copy.deepcopy(report), cpu)


async def bounce(bot: Bot, width: float, height: float, random: Random) -> None:
    """Walk from wall to wall at the demo's speed, which is that of `uniform`."""
    heading, size = random.uniform(0, math.tau), np.array([width, height])
    place, velocity = (
        np.array(bot.position),
        SPEED * np.array([math.cos(heading), math.sin(heading)]),
    )
    while bot.playing:
        to_walls = np.where(velocity > 0, size - place, -place) / velocity
        place = np.clip(place + velocity * to_walls.min(), 0, size)
        bot.move_to(*place)
        velocity[to_walls.argmin()] *= -1
        await asyncio.sleep(to_walls.min())


async def play(
    world: LiveWorld, clients: int, seconds: float, route: Behaviour = wander
) -> tuple[Reading, Reading]:
    """Readings from either end of a time in which everyone plays."""
    processes, names, reports = world.processes(), world.names(), asyncio.Queue()

    async def next_reading(pause: float) -> Reading:
        await asyncio.sleep(pause)
        while not reports.empty():
            reports.get_nowait()
        return read(await reports.get(), processes, names)

    bots = run_bots(
        world.urls, count=clients, seconds=None, progress=reports.put_nowait, route=route
    )
    playing = asyncio.create_task(bots)
    while (report := await reports.get()).connected + report.errors < clients:
        pass
    readings = await next_reading(SETTLING_SECONDS), await next_reading(seconds)
    playing.cancel()
    await asyncio.wait([playing])
    world.check_undisturbed(names)
    return readings


@contextmanager
def players_world(clients: int, steering: bool = False) -> Iterator[LiveWorld]:
    side, view = math.sqrt(AREA_EACH * clients), {"radius": RADIUS, "leave_radius": RADIUS}
    with live_world(
        world={"width": side, "height": side},
        view=view | {"shape": "square"},
        cluster={"shards": 2},
        movement={"direct": steering},
        game={"npcs": 0},
    ) as world:
        world.wait_for(lambda status: status["spares"] == 2)
        yield world


def measure(clients: int, seconds: float, route: Behaviour) -> None:
    with players_world(clients, route is steer) as world:
        (before, cpu_before), (after, cpu_after) = uvloop.run(play(world, clients, seconds, route))
    frames, played = after.frames - before.frames, after.client_seconds - before.client_seconds
    size, cpu = (after.bytes - before.bytes) / frames, cpu_after - cpu_before
    raw = raw_write_seconds(clients, round(size))
    server = (cpu.total() - cpu["bots"]) / frames

    print(f"{clients:,} clients, {after.errors} errors. CPU a frame, in µs:")
    print("  " + ", ".join(f"{name} {1e6 * each / frames:.1f}" for name, each in cpu.most_common()))
    beside = f"{1e6 * server:.1f} µs; a raw write {1e6 * raw:.1f} µs"
    most = {wander: 3, bounce: 2}.get(route)
    show("the server's CPU a frame, in raw writes", server / raw, most=most, beside=beside)
    show("frames a second for each client", frames / played, least=19.8)
    latency = percentile(after.latencies - before.latencies, 99) or math.inf
    most = None if route is steer else 3  # a step waits on purpose, and is predicted meanwhile
    show("command to frame, p99, in ticks", latency / TICK_MS, most=most, beside=f"{latency} ms")
    most = 10 if route is steer else 6
    show("kB a second for each client", size * frames / played / 1000, most=most)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, nargs="+", default=[2000, 2500])
    parser.add_argument("--seconds", type=float, default=20.0)
    parser.add_argument("--turning", action="store_true")
    parser.add_argument("--steering", action="store_true")
    flags = parser.parse_args()
    route = steer if flags.steering else wander if flags.turning else bounce
    for clients in flags.clients:
        raise_file_limit(2 * clients)
        measure(clients, flags.seconds, route)


if __name__ == "__main__":
    main()
