"""The kernel behind game code's queries. One call finds, filters, ranks and describes."""

import struct

import numpy as np
from numpy.typing import NDArray

from shard.aoi.containers.arrays import Slots
from shard.aoi.indexes.spatial_hash import HashCells, find_in_box
from shard.arrays import Flags, Floats, Ints, Records
from shard.compiled import brief, inlined_subroutine, subroutine

FOUND = np.dtype(
    [
        *((name, "i8") for name in ("id", "kind", "state_start", "state_end")),
        *((name, "f8") for name in ("x", "y", "z", "vx", "vy", "facing")),
    ],
    align=True,
)
PACKED_FOUND = struct.Struct("4q6d")

Columns = tuple[Ints, Ints, Floats, NDArray[np.float32], NDArray[np.float32], Records, Ints, Ints]
"""The table's ids, kinds, positions, velocities, facings, legs, state spans and public bytes."""

IN_BOX = -1.0
"""The radius of a search in a box, whose results are in order of id."""

_ROUND_UP = 1 + 2.0**-48


@brief
def search(
    entities: Records,
    cells: HashCells,
    slots: Slots,
    table: Columns,
    wanted: Flags,
    asker: int,
    asker_row: int,
    time: float,
    box: tuple[float, ...],
    radius: float,
    layer: int,
    limit: int,
    heap: Floats,
    found: Records,
) -> int:
    """Fill `found` with up to `limit` rows of FOUND, and return how many that is.

    A search by radius is around where `asker_row` stands at `time`. If that is negative, the centre
    is the first corner of `box`. `wanted` is by kind. `heap` and `found` have room for every row.
    """
    ids, kinds, positions, legs = table[0], table[1], table[2], table[5]
    x, y = box[0], box[1]
    if radius != IN_BOX:
        if asker_row >= 0:
            leg = legs[asker_row]
            walked = max(time - leg.start, 0.0)
            x, y = leg.x + leg.vx * walked, leg.y + leg.vy * walked
            if time >= leg.until:
                x, y = leg.to_x, leg.to_y
        half = radius * _ROUND_UP
        box = x - half, y - half, x + half, y + half

    size = 0
    for at in range(find_in_box(entities, cells, box, layer, slots)):
        entity = entities[slots[at]]
        row, dx, dy = entity.id, abs(entity.old_x - x), abs(entity.old_y - y)
        in_circle = dx * dx + dy * dy <= radius * radius and max(dx, dy) <= radius
        if (in_circle or radius == IN_BOX) and wanted[kinds[row]] and ids[row] != asker:
            dx, dy = positions[row, 0] - x, positions[row, 1] - y
            heap[size, 0] = 0.0 if radius == IN_BOX else dx * dx + dy * dy
            heap[size, 1], heap[size, 2] = ids[row], row
            size += 1
    return describe_first(table, heap, size, limit, found)


@inlined_subroutine
def describe_first(table: Columns, heap: Floats, size: int, limit: int, found: Records) -> int:
    """Fill `found` from the least of `size` entries, and leave their rows at the heap's end."""
    ids, kinds, positions, velocities, facings, _, state_spans, public_bytes = table
    for at in range(size // 2 - 1, -1, -1):
        _sift_down(heap, at, at, size)
    count = min(size, limit)
    for at in range(count):
        row, result = int(heap[0, 2]), found[at]
        _sift_down(heap, size - 1 - at, 0, size - 1 - at)
        heap[size - 1 - at, 2] = row
        result.id, result.kind, result.state_start = ids[row], kinds[row], state_spans[row, 0]
        result.state_end = state_spans[row, 0] + public_bytes[row]
        result.x, result.y, result.z = positions[row, 0], positions[row, 1], positions[row, 2]
        result.vx, result.vy, result.facing = velocities[row, 0], velocities[row, 1], facings[row]
    return count


@subroutine
def _sift_down(heap: Floats, source: int, at: int, size: int) -> None:
    """Sink the entry `source` from the place `at`. An entry is a distance, an id and a row."""
    distance, entity, row = heap[source, 0], heap[source, 1], heap[source, 2]
    while 2 * at + 1 < size:
        child, other = 2 * at + 1, min(2 * at + 2, size - 1)
        if (heap[other, 0], heap[other, 1]) < (heap[child, 0], heap[child, 1]):
            child = other
        if (distance, entity) < (heap[child, 0], heap[child, 1]):
            break
        heap[at, 0], heap[at, 1], heap[at, 2] = heap[child, 0], heap[child, 1], heap[child, 2]
        at = child
    heap[at, 0], heap[at, 1], heap[at, 2] = distance, entity, row
