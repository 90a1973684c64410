"""Kernels that write many clients' frames into one buffer, in the layout of `layout.py`.

An entry that many clients get is encoded once. Each section of the frames is a list of such
items and a list of (frame, item) pairs; one pass measures, and one copies.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Raw, msgpack

from shard.arrays import Bytes, Ints, Records
from shard.compiled import inlined, kernel
from shard.frames.layout import FRAME
from shard.messages.players import SNAPSHOT

LEFT, STATES, MOVES, CHANGES, EVENTS, RESULTS, VIEW, DESTROYED, PENDING, STEERING = range(10)
SECTIONS = 10

_MAX_OVERHEAD = 1 + 1 + 9 + 9 + 1 + 5 * SECTIONS


class Items(NamedTuple):
    data: Bytes
    offsets: Ints
    """Item i is `data[offsets[i]:offsets[i + 1]]`."""
    entries: Ints
    """How many entries of its section each item is."""


class Delivery(NamedTuple):
    """Item `chosen[i]` goes into `section` of frame `frames[i]`."""

    section: int
    items: Items
    frames: Ints
    chosen: Ints


def assemble(tick: int, clients: Records, deliveries: list[Delivery]) -> tuple[Bytes, Ints]:
    """One frame for each of `clients`, and where each ends."""
    sizes = np.zeros((SECTIONS, len(clients)), np.int64)
    entries = np.zeros_like(sizes)
    for section, items, frames, chosen in deliveries:
        _measure(sizes[section], entries[section], items, frames, chosen)
    out = np.empty(int(sizes.sum()) + _MAX_OVERHEAD * len(clients), np.uint8)
    cursors, ends = _lay_out(out, tick, clients, sizes, entries)
    for section, items, frames, chosen in deliveries:
        _fill(out, cursors[section], items, frames, chosen)
    return out, ends


def sizes_of(frames: int, deliveries: list[Delivery]) -> Ints:
    """The bytes that these deliveries put into each frame."""
    sizes, entries = np.zeros((2, frames), np.int64)
    for _, items, targets, chosen in deliveries:
        _measure(sizes, entries, items, targets, chosen)
    return np.asarray(sizes)


def last_frame(tick: int, applied: int, events: list[bytes], results: list[bytes]) -> bytes:
    """The frame for a player that has left the map: only its events and results."""
    sections: list[object] = [b"" if section == MOVES else [] for section in range(PENDING)]
    sections[EVENTS], sections[RESULTS] = list(map(Raw, events)), list(map(Raw, results))
    return msgpack.encode([FRAME, tick, applied, False, *sections])


@kernel
def _measure(sizes: Ints, entries: Ints, items: Items, frames: Ints, chosen: Ints) -> None:
    for i in range(len(frames)):
        sizes[frames[i]] += items.offsets[chosen[i] + 1] - items.offsets[chosen[i]]
        entries[frames[i]] += items.entries[chosen[i]]


@kernel
def _lay_out(
    out: Bytes, tick: int, clients: Records, sizes: Ints, entries: Ints
) -> tuple[Ints, Ints]:
    """Write each frame's head and section headers; return where each section's content goes."""
    cursors = np.empty_like(sizes)
    ends = np.empty(len(clients), np.int64)
    at = 0
    for frame in range(len(clients)):
        sections = SECTIONS if entries[STEERING, frame] else PENDING + (entries[PENDING, frame] > 0)
        out[at], out[at + 1] = 0x90 | (4 + sections), FRAME
        at = put_uint(out, at + 2, tick)
        at = put_uint(out, at, clients[frame].applied)
        out[at] = 0xC3 if clients[frame].last_frame == SNAPSHOT else 0xC2
        at += 1
        for section in range(sections):
            if section in (MOVES, STEERING):
                at = _put_bin_header(out, at, sizes[section, frame])
            else:
                at = _put_array_header(out, at, entries[section, frame])
            cursors[section, frame] = at
            at += sizes[section, frame]
        ends[frame] = at
    return cursors, ends


@kernel
def _fill(out: Bytes, cursors: Ints, items: Items, frames: Ints, chosen: Ints) -> None:
    for i in range(len(frames)):
        start, end = items.offsets[chosen[i]], items.offsets[chosen[i] + 1]
        cursors[frames[i]] = put_bytes(out, cursors[frames[i]], items.data, start, end)


@inlined
def put_bytes(out: Bytes, at: int, data: Bytes, start: int, end: int) -> int:
    for i in range(end - start):
        out[np.uint64(at + i)] = data[np.uint64(start + i)]  # unsigned: no wrap-around check
    return at + end - start


@inlined
def put_uint(out: Bytes, at: int, value: int) -> int:
    if value < 0x80:
        out[at] = value
        return at + 1
    if value < 1 << 16:
        return _put_marked(out, at, 0xCD, value, 2)
    if value < 1 << 32:
        return _put_marked(out, at, 0xCE, value, 4)
    return _put_marked(out, at, 0xCF, value, 8)


@inlined
def _put_array_header(out: Bytes, at: int, length: int) -> int:
    if length < 16:
        out[at] = 0x90 | length
        return at + 1
    if length < 1 << 16:
        return _put_marked(out, at, 0xDC, length, 2)
    return _put_marked(out, at, 0xDD, length, 4)


@inlined
def _put_bin_header(out: Bytes, at: int, length: int) -> int:
    if length < 1 << 8:
        return _put_marked(out, at, 0xC4, length, 1)
    if length < 1 << 16:
        return _put_marked(out, at, 0xC5, length, 2)
    return _put_marked(out, at, 0xC6, length, 4)


@inlined
def _put_marked(out: Bytes, at: int, marker: int, value: int, width: int) -> int:
    out[at] = marker
    for i in range(width):
        out[at + width - i] = (value >> (8 * i)) & 0xFF
    return at + 1 + width
