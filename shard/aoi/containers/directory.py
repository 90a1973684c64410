"""The hash table from an id to the slot of its entity.

Invariant: the table's length is a power of two and it is at most half full. A cell holds NONE or a
slot, whose id is read from the entity. No empty cell lies between an id's home and its cell.
"""

import numpy as np

from shard.aoi.containers.memory import NONE, Records, Slots
from shard.compiled import in_place, inlined

GOLDEN = 0x9E37_79B9_7F4A_7C15


def rehashed(table: Slots, rows: Records) -> Slots:
    """A table with the entries of `table`, and room for an entity in each of `rows`."""
    larger = np.full(1 << (2 * len(rows) - 1).bit_length(), NONE, np.uint32)
    _fill(larger, rows, table[table != NONE])
    return larger


@inlined
def scramble(value: int) -> int:
    """32 bits that depend on every bit of `value`."""
    mixed = np.uint64(value ^ (value >> 32)) * np.uint64(GOLDEN)
    return np.int64(mixed >> np.uint64(32))  # type: ignore[return-value]


@inlined
def cell_of(table: Slots, rows: Records, id: int) -> int:
    """The cell that holds `id`, or else the empty one where it belongs."""
    mask = len(table) - 1
    cell = scramble(id) & mask
    while table[cell] != NONE and rows[table[cell]].id != id:
        cell = (cell + 1) & mask
    return cell


@inlined
def forget(table: Slots, rows: Records, id: int) -> None:
    """Take out an id that is in the table, and close the gap behind it."""
    mask = len(table) - 1
    gap = cell_of(table, rows, id)
    cell = (gap + 1) & mask
    while table[cell] != NONE:
        if (cell - scramble(rows[table[cell]].id)) & mask >= (cell - gap) & mask:
            table[gap] = table[cell]
            gap = cell
        cell = (cell + 1) & mask
    table[gap] = NONE


@in_place
def _fill(table: Slots, rows: Records, slots: Slots) -> None:
    for i in range(len(slots)):
        table[cell_of(table, rows, rows[slots[i]].id)] = slots[i]
