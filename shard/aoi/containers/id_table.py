"""The hash table from an id to the slot of its entity, with linear probing.

Invariant: the table's length is a power of two and it is at most half full. A bucket holds NONE or
a slot, whose id is read from the entity. No empty bucket lies between the bucket that an id hashes
to and the one that holds it.
"""

import numpy as np

from shard.aoi.containers.arrays import NONE, Records, Slots
from shard.compiled import in_place, inlined

GOLDEN = 0x9E37_79B9_7F4A_7C15


def rehashed(table: Slots, rows: Records) -> Slots:
    """A table with the entries of `table`, and room for an entity in each of `rows`."""
    larger = np.full(1 << (2 * len(rows) - 1).bit_length(), NONE, np.uint32)
    _fill(larger, rows, table[table != NONE])
    return larger


@inlined
def hash32(value: int) -> int:
    """32 bits that depend on every bit of `value`."""
    mixed = np.uint64(value ^ (value >> 32)) * np.uint64(GOLDEN)
    return np.int64(mixed >> np.uint64(32))  # type: ignore[return-value]


@inlined
def find_bucket(table: Slots, rows: Records, id: int) -> int:
    """The bucket that holds `id`, or else the empty one where it belongs."""
    mask = len(table) - 1
    bucket = hash32(id) & mask
    while table[bucket] != NONE and rows[table[bucket]].id != id:
        bucket = (bucket + 1) & mask
    return bucket


@inlined
def delete_id(table: Slots, rows: Records, id: int) -> None:
    """Take out an id that is in the table, and close the gap behind it."""
    mask = len(table) - 1
    gap = find_bucket(table, rows, id)
    bucket = (gap + 1) & mask
    while table[bucket] != NONE:
        if (bucket - hash32(rows[table[bucket]].id)) & mask >= (bucket - gap) & mask:
            table[gap] = table[bucket]
            gap = bucket
        bucket = (bucket + 1) & mask
    table[gap] = NONE


@in_place
def _fill(table: Slots, rows: Records, slots: Slots) -> None:
    for i in range(len(slots)):
        table[find_bucket(table, rows, rows[slots[i]].id)] = slots[i]
