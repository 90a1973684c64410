"""Searches for paths: `python -m benchmarks.paths [--side N] [--doors]`.

Times are CPU times of whole calls between random free cells that a way joins. Lengths are compared
with the shortest on the grid, which SciPy's Dijkstra finds. Then a region runs a horde that sets
off all at once, twice, and its whole ticks are timed, with the walls and without.

A door is a block of 3 by 3 cells at a random free cell, which is filled and then put back as it
was. The slowest change is one that parts or joins two halves of the terrain, so a wall is also
built across the middle, and a gate in it is opened and closed. `--doors` times only these.
"""

import argparse
import gc
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.figures import show
from benchmarks.game import Rig
from shard.arrays import Flags
from shard.game.rules import Rules
from shard.settings import WorldSettings
from shard.terrain import Point, Terrain, find_first_stretch, search_arrays
from shard.terrain.changing import blocked_cells, changeable_copy, set_cells
from shard.terrain.terrain import MAX_SIDE, _prepared, prepare_large_terrains
from shard.warmup import warm_up
from tests.shard.terrain import maps
from worldshard import Entity, Game

KINDS: dict[str, Callable[[int], Flags]] = {
    "branching maze, 1 wide": partial(maps.maze, width=1, winding=False),
    **{
        f"winding maze, {width} wide{', loops' * bool(loops)}": partial(
            maps.maze, width=width, loops=loops
        )
        for width in (1, 2, 4, 8, 32)
        for loops in (0, 0.05)
    },
    "rooms of 15": partial(maps.rooms, size=15),
    **{f"{share:.0%} scattered": partial(maps.scattered, share=share) for share in (0.1, 0.35)},
    "a long wall": maps.long_wall,
}

LEFT_OUT_AT_THE_LARGEST = ("winding maze, 2", "winding maze, 4")
"""They take long to draw, and lie between their neighbours."""


WALKERS, FOLLOWERS, TICKS = 1000, 200, 200


class Walker(Entity):
    """Sets off for anywhere on the map on the first tick that is timed, and every 5 s after."""

    def on_spawn(self) -> None:
        self.after(2, self.set_off)

    def set_off(self) -> None:
        self.navigate_to(*self.random.choice(self.game.options["places"]))
        self.after(5, self.set_off)


class Follower(Walker):
    def set_off(self) -> None:
        self.follow(self.nearest(Walker) or self)


def horde_ticks(terrain: Terrain | None, blocked: Flags, places: list[Point]) -> list[float]:
    class Horde(Game):
        def terrain(self, layer: int) -> Terrain | None:
            return terrain

        def populate(self) -> None:
            homes = maps.free_points(blocked, WALKERS, np.random.default_rng(1))
            for home in homes:
                self.spawn(Walker(at=home))
            for x, y in homes[:FOLLOWERS]:
                columns = np.flatnonzero(~blocked[int(y)])
                near = columns[abs(columns - x) < 30].tolist()
                self.spawn(Follower(at=(self.random.choice(near) + 0.5, y)))

    settings = WorldSettings(width=len(blocked), height=len(blocked), game={"places": places})
    gc.collect()
    gc.freeze()  # as a region's process does when it starts
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder), settings, Rules(Horde, [Walker, Follower]))
        ticks = [1e3 * rig.tick() for _ in range(TICKS)]
        rig.store.close()
    gc.unfreeze()
    return ticks


def milliseconds(call: Callable[..., object], *arguments: object) -> float:
    began = time.process_time()
    call(*arguments)
    return 1e3 * (time.process_time() - began)


def routes(terrain: Terrain, blocked: Flags, count: int) -> list[tuple[Point, Point]]:
    pairs = pairwise(maps.free_points(blocked, 20 * count, np.random.default_rng(0)))
    return list(islice((pair for pair in pairs if terrain.is_reachable(*pair)), count))


def worst_length(terrain: Terrain, blocked: Flags, pairs: list[tuple[Point, Point]]) -> float:
    """As a multiple of the shortest, from three of the starts to each of the ends."""
    lengths_from, ratios = maps.shortest_ways(blocked), []
    for start, _ in pairs[:3]:
        lengths = lengths_from(start)
        for _, end in pairs:
            if 0 < (least := lengths[int(end[1]), int(end[0])]) < np.inf:
                ratios.append(maps.length(start, terrain.find_path(start, end)) / least)
    return max(ratios)


def measure_doors(original: Terrain, blocked: Flags) -> None:
    side, began = len(blocked), time.process_time()
    terrain = changeable_copy(original)
    show("a changeable copy, ms", 1e3 * (time.process_time() - began))
    doors = []
    for x, y in maps.free_points(blocked[:-2, :-2], 200, np.random.default_rng(0)):
        column, row = int(x), int(y)
        before = blocked_cells(terrain, column, row, column + 3, row + 3)
        for cells in np.ones_like(before), before:
            doors.append(milliseconds(set_cells, terrain, column, row, cells))
    show("a door's change, median ms", median(doors), beside=f"worst {max(doors):.2f}")
    wall = np.zeros((3, side), np.bool_)
    wall[1] = True  # with a free row on either side, so that all ways lead to the gate
    building = milliseconds(set_cells, terrain, 0, side // 2, wall)
    gate = [
        milliseconds(set_cells, terrain, side // 2, side // 2 + 1, np.full((1, 3), is_closed))
        for is_closed in (False, True) * 5
    ]
    beside = f"opening {median(gate[::2]):.2f}, worst of either {max(gate):.1f}"
    beside += f", building the wall {building:.1f}"
    show("closing a gate between two halves, ms", median(gate[1::2]), beside=beside)


def measure(name: str, side: int, only_doors: bool) -> None:
    blocked = KINDS[name](side)
    terrain = Terrain(blocked)
    preparing = milliseconds(prepare_large_terrains)
    print(f"{name}, {side} a side: prepared in {preparing:,.0f} ms")
    measure_doors(terrain, blocked)
    _prepared.clear()
    if only_doors:
        return
    pairs, work = routes(terrain, blocked, 100 if side <= 1024 else 40), search_arrays(terrain).work
    whole = [milliseconds(terrain.find_path, *pair) for pair in pairs]
    before = int(work[0])
    stretches = [milliseconds(find_first_stretch, terrain, *pair, MAX_SIDE) for pair in pairs]
    scale = 1e3 * sum(stretches) / (work[0] - before)
    show(
        "find_path, median ms",
        median(whole),
        1 if side == 512 else None,
        beside=f"worst {max(whole):.1f}",
    )
    show(
        "a walker's search, worst ms",
        max(stretches),
        20,
        beside=f"median {median(stretches):.2f}, {scale:.1f} µs a unit of work",
    )
    places = [end for _, end in pairs]
    ticks, no_walls = horde_ticks(terrain, blocked, places), horde_ticks(None, blocked, places)
    setting_off = np.argsort(no_walls)[-2:]
    others = np.delete(ticks, setting_off)
    beside = f"with no walls {max(no_walls):.0f}"
    show("a horde's ticks: as all set off, ms", max(ticks[i] for i in setting_off), beside=beside)
    show("a horde's ticks: worst other, ms", others.max(), 50, beside=f"mean {others.mean():.1f}")
    if side <= 2048:  # beyond that, SciPy takes gigabytes
        show("worst length over the shortest", worst_length(terrain, blocked, pairs), 1.05)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, help=f"in cells; by default 512 and {MAX_SIDE}")
    parser.add_argument("--doors", action="store_true", help="time only changes of walls")
    arguments = parser.parse_args()
    warm_up()
    for side in [arguments.side] if arguments.side else [512, MAX_SIDE]:
        for name in KINDS:
            if side < MAX_SIDE or not name.startswith(LEFT_OUT_AT_THE_LARGEST):
                measure(name, side, arguments.doors)


if __name__ == "__main__":
    main()
