"""Shows what grows with the number of regions: `python -m benchmarks.growth`.

The production processes run in the simulation, with the same small population in each region. Each
is timed separately, along with the encoding of what it sends and the decoding of what it gets.
Sockets are left out, so the batches that they would carry are counted.
"""

import argparse
import gc
import math
from collections import Counter
from time import thread_time

from benchmarks.scale import time_machine
from cluster.coordinator.machine import DesiredState
from cluster.simulation import Simulation
from cluster.simulation.network import SimulatedProcess, _decode, _encode
from cluster.simulation.pool import SimulatedPool
from shard.builtin_games import demo
from shard.game.rules import Rules
from shard.machine import COORDINATOR, Envelope, Role, region_address
from shard.settings import WorldSettings
from shard.warmup import warm_up

SIDE, NPCS, PLAYERS, REGIONS_PER_GATEWAY = 630.0, 50, 16, 4
TICKS = 20


class Meter:
    def __init__(self, world: Simulation) -> None:
        self.seconds: Counter[Role] = Counter()
        self.coordinators_bytes = 0
        self.links: set[tuple[object, object]] = set()
        """Those from a region to a gateway."""
        world.network.before_send = self._sending
        for address, process in world.network.processes.items():
            time_machine(process.wrapper or process.machine, address.role, self.seconds)

    def _sending(self, process: SimulatedProcess, envelope: Envelope) -> None:
        sender, to, began = process.address, envelope.to, thread_time()
        data, encoded = _encode(envelope.message), thread_time()
        _decode(data)
        self.seconds[to.role] += thread_time() - encoded
        self.seconds[sender.role] += encoded - began
        self.coordinators_bytes += len(data) * (sender == COORDINATOR)
        if (sender.role, to.role) == (Role.REGION, Role.GATEWAY):
            self.links.add((sender, to))


def measure(shards: int) -> None:
    size, gateways = math.isqrt(shards) * SIDE, shards // REGIONS_PER_GATEWAY
    settings = WorldSettings(width=size, height=size, game={"npcs": NPCS * shards})
    rules = Rules.from_module(demo)
    world = Simulation(settings, rules, shards=shards, gateways=gateways, check_invariants=False)
    for number in range(PLAYERS * shards):
        world.connect(f"player {number}", gateway=number % gateways)
    world.step(10)
    SimulatedPool(world, DesiredState(gateways, balance=False))
    world.step(15)
    gc.collect()
    gc.freeze()  # or one process would pay for a walk through all the others' objects
    meter = Meter(world)
    world.step(TICKS)
    each = {Role.REGION: shards, Role.GATEWAY: gateways, Role.STORE: shards, Role.COORDINATOR: 1}
    costs = [f"{1000 * meter.seconds[role] / count / TICKS:.2f}" for role, count in each.items()]
    links, quiet = len(meter.links) / gateways, meter.coordinators_bytes
    world.start(region_address(0))
    world.step(TICKS)
    replacing = (meter.coordinators_bytes - 2 * quiet) / 1000
    print("|", " | ".join([f"{shards:,}", *costs, f"{links:.0f}", f"{replacing:.0f}"]), "|")
    world.store.close()
    gc.unfreeze()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shards", type=int, nargs="+", default=[4, 16, 64, 256])
    options = parser.parse_args()
    warm_up()
    print("CPU in ms a tick, of one process or for one region's commit:")
    print(
        "| regions | region | gateway | commit | coordinator | regions that a gateway hears from "
        "| kB to announce a new process |"
    )
    print("|" + " --- |" * 7)
    for shards in options.shards:
        measure(shards)


if __name__ == "__main__":
    main()
