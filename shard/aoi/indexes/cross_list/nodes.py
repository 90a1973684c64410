"""The nodes of the cross list, their order, and which passes are crossings.

A watcher's LOW and HIGH sentinels lie at the first and the last float inside its box. Nodes are
ordered by layer, then by `key`, the coordinate, and equal keys as LOW, POINT, HIGH. So a point lies
between two sentinels exactly when it is in the box on that axis, and no node ever passes one of
another layer.

Invariant: a node's *span*, `low` to `high`, covers its extent on the other axis (a point, or the
side of a box), both now and at the last update. A point and a sentinel that pass each other are a
crossing only if their spans overlap, so nearly all passes need no look at the entities.
"""

from typing import Any

import numpy as np

from shard.aoi.containers.arrays import Floats, Ids, Records, Slots
from shard.aoi.visibility.geometry import ROUND_UP, bits, high_edge, low_edge, pick
from shard.compiled import in_place, inlined

X, Y = 0, 1

# A node's tag is `slot << 2 | kind`.
LOW, POINT, HIGH = 0, 1, 2
END = 3  # the tag of the head and the tail
UNLINKED = 7  # the tag of a node that was taken out
LAST_LAYER = 2**31 - 1

NODE = np.dtype(
    [
        ("key", "f8"),
        ("tag", "u4"),
        ("low", "i4"),
        ("high", "i4"),
        ("previous", "u4"),
        ("next", "u4"),
        ("layer", "i4"),
    ],
    align=True,
)


def list_order(keys: Floats, tags: Slots, layers: Records) -> Ids:
    """The permutation that puts nodes with these keys, tags and layers in order."""
    order = np.argsort(keys)
    _order_ties(keys, tags, order)
    if layers.any():
        return order[np.argsort(layers[order], kind="stable")]
    return order


@in_place
def _order_ties(keys: Floats, tags: Slots, order: Ids) -> None:
    """Within each run of equal keys, bring LOW nodes to the front and HIGH nodes to the back."""
    points = highs = 0  # where these kinds start in the run so far
    for i in range(len(order)):
        node = order[i]
        if i and keys[node] != keys[order[i - 1]]:
            points = highs = i
        if tags[node] & 3 != HIGH:
            order[i], order[highs] = order[highs], node
            if tags[node] & 3 == LOW:
                order[highs], order[points] = order[points], node
                points += 1
            highs += 1


@inlined
def key_of(entity: Any, kind: int, axis: int) -> float:
    centre: float = entity.x if axis == X else entity.y
    if kind == POINT:
        return centre
    return low_edge(centre, entity.reach) if kind == LOW else high_edge(centre, entity.reach)


@inlined
def span_of(entity: Any, kind: int, axis: int) -> tuple[int, int]:
    now, before = (entity.y, entity.old_y) if axis == X else (entity.x, entity.old_x)
    return point_span(now, before) if kind == POINT else side_span(now, before, entity.reach)


@inlined
def point_span(now: float, before: float) -> tuple[int, int]:
    return _to_int32(pick(now < before, now, before)), _to_int32(pick(now > before, now, before))


@inlined
def side_span(now: float, before: float, reach: float) -> tuple[int, int]:
    low, high = pick(now < before, now, before), pick(now > before, now, before)
    return _to_int32(low - reach * ROUND_UP), _to_int32(high + reach * ROUND_UP)


@inlined
def set_key_and_span(node: Any, entity: Any, kind: int, axis: int) -> None:
    node.key = key_of(entity, kind, axis)
    node.low, node.high = span_of(entity, kind, axis)


@inlined
def overwrite(node: Any, key: float, tag: int, low: int, high: int) -> None:
    """Write field by field: copying a record that was just written in parts stalls the CPU."""
    node.key, node.tag, node.low, node.high = key, tag, low, high


@inlined
def follows(node: Any, layer: int, key: float, tag: int) -> bool:
    """Whether `node` belongs after a node with this layer, key and tag."""
    if node.layer != layer:
        return bool(node.layer > layer)
    if node.key < key:
        return False
    return bool(node.key > key or node.tag & 3 > tag & 3)


@inlined
def precedes(node: Any, layer: int, key: float, tag: int) -> bool:
    if node.layer != layer:
        return bool(node.layer < layer)
    if node.key > key:
        return False
    return bool(node.key < key or node.tag & 3 < tag & 3)


@inlined
def record_pass(node: Any, tag: int, low: int, high: int, crossings: Slots, count: int) -> int:
    """If passing `node` is a crossing, count it and, if there is room, list it."""
    alike = ((node.tag ^ tag) & POINT) - 1  # negative unless just one of the two is a point
    if (node.high - low) | (high - node.low) | alike < 0:  # one branch, and nearly always taken
        return count
    if count < len(crossings):
        is_point = tag & POINT
        crossings[count, is_point], crossings[count, 1 - is_point] = tag >> 2, node.tag >> 2
    return count + 1


@inlined
def _to_int32(value: float) -> int:
    """A 32-bit integer that never decreases as `value` grows."""
    leading = bits(value + 0.0) >> 32
    return leading ^ ((leading >> 63) & 0x7FFF_FFFF)
