"""Players who steer, at `uniform`'s density: `python -m benchmarks.steering`.

One region and its store, as in `benchmarks.tick`. Each of 5,000 players walks at 5 units a second
among scattered walls, and takes a new direction five times a second. As a client with a round trip
of 150 ms does, it sends its last five steps on every tick. One message in fifty is a tick late.
With `--shooting` they also have a `hit_radius`, so that the region keeps their history.
"""

import gc
import math
import sys
import tempfile
from pathlib import Path
from time import thread_time
from typing import ClassVar

import numpy as np

from benchmarks.figures import show
from benchmarks.game import Rig, over_a_link
from benchmarks.workloads import AREA_EACH, RADIUS, yardstick
from shard.entities.table import OWNED
from shard.game.rules import Rules
from shard.machine import gateway_address
from shard.messages.players import Attach, Inputs
from shard.messages.steering import HALF_TURN, NO_FACING, STEPS_HEAD
from shard.settings import WorldSettings
from shard.views import View
from shard.warmup import warm_up
from worldshard import Game, Login, Player, Terrain

PLAYERS, TICKS, REPEATED = 5000, 400, 5
SIDE = math.sqrt(AREA_EACH * PLAYERS)

_pillars = np.random.default_rng(0).random((round(SIDE / 4),) * 2) < 0.02
WALLS = Terrain(_pillars, 4.0)


class Runner(Player):
    pass


class Target(Player):
    hit_radius = 0.5


class Yard(Game):
    player: ClassVar[type[Player]] = Runner

    def terrain(self, layer: int) -> Terrain:
        return WALLS

    def new_player(self, login: Login) -> Player:
        while not WALLS.is_free(at := (self.random.uniform(0, SIDE), self.random.uniform(0, SIDE))):
            pass
        return self.player(at=at)


class Range(Yard):
    player = Target


class Clients:
    def __init__(self, attaches: list[Attach], aims: bool) -> None:
        self._random, self._aims, self._tick = np.random.default_rng(1), aims, 0
        self._heads = np.array([(a.entity, a.ticket, 1, REPEATED) for a in attaches], STEPS_HEAD)
        self._steps = np.full((PLAYERS, REPEATED, 3), (0, 0, NO_FACING), np.int16)

    def send(self) -> Inputs:
        steps, random, self._tick = self._steps, self._random, self._tick + 1
        steps[:, :-1] = steps[:, 1:]
        turning = np.arange(self._tick % 4, PLAYERS, 4)
        angles = random.uniform(0, math.tau, len(turning))
        steps[turning, -1, :2] = HALF_TURN * np.column_stack((np.cos(angles), np.sin(angles)))
        if self._aims:
            steps[:, -1, 2] = random.integers(-HALF_TURN, HALF_TURN, PLAYERS)
        self._heads["first"] = self._tick
        in_time = random.random(PLAYERS) >= 0.02
        return Inputs(step_heads=self._heads[in_time].tobytes(), steps=steps[in_time].tobytes())


def seconds_a_shot(rig: Rig) -> float:
    """Each player looks along a ray of 40 units, rewound by 0.3 s."""
    hits, players = rig.region.context.hits, [*rig.region.entities.values()]
    places, start = rig.region.table.positions.tolist(), thread_time()
    for owned in players:
        x, y, _ = places[owned.row]
        hits.drawn = owned.id, rig.region.time.tick - 6.5
        hits.in_cone(owned, Target, (x + 32, y + 24), 0.0, True, None)
    return (thread_time() - start) / len(players)


def measure(aims: bool, shoots: bool = False) -> None:
    view = View(RADIUS, shape="square")
    settings = WorldSettings(width=SIDE, height=SIDE, view=view, direct=True, terrain_radius=RADIUS)
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(
            Path(folder), settings, Rules(Range, [Target]) if shoots else Rules(Yard, [Runner])
        )
        clients, stats = Clients(rig.log_in(PLAYERS, protocol=2), aims), rig.stats

        def tick() -> float:
            inputs, start = clients.send(), thread_time()
            rig.region.receive(gateway_address(0), over_a_link(inputs, Inputs))
            return thread_time() - start + rig.tick()

        for _ in range(60):
            tick()
        stats.stopwatch, sent, steps = thread_time, rig.frame_bytes, stats.steering_steps
        ticks = [tick() for _ in range(TICKS)]
        table, start = rig.region.table, thread_time()
        yardstick(table.positions[table.role == OWNED, :2])
        unit = thread_time() - start
        shot = seconds_a_shot(rig) if shoots else 0.0
        rig.store.close()
    assert stats.steering_steps - steps > 0.98 * PLAYERS * TICKS
    parts = ", ".join(f"{s} {1e3 * t / TICKS:.1f}" for s, t in stats.step_seconds.items())
    print(
        f"steering{', with a new facing on every tick' * aims}{', with history' * shoots} ({parts})"
    )
    median, rate = np.median(ticks), (rig.frame_bytes - sent) / PLAYERS / TICKS * settings.tick_rate
    show(
        "ms a tick",
        1e3 * median,
        most=None if aims else 15,
        beside=f"{median / unit:.1f} yardsticks",
    )
    show("p99 over the median", np.percentile(ticks, 99) / median)
    show("kB a second for each client", rate / 1000, most=None if aims else 10)
    if shoots:
        show("µs a rewound ray", 1e6 * shot)


if __name__ == "__main__":
    warm_up()
    gc.freeze()
    measure(aims=False)
    if "--aiming" in sys.argv:
        measure(aims=True)
    if "--shooting" in sys.argv:
        measure(aims=False, shoots=True)
