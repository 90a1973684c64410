"""Gives many nodes their new keys and spans without moving them.

It does what `nodes.set_key_and_span` does, for a block of entities at a time. Their numbers are
first copied into columns, so that the arithmetic compiles to vector instructions.
"""

from typing import Any

import numpy as np

from shard.aoi.containers.arrays import Floats, Records, Slots
from shard.aoi.containers.intrinsics import prefetch
from shard.aoi.indexes.cross_list.nodes import HIGH, LOW, POINT, X, point_span, side_span
from shard.aoi.visibility.geometry import bits, from_bits, high_edge, low_edge
from shard.compiled import in_place, inlined

_BLOCK = 32
_CACHED_NODES = 1 << 13  # a list this short stays in the cache, and needs no prefetching
# Where each column starts. A span is two 32-bit integers in the bits of one float.
_CENTRE, _REACH, _NOW, _BEFORE = range(0, 4 * _BLOCK, _BLOCK)
_LOW, _HIGH, _POINT_SPAN, _SIDE_SPAN, COLUMNS_SIZE = range(4 * _BLOCK, 9 * _BLOCK, _BLOCK)


@in_place
def rekey(
    rows: Records, nodes: Records, node_of: Slots, axis: int, changed: Slots, columns: Floats
) -> None:
    for first in range(0, len(changed), _BLOCK):
        count = min(_BLOCK, len(changed) - first)
        for i in range(count):
            entity = rows[changed[np.uint64(first + i)]]
            columns[_CENTRE + i] = entity.x if axis == X else entity.y
            columns[_NOW + i] = entity.y if axis == X else entity.x
            columns[_BEFORE + i] = entity.old_y if axis == X else entity.old_x
            columns[_REACH + i] = entity.reach
        _compute(columns)
        for i in range(count):
            if len(nodes) > _CACHED_NODES and first + i + _BLOCK < len(changed):
                for kind in range(LOW, HIGH + 1):
                    prefetch(nodes, node_of[4 * changed[np.uint64(first + i + _BLOCK)] + kind])
            tag = 4 * changed[np.uint64(first + i)]
            low, point, high = node_of[tag + LOW], node_of[tag + POINT], node_of[tag + HIGH]
            if point:
                _write(nodes[point], columns[_CENTRE + i], columns[_POINT_SPAN + i])
            if low:
                _write(nodes[low], columns[_LOW + i], columns[_SIDE_SPAN + i])
                _write(nodes[high], columns[_HIGH + i], columns[_SIDE_SPAN + i])


@inlined
def _compute(columns: Floats) -> None:
    for i in range(_BLOCK):
        centre, reach = columns[_CENTRE + i], columns[_REACH + i]
        now, before = columns[_NOW + i], columns[_BEFORE + i]
        columns[_LOW + i], columns[_HIGH + i] = low_edge(centre, reach), high_edge(centre, reach)
        columns[_POINT_SPAN + i] = _as_one_float(point_span(now, before))
        columns[_SIDE_SPAN + i] = _as_one_float(side_span(now, before, reach))


@inlined
def _as_one_float(span: tuple[int, int]) -> float:
    return from_bits(span[0] & 0xFFFF_FFFF | span[1] << 32)


@inlined
def _write(node: Any, key: float, span: float) -> None:
    node.key, node.low, node.high = key, bits(span), bits(span) >> 32
