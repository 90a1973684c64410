"""Edits one list through its links, a node at a time. `axis.py` states the invariant."""

from typing import NamedTuple

from shard.aoi.containers.arrays import Records, Slots
from shard.aoi.containers.intrinsics import prefetch
from shard.aoi.entities import PRESENT
from shard.aoi.indexes.cross_list.nodes import (
    HIGH,
    LOW,
    POINT,
    UNLINKED,
    follows,
    key_of,
    precedes,
    record_pass,
    set_key_and_span,
    span_of,
)
from shard.compiled import in_place, inlined

STRIDE = 16  # nodes from one landmark to the next


class LinkedList(NamedTuple):
    nodes: Records
    node_of: Slots
    landmarks: Records


@inlined
def unlink(nodes: Records, at: int) -> None:
    node = nodes[at]
    nodes[node.previous].next, nodes[node.next].previous = node.next, node.previous


@inlined
def link_after(nodes: Records, at: int, previous: int) -> None:
    node = nodes[at]
    node.previous, node.next = previous, nodes[previous].next
    nodes[previous].next = nodes[node.next].previous = at


@in_place
def unlink_all(links: LinkedList, slots: Slots) -> None:
    for i in range(len(slots)):
        for tag in range(4 * slots[i] + LOW, 4 * slots[i] + HIGH + 1):
            at = links.node_of[tag]
            if at:
                unlink(links.nodes, at)
                links.nodes[at].tag = UNLINKED
                links.node_of[tag] = 0


@inlined
def _prefetch_nearby(links: LinkedList, slot: int) -> None:
    """Start loading the nodes that lie around an entity's nodes in the array."""
    for tag in range(4 * slot + LOW, 4 * slot + HIGH + 1):
        for offset in range(-STRIDE, STRIDE + 1, 2):
            prefetch(links.nodes, links.node_of[tag] + offset)


@in_place
def shift(
    rows: Records,
    links: LinkedList,
    axis: int,
    changed: Slots,
    crossings: Slots,
    count: int,
    budget: int,
) -> tuple[int, bool]:
    nodes = links.nodes
    for i in range(len(changed)):  # every span first, as any of these nodes may be passed
        for tag in range(4 * changed[i] + LOW, 4 * changed[i] + HIGH + 1):
            if links.node_of[tag]:
                node = nodes[links.node_of[tag]]
                node.low, node.high = span_of(rows[changed[i]], tag & 3, axis)
    for i in range(len(changed)):
        if i + 2 < len(changed):
            _prefetch_nearby(links, changed[i + 2])
        for tag in range(4 * changed[i] + LOW, 4 * changed[i] + HIGH + 1):
            at = links.node_of[tag]
            if not at:
                continue
            node = nodes[at]
            key = node.key = key_of(rows[changed[i]], tag & 3, axis)
            unlink(nodes, at)
            previous, after = node.previous, node.next
            while follows(nodes[previous], node.layer, key, tag):
                count = record_pass(nodes[previous], tag, node.low, node.high, crossings, count)
                previous = nodes[previous].previous
                budget -= 1
            while precedes(nodes[after], node.layer, key, tag):
                count = record_pass(nodes[after], tag, node.low, node.high, crossings, count)
                previous, after = after, nodes[after].next
                budget -= 1
            link_after(nodes, at, previous)
            if budget < 0:
                return count, False
    return count, True


@inlined
def copy_landmarks(nodes: Records, landmarks: Records, packed: int) -> None:
    for at in range(0, packed, STRIDE):
        node, landmark = nodes[at], landmarks[at // STRIDE]
        landmark.layer, landmark.key, landmark.tag = node.layer, node.key, node.tag


@inlined
def find_place(links: LinkedList, packed: int, layer: int, key: float, tag: int) -> tuple[int, int]:
    """The node that a new one should follow, and the steps that it took from a landmark."""
    nodes = links.nodes
    first, span = 0, (packed + STRIDE - 1) // STRIDE
    while span > 1:
        half = span // 2
        first += half * precedes(links.landmarks[first + half], layer, key, tag)
        span -= half
    at, steps = first * STRIDE, 0
    while nodes[at].tag == UNLINKED:  # the head never is
        at -= 1
        steps += 1
    while follows(nodes[at], layer, key, tag):
        at = nodes[at].previous
        steps += 1
    while precedes(nodes[nodes[at].next], layer, key, tag):
        at = nodes[at].next
        steps += 1
    return at, steps


@in_place
def insert(
    rows: Records, links: LinkedList, axis: int, slots: Slots, packed: int, used: int, budget: int
) -> tuple[int, int]:
    """Returns the nodes now in use and the extra steps taken, stopping once past `budget`."""
    extra = 0
    for i in range(len(slots)):
        entity = rows[slots[i]]
        for kind in range(LOW, HIGH + 1):
            if entity.state & PRESENT and (kind == POINT or entity.reach >= 0) and extra <= budget:
                tag = links.nodes[used].tag = 4 * slots[i] + kind
                set_key_and_span(links.nodes[used], entity, kind, axis)
                layer = links.nodes[used].layer = entity.layer
                previous, steps = find_place(links, packed, layer, links.nodes[used].key, tag)
                link_after(links.nodes, used, previous)
                links.node_of[tag] = used
                used += 1
                extra += steps - STRIDE if steps > STRIDE else 0
    return used, extra
