"""The entries of a frame's sections, encoded from the table's columns."""

from collections.abc import Collection

import numpy as np

from shard.arrays import Bytes, Flags, Ints, unpacked
from shard.compiled import kernel
from shard.entities.table import Table
from shard.frames.assembly import Items, put_bytes, put_uint
from shard.frames.layout import MOVE, STEPS_PER_UNIT
from shard.messages.steering import HALF_TURN

_FIELDS = "id", "x", "y", "z", "vx", "vy", "facing"
_MOVE = np.dtype({"names": _FIELDS, "formats": list(MOVE.format[1:])})
_MAX_ID_BYTES = 9


def id_items(ids: Ints) -> Items:
    return Items(*_encode_ids(ids), np.ones(len(ids), np.int64))


def move_items(table: Table, rows: Ints, size: int) -> Items:
    """`size` is that of a move in the version of the protocol that they are for."""
    return fixed_items(_moves(table, rows, size), len(rows))


def fixed_items(data: Bytes, count: int) -> Items:
    """`count` entries of one size."""
    offsets = np.arange(count + 1) * (len(data) // max(count, 1))
    return Items(data, offsets, np.ones(count, np.int64))


def state_items(table: Table, rows: Ints, allied: Flags, size: int) -> Items:
    moves = _moves(table, rows, size)
    spans = table.state_spans.take(rows, axis=0)
    splits = spans[:, 0] + table.public_bytes[rows]
    spans[np.arange(len(rows)), np.where(allied, 0, 1)] = splits
    encoded = _encode_states(table.id[rows], moves, size - 8, spans, table.states)
    return Items(*encoded, np.ones(len(rows), np.int64))


def encoded_items(groups: Collection[list[bytes]]) -> Items:
    """One item for each group of entries that are already encoded."""
    joined = [b"".join(group) for group in groups]
    offsets = np.cumsum([0, *map(len, joined)])
    entries = np.array([len(group) for group in groups], np.int64)
    return Items(unpacked(b"".join(joined), np.uint8), offsets, entries)


def _moves(table: Table, rows: Ints, size: int) -> Bytes:
    moves = np.empty(len(rows), _MOVE)
    x, y, z = np.rint(table.positions.take(rows, axis=0) * STEPS_PER_UNIT).T
    moves["id"], moves["z"] = table.id[rows], z
    moves["x"], moves["y"] = np.maximum(x, 0), np.maximum(y, 0)
    moves["vx"], moves["vy"] = table.legs["vx"][rows], table.legs["vy"][rows]
    moves["facing"] = np.rint(table.legs["facing"][rows] * (HALF_TURN / np.pi))
    return moves.view(np.uint8).reshape(-1, _MOVE.itemsize)[:, :size].ravel()


@kernel
def _encode_ids(ids: Ints) -> tuple[Bytes, Ints]:
    out = np.empty(_MAX_ID_BYTES * len(ids), np.uint8)
    offsets = np.zeros(len(ids) + 1, np.int64)
    for i in range(len(ids)):
        offsets[i + 1] = put_uint(out, offsets[i], ids[i])
    return out, offsets


@kernel
def _encode_states(
    ids: Ints, moves: Bytes, motion_bytes: int, spans: Ints, states: Bytes
) -> tuple[Bytes, Ints]:
    size = 0
    for i in range(len(ids)):
        size += 1 + _MAX_ID_BYTES + 2 + motion_bytes + spans[i, 1] - spans[i, 0]
    out = np.empty(size, np.uint8)
    offsets = np.zeros(len(ids) + 1, np.int64)
    for i in range(len(ids)):
        out[offsets[i]] = 0x94
        at = put_uint(out, offsets[i] + 1, ids[i])
        out[at], out[at + 1] = 0xC4, motion_bytes
        move_end = (i + 1) * (8 + motion_bytes)
        at = put_bytes(out, at + 2, moves, move_end - motion_bytes, move_end)
        offsets[i + 1] = put_bytes(out, at, states, spans[i, 0], spans[i, 1])
    return out, offsets
