"""Measures each index on `uniform`, and draws docs/internals/indexes.svg."""

from collections.abc import Iterator
from math import log10
from pathlib import Path
from statistics import median

from benchmarks import workloads
from benchmarks.aoi import check, one_round, populated
from worldshard.aoi import warm_up

PATH = Path(__file__).parent.parent / "docs/internals/indexes.svg"
SIZES = 10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000
LARGEST_SCAN = 3000
COLOURS = {"cross_list": "#0072b2", "grid": "#d55e00", "scan": "#009e73"}

WIDTH, HEIGHT = 720, 380
LEFT, RIGHT, TOP, BOTTOM = 56, 620, 64, 324  # the edges of the plotting area

Curve = list[tuple[int, float]]  # entities, and times as fast as SciPy


def measure(count: int) -> dict[str, float]:
    """How many times as fast as SciPy each index is. They take turns, so that noise hits all."""
    indexes = [index for index in COLOURS if index != "scan" or count <= LARGEST_SCAN]
    loads = {index: workloads.uniform(count) for index in indexes}
    spaces = {index: populated(loads[index], index) for index in indexes}
    ratios: dict[str, list[float]] = {index: [] for index in indexes}
    for _ in range(5 if count > 30_000 else 21):
        for index in indexes:
            tick, scipy = one_round(spaces[index], loads[index])
            ratios[index].append(scipy / tick)
    for index in indexes:
        check(spaces[index], loads[index])
    return {index: median(ratios[index]) for index in indexes}


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = "#333") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def draw(curves: dict[str, Curve]) -> Iterator[str]:
    highest = 2 * int(max(ratio for curve in curves.values() for _, ratio in curve) / 2 + 1)

    def x_of(count: int) -> float:
        return LEFT + (RIGHT - LEFT) * log10(count / SIZES[0]) / log10(SIZES[-1] / SIZES[0])

    def y_of(ratio: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * ratio / highest

    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}"'
        f' viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13">'
    )
    yield f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>'
    yield text(LEFT, 24, "Times as fast as SciPy's k-d tree (higher is better)", colour="#000")
    yield text(LEFT, 43, "Everyone walks and has a square view", colour="#666")
    for ratio in range(0, highest + 1, 2):
        yield f'<path d="M{LEFT} {y_of(ratio):.0f}H{RIGHT}" stroke="#ddd"/>'
        yield text(LEFT - 10, y_of(ratio) + 4, str(ratio), "end")
    yield f'<path d="M{LEFT} {y_of(1):.0f}H{RIGHT}" stroke="#666" stroke-dasharray="4 4"/>'
    yield text(RIGHT + 10, y_of(1) + 4, "SciPy", colour="#666")
    for count in SIZES[::2]:
        yield text(x_of(count), BOTTOM + 20, f"{count:,}", "middle")
    yield text((LEFT + RIGHT) / 2, BOTTOM + 44, "entities", "middle")
    for index, curve in curves.items():
        colour, points = COLOURS[index], [(x_of(count), y_of(ratio)) for count, ratio in curve]
        path = " ".join(f"{x:.0f},{y:.0f}" for x, y in points)
        yield f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>'
        for x, y in points:
            yield f'<circle cx="{x:.0f}" cy="{y:.0f}" r="3" fill="{colour}"/>'
        yield text(points[-1][0] + 10, points[-1][1], index, colour=colour)
    yield "</svg>"


def main() -> None:
    warm_up()
    curves: dict[str, Curve] = {index: [] for index in COLOURS}
    for count in SIZES:
        for index, ratio in measure(count).items():
            print(f"{count:8,}  {index:12}{ratio:6.2f} x SciPy", flush=True)
            curves[index].append((count, ratio))
    PATH.write_text("\n".join(draw(curves)) + "\n")


if __name__ == "__main__":
    main()
