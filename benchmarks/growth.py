"""Shows what grows with the number of regions: `python -m benchmarks.growth`.

The production processes run in the simulation, with the same small population in each region. Each
is timed separately, along with the encoding of what it sends and the decoding of what it gets.
Sockets are left out. Clients connect to any gateway, wherever they stand, and are then redirected
as in a real world, but with no wait before that.
"""

import argparse
import gc
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import thread_time
from timeit import timeit

import numpy as np
from msgspec.structs import replace

from benchmarks.scale import time_machine
from cluster.coordinator.machine import SAMPLE_EACH, SAMPLE_IN_ALL, DesiredState
from cluster.coordinator.map_planner import MapPlanner
from cluster.simulation import Simulation
from cluster.simulation.network import SimulatedProcess, _decode, _encode
from cluster.simulation.pool import SimulatedPool
from cluster.store.logic.store import StoreRequest
from gateway.sessions import affinity
from shard.builtin_games import demo
from shard.game.rules import Rules
from shard.machine import COORDINATOR, Envelope, Role, region_address
from shard.messages.map_changes import CurrentMap
from shard.messages.operation import Load
from shard.messages.players import LoginRequest
from shard.region_map import RegionMap
from shard.settings import WorldSettings
from shard.warmup import warm_up

SIDE, NPCS, PLAYERS, REGIONS_PER_GATEWAY = 630.0, 50, 16, 4
TICKS, LOGINS = 10, 200


@dataclass
class Totals:
    seconds: Counter[Role] = field(default_factory=Counter)
    coordinators_bytes: int = 0
    links: set[tuple[object, object]] = field(default_factory=set)
    """Those from a region to a gateway."""


class Meter:
    def __init__(self, world: Simulation) -> None:
        self._world, self._seconds, self._totals = world, Counter[Role](), Totals()
        for address, process in world.network.processes.items():
            time_machine(process.wrapper or process.machine, address.role, self._seconds)

    @contextmanager
    def measuring(self) -> Iterator[Totals]:
        gc.freeze()  # or one process would pay for a walk through all the others' objects
        self._seconds.clear()
        self._totals, self._world.network.before_send = Totals(), self._sending
        yield self._totals
        self._totals.seconds, self._world.network.before_send = self._seconds.copy(), None

    def _sending(self, process: SimulatedProcess, envelope: Envelope) -> None:
        sender, to, began = process.address, envelope.to, thread_time()
        data, encoded = _encode(envelope.message), thread_time()
        _decode(data)
        self._seconds[to.role] += thread_time() - encoded
        self._seconds[sender.role] += encoded - began
        self._totals.coordinators_bytes += len(data) * (sender == COORDINATOR)
        if (sender.role, to.role) == (Role.REGION, Role.GATEWAY):
            self._totals.links.add((sender, to))


def login_seconds(world: Simulation) -> float:
    """The store's, for a new account that has a transaction to itself."""
    began = thread_time()
    for number in range(LOGINS):
        login = LoginRequest(b"nonce", b"secret", f"newcomer {number}")
        world.store.serve([StoreRequest(0, login)], world.network.now)
    return (thread_time() - began) / LOGINS


def map_change_costs(regions: RegionMap) -> dict[str, float]:
    """With 5,000 entities in each region, and loads that differ by up to half."""
    random, count = np.random.default_rng(0), len(regions.bounds)
    size, loads = min(SAMPLE_EACH, SAMPLE_IN_ALL // count), {}
    for region, (x0, y0, x1, y1) in regions.bounds.items():
        sample = random.uniform((x0, y0, 1), (x1, y1, 1), (size, 3)).astype("<f4")
        loads[region] = Load(1, random.uniform(0.4, 0.6), 5000, sample.tobytes())

    def planned(goal: int) -> tuple[RegionMap, float]:
        planner, began = MapPlanner(by_load=True, min_side=10), thread_time()
        new = planner.next_map(regions, loads, count=goal, evicted=(), spares=goal, rebalance=True)
        return replace(new, previous=regions.root), 1000 * (thread_time() - began)

    new, balancing = planned(count)
    data = _encode(CurrentMap(new))

    def read() -> None:
        _decode(data).regions.covers_touching(regions.bounds[0])

    return {
        "a new map, kB": len(data) / 1000,
        # `timeit` holds off garbage collection, which here would visit every region's objects.
        "reading it, ms in each region": 1000 * timeit(read, timer=thread_time, number=1),
        "planning it, ms in the coordinator": balancing,
        "planning twice the regions": planned(2 * count)[1],
        "planning half of them": planned(count // 2)[1],
    }


def measure(shards: int) -> dict[str, float]:
    size, gateways = math.isqrt(shards) * SIDE, shards // REGIONS_PER_GATEWAY
    settings = WorldSettings(width=size, height=size, game={"npcs": NPCS * shards})
    rules = Rules.from_module(demo)
    world = Simulation(settings, rules, shards=shards, gateways=gateways, check_invariants=False)
    for number in range(PLAYERS * shards):
        world.connect(f"player {number}", gateway=number % gateways)
    world.step(10)
    with Meter(world).measuring() as spread:
        world.step(TICKS)
    SimulatedPool(world, DesiredState(gateways, balance=False))
    world.step(3 * round(affinity.ASK_SECONDS * settings.tick_rate))

    meter = Meter(world)
    with meter.measuring() as quiet:
        world.step(TICKS)
    with meter.measuring() as replacing:
        world.start(region_address(0))
        world.step(TICKS)

    def ms(totals: Totals, role: Role, count: int) -> float:
        return 1000 * totals.seconds[role] / count / TICKS

    members = shards + gateways
    announced = replacing.coordinators_bytes - quiet.coordinators_bytes
    figures = {
        "a region, ms a tick": ms(quiet, Role.REGION, shards),
        "its commit": ms(quiet, Role.STORE, shards),
        "a gateway": ms(quiet, Role.GATEWAY, gateways),
        "the regions that it hears from": len(quiet.links) / gateways,
        "a gateway before the redirects": ms(spread, Role.GATEWAY, gateways),
        "the regions that it heard from": len(spread.links) / gateways,
        "the coordinator": ms(quiet, Role.COORDINATOR, 1),
        "for each process, µs": 1000 * ms(quiet, Role.COORDINATOR, members),
        "a new process, bytes to each other": announced / members,
        "a login, ms in the store": 1000 * login_seconds(world),
        **map_change_costs(world.store.regions),
    }
    world.store.close()
    gc.unfreeze()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shards", type=int, nargs="+", default=[4, 16, 64, 256])
    options = parser.parse_args()
    warm_up()
    affinity.SETTLE_SECONDS = 0.0
    columns = [measure(shards) for shards in options.shards]
    print("| regions |", " | ".join(f"{shards:,}" for shards in options.shards), "|")
    for name in columns[0]:
        print(f"| {name} |", " | ".join(f"{column[name]:.3g}" for column in columns), "|")


if __name__ == "__main__":
    main()
