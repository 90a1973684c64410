"""What each client with limits has been sent, kept up to date by its enters and leaves.

Such a client has a *baseline*: one entry for each entity in its view, with flags for what has
changed since the client was last sent it. So an update that is put off is never lost, and later
ones replace it.

Invariant: a client's entries are the `size` from its `first` on, and it has room for `capacity`.
The first `kept` are those that `max_visible` lets it have. The others are not SENT.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shard.arrays import Bytes, Floats, Ints, Records
from shard.compiled import in_place, inlined_subroutine, kernel
from shard.hashing import mixed

# The flags of an entry.
MOVED = 1
CHANGED = 2
"""This tick's changes of properties bring its state up to date."""
STALE = CHANGED << 1
"""Only its whole state does."""
CHANGED_FOR_TEAM = 8
"""Only its team properties have changed, on this tick or before."""
OUTDATED = MOVED | CHANGED | STALE | CHANGED_FOR_TEAM
WAITING = 16
"""It is outdated, and `full_rate_radius` does not hold it back."""
SENT = 32
"""The client has the entity, in some state."""
RESTATING = 64
"""It belongs to a snapshot, and its state has yet to be sent."""
STALE_FOR_TEAM = CHANGED_FOR_TEAM << 4
"""Its team properties changed before this tick, so an ally needs its whole state."""

STEPS_PER_SIDE = 1 << 28
"""A row's *spot* is two int32: its x and y in so many steps across the map, each above two bits of
the OUTDATED flags that it has got on this tick. So one read gives all that most entries need."""

SHOWN = np.dtype(
    [
        *((name, "i8") for name in ("id", "version", "team", "event_bytes")),
        # This tick's changes for everyone and for its team, and then both as edits. 0 if unusable.
        ("change_bytes", "i4", 4),
        ("motion", "u8"),  # a digest
        # Each of these is a pair: for everyone, and for its team.
        ("state", "u8", 2),  # a digest
        ("state_bytes", "i8", 2),
        ("changed_team", "?"),
    ],
    align=True,
)


class Entries(NamedTuple):
    row: NDArray[np.uint32]
    flags: Bytes
    since: NDArray[np.int32]
    """The count of frames when it began WAITING, or else when it was last sent."""


def no_entries(length: int) -> Entries:
    return Entries(
        np.empty(length, np.uint32), np.empty(length, np.uint8), np.empty(length, np.int32)
    )


class ByClient(NamedTuple):
    """Client c has `rows[starts[c] : starts[c + 1]]`."""

    starts: Ints
    rows: NDArray[np.uint32]


@kernel
def by_client(pairs: Ints, client_of: Ints, count: int) -> ByClient:
    """Group rows of (watcher, target). A watcher whose `client_of` is negative is left out."""
    starts = np.zeros(count + 2, np.int64)
    for at in range(len(pairs)):
        client = client_of[pairs[at, 0]]
        if client >= 0:
            starts[client + 2] += 1
    for client in range(count):
        starts[client + 2] += starts[client + 1]
    rows = np.empty(starts[-1], np.uint32)
    for at in range(len(pairs)):
        client = client_of[pairs[at, 0]]
        if client >= 0:
            rows[starts[client + 1]] = pairs[at, 1]
            starts[client + 1] += 1
    return ByClient(starts[:-1], rows)


@in_place
def move_segments(old: Entries, new: Entries, sources: Ints, places: Ints, sizes: Ints) -> None:
    for segment in range(len(sizes)):
        for at in range(sizes[segment]):
            copy_entry(old, sources[segment] + at, new, places[segment] + at)


@inlined_subroutine
def copy_entry(old: Entries, source: int, new: Entries, place: int) -> None:
    new.row[place], new.flags[place] = old.row[source], old.flags[source]
    new.since[place] = old.since[source]


@in_place
def refresh(
    shown: Records,
    spots: Ints,
    steps_per_unit: float,
    columns: tuple[Ints, Ints, Ints, Records, Floats],
    states: tuple[Ints, Ints, Bytes],
) -> None:
    """Bring each row's digests and spot up to date. Its `change_bytes` is set already."""
    (ids, versions, teams, legs, positions), (spans, public, data) = columns, states
    for row in range(len(ids)):
        entity, motion = shown[row], _motion_digest(legs[row])
        flags, entity.motion = MOVED * (entity.motion != motion), motion
        if entity.id != ids[row] or entity.version != versions[row]:
            follows = entity.id == ids[row] and entity.version + 1 == versions[row]
            entity.id, entity.version = ids[row], versions[row]
            start, split, end = spans[row, 0], spans[row, 0] + public[row], spans[row, 1]
            state = team_state = _digest(data, start, split)
            entity.state_bytes[0] = entity.state_bytes[1] = split - start
            if end > split:
                team_state, entity.state_bytes[1] = _digest(data, split, end), end - split
            if state != entity.state[0]:
                flags |= CHANGED if follows and entity.change_bytes[0] else STALE
            elif team_state != entity.state[1]:
                flags |= CHANGED_FOR_TEAM
                entity.change_bytes[1] *= follows
            entity.state[0], entity.state[1] = state, team_state
        entity.changed_team, entity.team = entity.team != teams[row], teams[row]
        flags |= STALE * (entity.changed_team and entity.state[0] != entity.state[1])
        x, y = round(positions[row, 0] * steps_per_unit), round(positions[row, 1] * steps_per_unit)
        spots[row] = (y << 2 | flags >> 2) << 32 | (x << 2 | flags & 3) & 0xFFFFFFFF


@inlined_subroutine
def _motion_digest(leg: Any) -> Any:
    digest = np.uint64(0)
    for value in (leg.x, leg.y, leg.z, leg.start, leg.vx, leg.vy, leg.facing):
        digest = mixed(np.float64(value).view(np.int64), digest)
    return digest


@inlined_subroutine
def _digest(data: Bytes, start: int, end: int) -> np.uint64:
    """64-bit FNV-1a."""
    digest = np.uint64(0xCBF29CE484222325)
    for i in range(start, end):
        digest = (digest ^ np.uint64(data[i])) * np.uint64(0x100000001B3)
    return digest
