"""Compares four ways to find a new node's place in a list: `python -m benchmarks.insertion`.

The list is the X list of `uniform`, with the product's nodes and comparisons. Each tick everyone
moves, and the list is packed in order as a sweep leaves it. Then a method repairs whatever it keeps
beside the list, its *upkeep*, and links in the nodes of ARRIVALS new watchers. Times are medians of
CPU time, less that of a call with nothing to do.
"""

from collections.abc import Callable
from statistics import median
from typing import NamedTuple

import numpy as np

from benchmarks import workloads
from benchmarks.aoi import seconds
from benchmarks.workloads import RADIUS
from shard.aoi.containers.arrays import Floats, Records, Slots, aligned
from shard.aoi.indexes.cross_list.links import (
    STRIDE,
    LinkedList,
    copy_landmarks,
    find_place,
    link_after,
)
from shard.aoi.indexes.cross_list.nodes import END, HIGH, LOW, NODE, POINT, precedes
from shard.compiled import in_place, inlined

SIZES = 1000, 10_000, 100_000
ARRIVALS = 100
TICKS = 21
LEAP = 16  # nodes that the fast pointer runs ahead
LEVELS = 10  # of the skip list, above the list itself; each holds a quarter of the one below


class Towers(NamedTuple):
    """A skip list: node `at` has links `forward[starts[at]:starts[at + 1]]`, lowest level first."""

    starts: Slots
    forward: Slots
    lasts: Slots  # scratch: a node for each level


class Method(NamedTuple):
    name: str
    upkeep: Callable[[LinkedList, Towers, int], None] | None
    insert: Callable[[LinkedList, Towers, int, int], None]  # links the nodes `packed` to `used`


@inlined
def _walk_from(nodes: Records, at: int, new: int) -> None:
    layer, key, tag = nodes[new].layer, nodes[new].key, nodes[new].tag
    while precedes(nodes[nodes[at].next], layer, key, tag):
        at = nodes[at].next
    link_after(nodes, new, at)


@in_place
def walk(links: LinkedList, towers: Towers, packed: int, used: int) -> None:
    for new in range(packed, used):
        _walk_from(links.nodes, np.uint32(0), new)


@in_place
def fast_and_slow(links: LinkedList, towers: Towers, packed: int, used: int) -> None:
    """The fast pointer runs ahead without comparing; the slow one walks the last stretch."""
    nodes = links.nodes
    for new in range(packed, used):
        node = nodes[new]
        slow = fast = np.uint32(0)
        while precedes(nodes[fast], node.layer, node.key, node.tag):
            slow = fast
            for _ in range(LEAP):
                fast = nodes[fast].next  # the tail links to itself
        _walk_from(nodes, slow, new)


@in_place
def keep_landmarks(links: LinkedList, towers: Towers, packed: int) -> None:
    copy_landmarks(links.nodes, links.landmarks, packed)


@in_place
def landmarks(links: LinkedList, towers: Towers, packed: int, used: int) -> None:
    for new in range(packed, used):
        node = links.nodes[new]
        link_after(links.nodes, new, find_place(links, packed, node.layer, node.key, node.tag)[0])


@in_place
def keep_towers(links: LinkedList, towers: Towers, packed: int) -> None:
    """Thread the levels in one pass. Towers stay with places in the array, so none has to move."""
    starts, forward, lasts = towers
    for level in range(LEVELS):
        lasts[level] = level
    for at in range(1, packed):
        for link in range(starts[at], starts[at + 1]):
            level = link - starts[at]
            forward[lasts[level]], lasts[level] = at, link


@in_place
def skip_list(links: LinkedList, towers: Towers, packed: int, used: int) -> None:
    nodes, (starts, forward, _) = links.nodes, towers
    for new in range(packed, used):
        node, at = nodes[new], np.uint32(0)
        for level in range(LEVELS - 1, -1, -1):
            while precedes(nodes[forward[starts[at] + level]], node.layer, node.key, node.tag):
                at = forward[starts[at] + level]
            if starts[new] + level < starts[new + 1]:
                forward[starts[new] + level] = forward[starts[at] + level]
                forward[starts[at] + level] = new
        _walk_from(nodes, at, new)


METHODS = [
    Method("plain walk", None, walk),
    Method("fast and slow pointers", None, fast_and_slow),
    Method("skip list", keep_towers, skip_list),
    Method("landmarks", keep_landmarks, landmarks),
]


def random_towers(packed: int, used: int, rng: np.random.Generator) -> Towers:
    heights = (rng.geometric(0.75, used) - 1).clip(max=LEVELS)
    heights[[0, packed - 1]] = LEVELS
    starts = np.concatenate([[0], heights.cumsum()]).astype(np.uint32)
    return Towers(starts, np.zeros(starts[-1], np.uint32), np.zeros(LEVELS, np.uint32))


def nodes_at(centres: Floats) -> Records:
    nodes = np.zeros(3 * len(centres), NODE)
    nodes["key"] = (centres[:, None] + (-RADIUS, 0, RADIUS)).ravel()
    nodes["tag"] = (4 * np.arange(len(centres))[:, None] + (LOW, POINT, HIGH)).ravel()
    return nodes


def packed_list(centres: Floats, arrivals: Floats) -> Records:
    """A linked list in array order, followed by the unlinked nodes of the arrivals."""
    inner, ends = nodes_at(centres), np.zeros(2, NODE)
    ends["key"], ends["tag"] = (-np.inf, np.inf), END
    nodes = np.concatenate([ends[:1], inner[inner["key"].argsort()], ends[1:]], dtype=NODE)
    order = np.arange(len(nodes))
    nodes["previous"], nodes["next"] = (order - 1).clip(0), (order + 1).clip(0, len(nodes) - 1)
    return np.concatenate([nodes, nodes_at(arrivals)], dtype=NODE)


def check(nodes: Records, packed: int) -> None:
    order = nodes["key"].argsort()
    if order[-1] != packed - 1 or not np.array_equal(nodes["next"][order[:-1]], order[1:]):
        raise SystemExit("a method left the list out of order")


def measure(count: int) -> dict[str, tuple[float, float]]:
    """For each method, the seconds of one tick's upkeep and of one tick's insertions."""
    workload = workloads.uniform(count)
    packed = 3 * count + 2
    used = packed + 3 * ARRIVALS
    links = LinkedList(
        aligned(used, NODE), aligned(0, np.uint32), aligned(packed // STRIDE + 1, NODE)
    )
    towers = random_towers(packed, used, workload.rng)
    times: dict[str, list[tuple[float, float]]] = {method.name: [] for method in METHODS}
    for _ in range(TICKS):
        nodes = packed_list(workload.step()[1][:, 0], workload.anywhere(ARRIVALS)[:, 0])
        for name, upkeep, insert in METHODS:
            links.nodes.view(np.uint64)[:] = nodes.view(np.uint64)
            repair = net_seconds(upkeep, (links, towers), 0, packed) if upkeep else 0.0
            times[name].append((repair, net_seconds(insert, (links, towers, packed), packed, used)))
            check(links.nodes, packed)
    return {
        name: (median(tick[0] for tick in ticks), median(tick[1] for tick in ticks))
        for name, ticks in times.items()
    }


def net_seconds(
    kernel: Callable[..., None], leading: tuple[object, ...], idle: int, end: int
) -> float:
    """The time of a kernel whose last argument is `end`, over that when it is `idle`."""
    overhead = min(seconds(lambda: kernel(*leading, idle)) for _ in range(3))
    return seconds(lambda: kernel(*leading, end)) - overhead


def main() -> None:
    print(f"{'microseconds':34}{'one node':>10}{'upkeep':>10}{f'tick with {ARRIVALS} adds':>22}")
    for count in SIZES:
        for name, (upkeep, inserts) in measure(count).items():
            each, total = inserts / (3 * ARRIVALS), upkeep + inserts
            print(f"{count:8,}  {name:24}{each * 1e6:10.2f}{upkeep * 1e6:10.1f}{total * 1e6:22.0f}")


if __name__ == "__main__":
    main()
