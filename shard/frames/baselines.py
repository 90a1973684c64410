"""Kernels that decide what a client with bandwidth limits is sent on one tick.

Such a client has a *baseline*: one entry for each entity that it is meant to have in view, with
digests of the motion and the state that it was last sent. Whatever differs from the entity as it
is now is due, so an update that is put off is never lost, and later ones replace it.
"""

from typing import NamedTuple

import numpy as np

from shard.arrays import Bytes, Flags, Floats, Ints, Records
from shard.compiled import inlined, kernel
from shard.frames.layout import MOTION
from shard.frames.layout import MOVE as MOVE_RECORD

ENTRY = np.dtype(
    [
        ("id", "<i8"),
        ("motion", "<u8"),
        ("state", "<u8"),
        ("row", "<i4"),  # -1 if this region has no such entity
        ("age", "<i2"),  # frames since it was last sent, or UNSENT
        ("waited", "<i2"),  # frames for which it has been due
    ],
    align=True,
)
UNSENT = -1
_OLDEST = 32_000

SHOWN = np.dtype(
    [
        *((name, "i8") for name in ("id", "version", "team", "change_bytes", "event_bytes")),
        *((name, "f8") for name in ("x", "y")),
        ("motion", "u8"),
        # Each of these is a pair: for everyone, and for its team.
        ("state", "u8", 2),
        ("before", "u8", 2),  # the state that this tick's changes start from, or 0
        ("state_bytes", "i8", 2),
    ],
    align=True,
)

LEAVE, STATE, MOVE, CHANGE, EVENTS, KEEP = 1, 2, 4, 8, 16, 32

_MOVE_BYTES, _STATE_HEAD_BYTES = MOVE_RECORD.size, 3 + MOTION.size

_KEPT_NEARNESS = 0.9
"""Under a cap, one that is in view counts as this much nearer, so that two do not take turns."""


class Quota(NamedTuple):
    """One value for each client. A limit of 0 is none."""

    row: Ints
    centres: Floats
    """The player's place and its camera's middle. The nearer one counts."""
    full_rate_radius: Floats
    max_visible: Ints
    room: Floats
    """Bytes for others' updates, or infinity."""
    event_room: Floats
    gets_full_frame: Flags
    """It gets an ordinary frame, from which its baseline starts."""
    had_view: Flags
    """It gets a snapshot, and may still show entities from before that."""
    first: Ints
    last: Ints
    """Its baseline is `entries[first:last]`."""


class SendList(NamedTuple):
    client: Ints
    subject: Ints
    """An id for LEAVE and KEEP, and otherwise a row."""
    action: Ints


@kernel
def refresh(
    shown: Records, ids: Ints, versions: Ints, spans: Ints, public: Ints, states: Bytes
) -> None:
    """Bring the digests of states up to date, for the rows whose version has changed."""
    for row in range(len(ids)):
        entity = shown[row]
        follows = entity.id == ids[row] and entity.version + 1 == versions[row]
        for which in range(2):
            entity.before[which] = entity.state[which] if follows else 0
        if entity.id != ids[row] or entity.version != versions[row]:
            entity.id, entity.version = ids[row], versions[row]
            start, split, end = spans[row, 0], spans[row, 0] + public[row], spans[row, 1]
            entity.state[0], entity.state_bytes[0] = _digest(states, start, split), split - start
            entity.state[1], entity.state_bytes[1] = entity.state[0], entity.state_bytes[0]
            if end > split:
                entity.state[1], entity.state_bytes[1] = _digest(states, split, end), end - split


@kernel
def grouped(clients: Ints, targets: Ints, count: int) -> tuple[Ints, Ints]:
    """`targets` in order of client, and where each client's start."""
    starts = np.zeros(count + 1, np.int64)
    for client in clients:
        starts[client + 1] += 1
    starts = np.cumsum(starts)
    cursors, ordered = starts.copy(), np.empty_like(targets)
    for i in range(len(clients)):
        ordered[cursors[clients[i]]] = targets[i]
        cursors[clients[i]] += 1
    return ordered, starts


@kernel
def decide(
    quota: Quota,
    old: Records,
    targets: Ints,
    starts: Ints,
    shown: Records,
    scale: float,
    slowest: int,
) -> tuple[Records, SendList, Flags]:
    """Return the new baselines, what to send, and which clients had no room for their first item.

    It moves `quota.first` and `quota.last` to the new baselines, and draws on `quota.event_room`.
    """
    new = np.empty(len(targets), old.dtype)
    most = 3 * len(targets) + len(old)
    sends = SendList(np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, np.int64))
    saving = np.zeros(len(quota.row), np.bool_)
    place_of = np.full(len(shown), -1, np.int64)
    filled = count = 0
    for client in range(len(quota.row)):
        seen = targets[starts[client] : starts[client + 1]]
        distances = _distances(seen, shown, quota.centres[client])
        before, room = count, quota.room[client]
        if not quota.gets_full_frame[client]:
            count, spent = _choose_events(quota, client, seen, distances, shown, sends, count)
            room -= spent
        previous = old[quota.first[client] : quota.last[client]]
        cap = 0 if quota.gets_full_frame[client] else quota.max_visible[client]
        kept = _carry_over(previous, new[filled:], seen, distances, cap, shown, place_of)
        baseline = new[filled : filled + kept]
        quota.first[client], quota.last[client] = filled, filled + kept
        filled += kept
        for entry in previous:
            if entry.age != UNSENT:
                count = _add_send(sends, count, entry.id, LEAVE)
                room -= _id_bytes(entry.id)
        if quota.had_view[client]:
            for entry in baseline:
                entry.age, entry.motion, entry.state = _OLDEST, 0, 1
                count = _add_send(sends, count, entry.id, KEEP)
                room -= _id_bytes(entry.id)
        team = shown[quota.row[client]].team
        if quota.gets_full_frame[client]:
            for entry in baseline:
                _note_sent(entry, shown[entry.row], team)
        else:
            near = quota.full_rate_radius[client]
            due = _due(baseline, distances, shown, team, near, near or scale, slowest)
            count, saving[client] = _spend(due, room, baseline, shown, team, sends, count)
        sends.client[before:count] = client
    chosen = SendList(sends.client[:count], sends.subject[:count], sends.action[:count])
    return new[:filled], chosen, saving


class _Due(NamedTuple):
    place: Ints
    action: Ints
    size: Ints
    urgency: Floats


@kernel
def _distances(seen: Ints, shown: Records, centres: Floats) -> Floats:
    distances = np.empty(len(seen))
    for i in range(len(seen)):
        x, y = shown[seen[i]].x, shown[seen[i]].y
        own = (x - centres[0]) ** 2 + (y - centres[1]) ** 2
        camera = (x - centres[2]) ** 2 + (y - centres[3]) ** 2
        distances[i] = np.sqrt(min(own, camera))
    return distances


@kernel
def _choose_events(
    quota: Quota,
    client: int,
    seen: Ints,
    distances: Floats,
    shown: Records,
    sends: SendList,
    count: int,
) -> tuple[int, int]:
    """Nearest first. An event cannot wait, so one that finds no room is dropped."""
    with_events = [(distances[i], seen[i]) for i in range(len(seen)) if shown[seen[i]].event_bytes]
    with_events.sort()
    spent = 0
    for _, row in with_events:
        if quota.event_room[client] > 0:
            quota.event_room[client] -= shown[row].event_bytes
            spent += shown[row].event_bytes
            count = _add_send(sends, count, row, EVENTS)
    return count, spent


@kernel
def _carry_over(
    previous: Records,
    baseline: Records,
    seen: Ints,
    distances: Floats,
    cap: int,
    shown: Records,
    place_of: Ints,
) -> int:
    """Fill `baseline`, line `distances` up with it, and mark what stays as UNSENT in `previous`."""
    for place in range(len(previous)):
        if previous[place].row >= 0 and shown[previous[place].row].id == previous[place].id:
            place_of[previous[place].row] = place
    ranks, furthest, ties = distances, np.inf, 0
    if 0 < cap < len(seen):
        ranks = distances * np.where(place_of[seen] >= 0, _KEPT_NEARNESS, 1.0)
        ranks += 1e-9 * (place_of[seen] < 0)
        furthest = np.partition(ranks, cap - 1)[cap - 1]
        ties = cap - (ranks < furthest).sum()
    kept = 0
    for i in range(len(seen)):
        ties -= ranks[i] == furthest
        if ranks[i] > furthest or (ranks[i] == furthest and ties < 0):
            continue
        entry, place = baseline[kept], place_of[seen[i]]
        if place >= 0:
            baseline[kept] = previous[place]
            previous[place].age = UNSENT
        else:
            entry.id, entry.row, entry.age, entry.waited = shown[seen[i]].id, seen[i], UNSENT, 0
        distances[kept] = distances[i]
        kept += 1
    for entry in previous:
        if entry.row >= 0:
            place_of[entry.row] = -1
    return kept


@kernel
def _due(
    baseline: Records,
    distances: Floats,
    shown: Records,
    team: int,
    near: float,
    scale: float,
    slowest: int,
) -> _Due:
    """Urgency grows without end as an entry waits, and up to 36 times as fast for a near entity."""
    numbers, urgency, count = np.empty((3, len(baseline)), np.int64), np.empty(len(baseline)), 0
    for place in range(len(baseline)):
        entry = baseline[place]
        entity = shown[entry.row]
        which = _state_index(entity, team)
        action, size = STATE, _STATE_HEAD_BYTES + _id_bytes(entity.id) + entity.state_bytes[which]
        if entry.age != UNSENT:
            entry.age = min(entry.age + 1, _OLDEST)
            moved = entry.motion != entity.motion
            if entry.state == entity.state[which]:
                action, size = MOVE * moved, _MOVE_BYTES
            elif entry.state == entity.before[which] and entity.change_bytes:
                action, size = CHANGE + MOVE * moved, entity.change_bytes + _MOVE_BYTES * moved
            if not action or (near and entry.age < min(distances[place] / near, slowest)):
                continue
        entry.waited = min(entry.waited + 1, _OLDEST)
        numbers[0, count], numbers[1, count], numbers[2, count] = place, action, size
        urgency[count] = entry.waited / (1 + min(distances[place] / scale, 5.0)) ** 2
        count += 1
    return _Due(numbers[0, :count], numbers[1, :count], numbers[2, :count], urgency[:count])


@kernel
def _spend(
    due: _Due,
    room: float,
    baseline: Records,
    shown: Records,
    team: int,
    sends: SendList,
    count: int,
) -> tuple[int, bool]:
    """Send the most urgent first. Stop at one that does not fit, or a large one would starve."""
    all_fit = due.size.sum() <= room
    for sent in range(len(due.place)):
        i = sent if all_fit else due.urgency.argmax()
        if due.size[i] > room:
            return count, sent == 0
        room -= due.size[i]
        due.urgency[i] = -1.0
        entry = baseline[due.place[i]]
        _note_sent(entry, shown[entry.row], team)
        count = _add_send(sends, count, entry.row, due.action[i])
    return count, False


@inlined
def _id_bytes(entity: int) -> int:
    return 3 if entity < 1 << 16 else 5 if entity < 1 << 32 else 9


@inlined
def _state_index(entity: np.record, team: int) -> int:
    return 1 if team != 0 and entity.team == team else 0


@inlined
def _note_sent(entry: np.record, entity: np.record, team: int) -> None:
    entry.motion, entry.state = entity.motion, entity.state[_state_index(entity, team)]
    entry.age = entry.waited = 0


@inlined
def _add_send(sends: SendList, count: int, subject: int, action: int) -> int:
    sends.subject[count], sends.action[count] = subject, action
    return count + 1


@inlined
def _digest(data: Bytes, start: int, end: int) -> np.uint64:
    """64-bit FNV-1a."""
    digest = np.uint64(0xCBF29CE484222325)
    for i in range(start, end):
        digest = (digest ^ np.uint64(data[i])) * np.uint64(0x100000001B3)
    return digest
