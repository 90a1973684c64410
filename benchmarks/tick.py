"""Measures a whole shard tick against the SciPy yardstick: `python -m benchmarks.tick`.

One region and its store, on a real file, with every watcher a connected player. A tick is the CPU
time of moving, the commit on both of its sides, the views, and the frames encoded for their link.
"""

import gc
import math
import sys
import tempfile
from pathlib import Path
from time import thread_time

import numpy as np
import psutil

from benchmarks.figures import show
from benchmarks.game import Rig
from benchmarks.processes import in_new_process
from benchmarks.workloads import AREA_EACH, RADIUS, STEP, yardstick
from cluster.operating_system.heap import release_memory
from shard.entities.table import OWNED
from shard.game.rules import Rules
from shard.settings import WorldSettings
from shard.views import View
from shard.warmup import warm_up
from worldshard import Entity, Game, Login, Player, server

TICKS = 400
SPEED = STEP * WorldSettings().tick_rate

WORKLOADS = {"uniform": (10_000, 10_000, 1.0), "town": (50_000, 10_000, 0.4)}
"""Entities, the watchers among them, and the target in yardsticks."""


class Bouncer(Entity):
    heading: tuple[float, float] = server((0.0, 0.0))

    def on_spawn(self) -> None:
        angle = self.random.uniform(0, math.tau)
        self.heading = SPEED * math.cos(angle), SPEED * math.sin(angle)
        self.set_velocity(*self.heading)

    def on_blocked(self) -> None:
        (x, y), (vx, vy), side = self.position, self.heading, self.game.width
        self.heading = vx if 1e-6 < x < side - 1e-6 else -vx, vy if 1e-6 < y < side - 1e-6 else -vy
        self.set_velocity(*self.heading)


class Watcher(Bouncer, Player):
    pass


class Square(Game):
    unseeing: int = 0

    def populate(self) -> None:
        for _ in range(self.unseeing):
            self.spawn(Bouncer(at=self.anywhere()))

    def new_player(self, login: Login) -> Player:
        return Watcher(at=self.anywhere())

    def anywhere(self) -> tuple[float, float]:
        return self.random.uniform(0, self.width), self.random.uniform(0, self.height)


def fill(folder: Path, entities: int, watchers: int) -> Rig:
    side, view = math.sqrt(AREA_EACH * entities), View(RADIUS, shape="square")
    game = {"unseeing": entities - watchers}
    settings = WorldSettings(width=side, height=side, view=view, game=game)
    rig = Rig(folder, settings, Rules(Square, [Bouncer, Watcher]))
    rig.log_in(watchers)
    for _ in range(40):
        rig.tick()
    assert (rig.stats.entities, rig.stats.players) == (entities, watchers)
    return rig


def resident_bytes() -> int:
    """A region gives freed memory back in the same way."""
    release_memory()
    return psutil.Process().memory_info().rss


def measure(name: str) -> None:
    entities, watchers, target = WORKLOADS[name]
    warm_up()
    gc.freeze()
    idle = resident_bytes()
    with tempfile.TemporaryDirectory() as folder:
        rig = fill(Path(folder), entities, watchers)
        table, ticks, yardsticks = rig.region.table, [], []
        rig.stats.stopwatch, sent = thread_time, rig.frame_bytes
        for number in range(TICKS):
            ticks.append(rig.tick())
            if number % 10 == 0:
                positions, start = table.positions[table.role == OWNED, :2], thread_time()
                yardstick(positions)
                yardsticks.append(thread_time() - start)
                rig.tick()  # the yardstick has emptied the caches
        rig.store.close()
    each = (resident_bytes() - idle) / entities
    median, p99, unit = *np.percentile(ticks, [50, 99]), np.median(yardsticks)
    steps = ", ".join(
        f"{s} {1e3 * t / (1.1 * TICKS):.1f}" for s, t in rig.stats.step_seconds.items()
    )
    rate = (rig.frame_bytes - sent) / watchers / (1.1 * TICKS) * WorldSettings().tick_rate
    print(f"{name} {entities:,}: {1e3 * median:.1f} ms a tick ({steps})")
    show("a tick, in yardsticks", median / unit, most=target, beside=f"of {1e3 * unit:.1f} ms")
    show("p99 over the median", p99 / median, most=1.5 if name == "town" else None)
    show("kB an entity, above idle", each / 1000, most=2)
    show("kB a second for each client", rate / 1000, most=6)


if __name__ == "__main__":
    for name in sys.argv[1:] or WORKLOADS:
        in_new_process(measure, name)
