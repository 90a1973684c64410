"""Many unordered sets in one pool of 32-bit words. A member is a slot shifted left by four bits.

The pair tracker has a set for each entity, of its candidates and of the watchers whose candidate it
is, with the state of the pair in the low four bits. The grid index has two sets for each cell.

Invariant: a set owns `room` words from cache line `line` of the pool, a whole number of lines, and
uses the first `size`. A set that outgrows them moves to the pool's top, and `compact` reclaims what
it left behind. Kernels never allocate: they stop when `reserve` fails, and are called again. The
first `stable` members are those that `speed_bound.py` put there, less any that were discarded.
"""

from typing import NamedTuple

import numpy as np

from shard.aoi.containers.arrays import LINE_WORDS, Ids, Records, Slots, aligned, extended
from shard.aoi.containers.intrinsics import find_in_line, prefetch
from shard.aoi.visibility.rules import PAIR_STATE, PAIR_STATE_BITS
from shard.compiled import in_place, inlined

HEADER = np.dtype([("line", "u4"), ("size", "u4"), ("room", "u4"), ("stable", "u4")])
_MAX_PREFETCH = 32 * LINE_WORDS  # words of one set that are worth loading ahead


class Sets(NamedTuple):
    headers: Records
    pool: Slots
    top: Ids  # one number: the first unused word of the pool


def empty_sets() -> Sets:
    return Sets(aligned(0, HEADER), aligned(0, np.uint32), np.zeros(1, np.int64))


def for_capacity(sets: Sets, capacity: int) -> Sets:
    return sets._replace(headers=extended(sets.headers, capacity))


def headroom(sets: Sets) -> int:
    """The free words with which a kernel is sure to make progress: a few of the largest set."""
    return 4 * len(sets.headers) + 8 * LINE_WORDS


def compact(sets: Sets) -> Sets:
    """The same sets in a new pool, with a third to spare."""
    words = _words_needed(sets.headers)
    pool = aligned(words + words // 3 + 2 * headroom(sets), np.uint32)
    _copy(sets, pool)
    return sets._replace(pool=pool)


@inlined
def start_of(sets: Sets, slot: int) -> int:
    return sets.headers[slot].line * LINE_WORDS  # type: ignore[no-any-return]


@inlined
def extent(sets: Sets, slot: int) -> range:
    """Where in the pool the members of a set are."""
    start = start_of(sets, slot)
    return range(np.uint64(start), np.uint64(start + sets.headers[slot].size))


@inlined
def find(sets: Sets, slot: int, other: int) -> int:
    """Where in the pool a set holds `other`, or -1."""
    at = start_of(sets, slot)
    end = at + sets.headers[slot].size
    while at < end:
        index: int = find_in_line(sets.pool, at, np.uint32(other << PAIR_STATE_BITS | PAIR_STATE))
        if index < LINE_WORDS:
            return at + index if at + index < end else -1
        at += LINE_WORDS
    return -1


@inlined
def prefetch_set(sets: Sets, slot: int) -> None:
    """Start loading the first members of a set, and the last."""
    start = start_of(sets, slot)
    for line in range(3):
        prefetch(sets.pool, start + line * LINE_WORDS)
    prefetch_end(sets, slot)


@inlined
def prefetch_all(sets: Sets, slot: int) -> None:
    start, size = start_of(sets, slot), int(sets.headers[slot].size)
    for offset in range(0, min(size, _MAX_PREFETCH), LINE_WORDS):
        prefetch(sets.pool, start + offset)


@inlined
def prefetch_end(sets: Sets, slot: int) -> None:
    prefetch(sets.pool, start_of(sets, slot) + sets.headers[slot].size - 1)


@inlined
def reserve(sets: Sets, slot: int, more: int) -> bool:
    """Give a set room for `more` members, unless the pool is full."""
    header = sets.headers[slot]
    size = header.size + more
    if size <= header.room:
        return True
    room, top = _room_for(size), sets.top[0]
    if top + room > len(sets.pool):
        return False
    start = start_of(sets, slot)
    for i in range(header.size):
        sets.pool[top + i] = sets.pool[start + i]
    header.line, header.room = top // LINE_WORDS, room
    sets.top[0] = top + room
    return True


@inlined
def append(sets: Sets, slot: int, member: int) -> None:
    """Add to a set that has room."""
    header = sets.headers[slot]
    sets.pool[start_of(sets, slot) + header.size] = member
    header.size += 1


@inlined
def discard(sets: Sets, slot: int, at: int) -> None:
    """Drop the member at `at`. Only members after it change places."""
    header, start = sets.headers[slot], start_of(sets, slot)
    if at < start + header.stable:
        header.stable -= 1
        sets.pool[at] = sets.pool[start + header.stable]
        at = start + header.stable
    header.size -= 1
    sets.pool[at] = sets.pool[start + header.size]


@inlined
def _room_for(size: int) -> int:
    return (size + size // 8 + LINE_WORDS - 1) // LINE_WORDS * LINE_WORDS


@in_place
def _words_needed(headers: Records) -> int:
    words = 0
    for slot in range(len(headers)):
        words += _room_for(np.int64(headers[slot].size))  # type: ignore[arg-type]
    return words


@in_place
def _copy(sets: Sets, pool: Slots) -> None:
    top = 0
    for slot in range(len(sets.headers)):
        header, start = sets.headers[slot], start_of(sets, slot)
        for i in range(header.size):
            pool[np.uint64(top + i)] = sets.pool[np.uint64(start + i)]
        header.line, header.room = top // LINE_WORDS, _room_for(np.int64(header.size))  # type: ignore[arg-type]
        top += header.room
    sets.top[0] = top
