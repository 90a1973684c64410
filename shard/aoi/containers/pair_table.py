"""A chained hash table from a pair of integers to a 32-bit value. Entries never move.

Invariant: entry 0 means "none". Every other entry below `counters[TOP]` is in the chain of the
bucket that its pair hashes to, or else in the chain of free entries that starts at
`counters[FREE]`. Kernels never allocate: the caller first makes room for all that a kernel may
insert.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shard.aoi.containers.arrays import Ids, Records, Slots, extended
from shard.aoi.containers.id_table import hash32
from shard.compiled import in_place, inlined

ENTRY = np.dtype([("first", "i8"), ("second", "i8"), ("value", "i4"), ("next", "u4")])

TOP, FREE, COUNT = range(3)
_BATCH = 1 << 15
_MULTIPLIER = 0x2545_F491_4F6C_DD1D


class PairTable(NamedTuple):
    entries: Records
    buckets: Slots  # a power of two of them
    counters: Ids


def empty_table() -> PairTable:
    return PairTable(np.zeros(1, ENTRY), np.zeros(1, np.uint32), np.array([1, 0, 0]))


def with_room(table: PairTable, more: int) -> PairTable:
    """The same table, with room for `more` entries."""
    needed = 1 + int(table.counters[COUNT]) + more
    if needed <= len(table.entries):
        return table
    length = needed + needed // 2
    buckets = np.zeros(1 << length.bit_length(), np.uint32)
    larger = PairTable(extended(table.entries, length), buckets, table.counters)
    _rehash(table.buckets, larger)
    return larger


def batches(pairs: Ids) -> Iterator[Ids]:
    """`pairs` in parts, so that room made for the worst case is never far more than is used."""
    return (pairs[start : start + _BATCH] for start in range(0, len(pairs), _BATCH))


@inlined
def _bucket(table: PairTable, first: int, second: int) -> int:
    return hash32(first * _MULTIPLIER + second) & (len(table.buckets) - 1)


@inlined
def find(table: PairTable, first: int, second: int) -> int:
    at: int = table.buckets[_bucket(table, first, second)]
    while at and (table.entries[at].first != first or table.entries[at].second != second):
        at = table.entries[at].next
    return np.int64(at)  # type: ignore[return-value]


@inlined
def value_of(table: PairTable, first: int, second: int) -> int:
    """The value of a pair, or 0 if it is absent."""
    return np.int64(table.entries[find(table, first, second)].value)  # type: ignore[return-value]


@inlined
def insert(table: PairTable, first: int, second: int) -> int:
    """Add a pair that is absent, with the value 0. Returns the number of its entry."""
    at: int = table.counters[FREE]
    if at:
        table.counters[FREE] = table.entries[at].next
    else:
        at = table.counters[TOP]
        table.counters[TOP] += 1
    table.counters[COUNT] += 1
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
    entry.next, table.counters[FREE] = table.counters[FREE], at
    table.counters[COUNT] -= 1


@inlined
def add(table: PairTable, first: int, second: int, amount: int) -> bool:
    """Add to a value, keeping no entry for 0. Returns whether an entry was made or deleted."""
    at = find(table, first, second)
    is_new = at == 0
    if is_new:
        at = insert(table, first, second)
    table.entries[at].value += amount
    if table.entries[at].value:
        return is_new
    delete(table, at)
    return not is_new


@in_place
def _rehash(old_buckets: Slots, table: PairTable) -> None:
    for old in range(len(old_buckets)):
        at = old_buckets[old]
        while at:
            entry = table.entries[at]
            bucket, following = _bucket(table, entry.first, entry.second), entry.next
            entry.next, table.buckets[bucket] = table.buckets[bucket], at
            at = following
