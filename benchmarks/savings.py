"""Measures what each shortcut of the area of interest saves: `python -m benchmarks.savings`.

Two spaces follow the same walk in turns, one with the saving and one without. Times are means of
CPU time, since each saving leaves some ticks slower than others.
"""

from collections.abc import Callable
from dataclasses import replace
from statistics import mean
from typing import Any
from unittest.mock import patch

from benchmarks import workloads
from benchmarks.aoi import populated, tick_seconds
from benchmarks.workloads import Workload
from shard.aoi.pairs import tracker
from worldshard.aoi import warm_up

COUNT = 10_000
ROUNDS = 20
TICKS_A_ROUND = 16


def spheres(count: int) -> Workload:
    return replace(workloads.circles(count), shape="sphere")


def one_sprinter(count: int) -> Workload:
    """Circles, and one entity that takes steps of 2."""
    workload = workloads.circles(count)
    workload.velocities[0] *= 8
    return workload


def compare(
    make: Callable[[int], Workload], skin_updates: tuple[int, int], **options: Any
) -> tuple[float, float]:
    """The seconds of a tick without `options` and with them, each with its `SKIN_UPDATES`."""
    loads = make(COUNT), make(COUNT)
    spaces = populated(loads[0]), populated(loads[1], **options)
    times: tuple[list[float], list[float]] = [], []
    for _ in range(ROUNDS):
        for space, workload, updates, ticks in zip(spaces, loads, skin_updates, times, strict=True):
            with patch.object(tracker, "SKIN_UPDATES", updates):
                ticks += [tick_seconds(space, workload) for _ in range(TICKS_A_ROUND)]
    return mean(times[0]), mean(times[1])


def report(saving: str, make: Callable[[int], Workload], times: tuple[float, float]) -> None:
    before, after = (1e3 * time for time in times)
    row = f"{saving:20}{make.__name__:14}{before:8.2f}{after:8.2f}{1 - after / before:8.0%}"
    print(row, flush=True)


def main() -> None:
    warm_up()
    usual = tracker.SKIN_UPDATES
    print(f"{f'ms a tick among {COUNT:,}':34}{'without':>8}{'with':>8}{'saved':>8}")
    for make in workloads.circles, spheres, one_sprinter:
        report("stable pairs", make, compare(make, (0, usual)))
    for option, value, loads in (
        ("move_threshold", 1, (workloads.uniform, workloads.circles)),
        ("move_threshold", 4, (workloads.uniform, workloads.circles)),
        ("entry_ticks", 4, (workloads.circles, one_sprinter)),
    ):
        for make in loads:
            report(f"{option}={value}", make, compare(make, (usual, usual), **{option: value}))


if __name__ == "__main__":
    main()
