"""A hash table from a pair of integers to a 32-bit value, whose entries keep their numbers.

Invariant: entry 0 stands for none. Every other entry below `marks[TOP]` is in the chain of the
bucket that its pair hashes to, or else in the chain of free ones that starts at `marks[FREE]`.
Kernels never allocate: the caller makes room for what one may insert.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shard.aoi.containers.directory import scramble
from shard.aoi.containers.memory import Ids, Records, Slots, extended
from shard.compiled import in_place, inlined

ENTRY = np.dtype([("first", "i8"), ("second", "i8"), ("value", "i4"), ("next", "u4")])

TOP, FREE, COUNT = range(3)
_BATCH = 1 << 15
_ODD = 0x2545_F491_4F6C_DD1D


class PairTable(NamedTuple):
    entries: Records
    buckets: Slots  # a power of two of them
    marks: Ids


def empty_table() -> PairTable:
    return PairTable(np.zeros(1, ENTRY), np.zeros(1, np.uint32), np.array([1, 0, 0]))


def with_room(table: PairTable, more: int) -> PairTable:
    """The same table, with room for `more` entries."""
    needed = 1 + int(table.marks[COUNT]) + more
    if needed <= len(table.entries):
        return table
    length = needed + needed // 2
    buckets = np.zeros(1 << length.bit_length(), np.uint32)
    larger = PairTable(extended(table.entries, length), buckets, table.marks)
    _rehash(table.buckets, larger)
    return larger


def batches(pairs: Ids) -> Iterator[Ids]:
    """`pairs` in parts, so that room made for the worst case is never far more than is used."""
    return (pairs[start : start + _BATCH] for start in range(0, len(pairs), _BATCH))


@inlined
def _bucket(table: PairTable, first: int, second: int) -> int:
    return scramble(first * _ODD + second) & (len(table.buckets) - 1)


@inlined
def find(table: PairTable, first: int, second: int) -> int:
    at: int = table.buckets[_bucket(table, first, second)]
    while at and (table.entries[at].first != first or table.entries[at].second != second):
        at = table.entries[at].next
    return np.int64(at)  # type: ignore[return-value]


@inlined
def value_of(table: PairTable, first: int, second: int) -> int:
    """0 for a pair that is not there."""
    return np.int64(table.entries[find(table, first, second)].value)  # type: ignore[return-value]


@inlined
def insert(table: PairTable, first: int, second: int) -> int:
    """Enter a pair that is not there, with the value 0."""
    at: int = table.marks[FREE]
    if at:
        table.marks[FREE] = table.entries[at].next
    else:
        at = table.marks[TOP]
        table.marks[TOP] += 1
    table.marks[COUNT] += 1
    entry, bucket = table.entries[at], _bucket(table, first, second)
    entry.first, entry.second, entry.value, entry.next = first, second, 0, table.buckets[bucket]
    table.buckets[bucket] = at
    return at


@inlined
def delete(table: PairTable, at: int) -> None:
    entry = table.entries[at]
    bucket = _bucket(table, entry.first, entry.second)
    before = table.buckets[bucket]
    if before == at:
        table.buckets[bucket] = entry.next
    else:
        while table.entries[before].next != at:
            before = table.entries[before].next
        table.entries[before].next = entry.next
    entry.next, table.marks[FREE] = table.marks[FREE], at
    table.marks[COUNT] -= 1


@inlined
def add(table: PairTable, first: int, second: int, amount: int) -> bool:
    """Add to a value, keeping no entry for 0. Returns whether the pair came or went."""
    at = find(table, first, second)
    came = at == 0
    if came:
        at = insert(table, first, second)
    table.entries[at].value += amount
    if table.entries[at].value:
        return came
    delete(table, at)
    return not came


@in_place
def _rehash(old_buckets: Slots, table: PairTable) -> None:
    for old in range(len(old_buckets)):
        at = old_buckets[old]
        while at:
            entry = table.entries[at]
            bucket, following = _bucket(table, entry.first, entry.second), entry.next
            entry.next, table.buckets[bucket] = table.buckets[bucket], at
            at = following
