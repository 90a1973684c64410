"""Merges the pairs of cameras and groups with those of own views, as one stream of events.

Only a pair that a camera or a group shows has an entry, so any other event passes straight through.
Each entry is in two *rings*, circular linked lists: its watcher's and its target's. Nothing sees
itself, so the entry (id, id) is free to head both rings of an id, until the entity is removed.

Invariant, between updates: an entry has OWN exactly when the watcher's own view sees the target,
and REPORTED exactly when the pair was last reported as entered. During an update, an entry is
listed in `dirty`, once, exactly when it has DIRTY.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shard.aoi.containers.arrays import Ids, Slots, contains
from shard.aoi.containers.pair_table import PairTable, batches, delete, empty_table, find, insert
from shard.aoi.containers.pair_table import with_room as table_with_room
from shard.aoi.extra_views.fog import TeamVision, team_sees
from shard.aoi.pairs.events import TARGET, WATCHER, Changes
from shard.compiled import in_place, inlined

_NEXT, _PREVIOUS = 0, 1

# Bits of an entry's value.
OWN = 1
REPORTED = 2
DIRTY = 4
NEW = 8  # made in this update
IN_CAMERA = 16  # in the rectangle of the watcher's camera
IN_GROUP = 32  # added once for each group that holds the pair


class Rings(NamedTuple):
    table: PairTable
    links: Slots  # by entry, ring and direction
    dirty: Slots  # a count, and then that many entries


class PairUnion:
    """An update calls `remove_ids`, `remove_source`, `add_source`, `mark_dirty`, then `merge`."""

    def __init__(self) -> None:
        self._rings = Rings(empty_table(), np.zeros((1, 2, 2), np.uint32), np.zeros(1, np.uint32))
        self._removed_pairs: list[Ids] = []

    def extra_pairs(self, ids: Ids, side: int) -> Ids:
        """The visible rows with these ids on one side that no own view accounts for."""
        pairs = np.empty((16 * len(ids), 2), np.int64)
        count = _list_extra(self._rings, ids, side, pairs)
        if count > len(pairs):
            pairs = np.empty((count, 2), np.int64)
            _list_extra(self._rings, ids, side, pairs)
        return pairs[:count]

    def remove_ids(self, ids: Ids) -> None:
        """Drop every pair of distinct ids that were removed."""
        for side in (WATCHER, TARGET) if len(ids) else ():
            self._removed_pairs.append(self.extra_pairs(ids, side))
            _drop_rings(self._rings, ids, side)

    def remove_source(self, pairs: Ids, source: int) -> None:
        """Take IN_CAMERA or IN_GROUP from those (watcher, target) rows that still have an entry."""
        if len(pairs):
            _add_source(self._rings, pairs, -source)

    def add_source(self, pairs: Ids, source: int) -> None:
        for batch in batches(pairs):
            self._make_room(3 * len(batch))
            _add_source(self._rings, batch, source)

    def mark_dirty(self, ids: Ids, side: int) -> None:
        """Have `merge` judge again the camera pairs with these ids on one side."""
        _mark_camera_pairs(self._rings, ids, side)

    def merge(
        self,
        own: Changes,
        removed: Ids,
        own_pairs: Callable[[Ids], Ids],
        vision: TeamVision,
        fog: bool,
    ) -> Changes:
        """The union's changes, from those of the own views, whose arrays this overwrites.

        `removed` is the sorted ids given to `remove_ids`, any of which may be present again.
        """
        rings = self._rings
        if rings.dirty[0]:
            watchers = np.empty(rings.dirty[0], np.int64)
            if count := _list_new_watchers(rings, watchers):
                _mark_own(rings, own_pairs(watchers[:count]))
        entered = [own.entered[: _apply_own(rings, own.entered, True, removed)]]
        left = [own.left[: _apply_own(rings, own.left, False, removed)], *self._removed_pairs]
        self._removed_pairs = []
        events = np.empty((rings.dirty[0], 2), np.int64)
        enters, leaves = _judge_dirty(rings, vision, fog, events)
        entered.append(events[:enters])
        left.append(events[len(events) - leaves :])
        return Changes(np.concatenate(entered), np.concatenate(left))

    def _make_room(self, more: int) -> None:
        old = self._rings
        table = table_with_room(old.table, more)
        if table is not old.table:
            length = len(table.entries)
            self._rings = Rings(
                table, np.empty((length, 2, 2), np.uint32), np.empty(length, np.uint32)
            )
            self._rings.links[: len(old.links)] = old.links
            self._rings.dirty[: len(old.dirty)] = old.dirty


@inlined
def _link(rings: Rings, at: int, id: int, side: int) -> None:
    links, head = rings.links, find(rings.table, id, id)
    if not head:
        head = insert(rings.table, id, id)
        for ring in range(2):
            links[head, ring, _NEXT] = links[head, ring, _PREVIOUS] = head
    following = links[head, side, _NEXT]
    links[at, side, _NEXT], links[at, side, _PREVIOUS] = following, head
    links[head, side, _NEXT] = links[following, side, _PREVIOUS] = at


@inlined
def _drop(rings: Rings, at: int) -> None:
    links = rings.links
    for side in range(2):
        following, before = links[at, side, _NEXT], links[at, side, _PREVIOUS]
        links[before, side, _NEXT], links[following, side, _PREVIOUS] = following, before
    delete(rings.table, at)


@inlined
def _after(rings: Rings, at: int, side: int) -> int:
    return np.int64(rings.links[at, side, _NEXT])  # type: ignore[return-value]


@inlined
def _mark_dirty(rings: Rings, at: int) -> None:
    entry = rings.table.entries[at]
    if not entry.value & DIRTY:
        entry.value |= DIRTY
        rings.dirty[0] += 1
        rings.dirty[rings.dirty[0]] = at


@in_place
def _list_extra(rings: Rings, ids: Ids, side: int, pairs: Ids) -> int:
    """Fill `pairs` as far as it goes, and return the full count."""
    count = 0
    for i in range(len(ids)):
        head = find(rings.table, ids[i], ids[i])
        at = _after(rings, head, side)
        while at != head:
            entry = rings.table.entries[at]
            if entry.value & (REPORTED | OWN) == REPORTED:
                if count < len(pairs):
                    pairs[count, WATCHER], pairs[count, TARGET] = entry.first, entry.second
                count += 1
            at = _after(rings, at, side)
    return count


@in_place
def _drop_rings(rings: Rings, ids: Ids, side: int) -> None:
    """Empty one ring of each id. The TARGET ring comes second, and takes the head with it."""
    for i in range(len(ids)):
        head = find(rings.table, ids[i], ids[i])
        while _after(rings, head, side) != head:
            _drop(rings, _after(rings, head, side))
        if head and side == TARGET:
            delete(rings.table, head)


@in_place
def _add_source(rings: Rings, pairs: Ids, amount: int) -> None:
    for i in range(len(pairs)):
        watcher, target = pairs[i, WATCHER], pairs[i, TARGET]
        at = find(rings.table, watcher, target)
        if watcher == target or (amount < 0 and not at):
            continue
        if not at:
            at = insert(rings.table, watcher, target)
            rings.table.entries[at].value = NEW
            for side in range(2):
                _link(rings, at, pairs[i, side], side)
        rings.table.entries[at].value += amount
        _mark_dirty(rings, at)


@in_place
def _mark_camera_pairs(rings: Rings, ids: Ids, side: int) -> None:
    for i in range(len(ids)):
        head = find(rings.table, ids[i], ids[i])
        at = _after(rings, head, side)
        while at != head:
            if rings.table.entries[at].value & IN_CAMERA:
                _mark_dirty(rings, at)
            at = _after(rings, at, side)


@in_place
def _list_new_watchers(rings: Rings, watchers: Ids) -> int:
    """List each watcher that has a NEW entry once, by the entry that follows its head."""
    count = 0
    for i in range(rings.dirty[0]):
        at = rings.dirty[i + 1]
        entry, before = rings.table.entries[at], rings.links[at, WATCHER, _PREVIOUS]
        if entry.value & NEW and rings.table.entries[before].second == entry.first:
            watchers[count] = entry.first
            count += 1
    return count


@in_place
def _mark_own(rings: Rings, pairs: Ids) -> None:
    """A NEW pair in an own view was already reported, unless `_apply_own` finds it just entered."""
    for i in range(len(pairs)):
        entry = rings.table.entries[find(rings.table, pairs[i, WATCHER], pairs[i, TARGET])]
        if entry.value & NEW:
            entry.value |= OWN | REPORTED


@in_place
def _apply_own(rings: Rings, pairs: Ids, entered: bool, removed: Ids) -> int:
    """Apply own views' events to their entries. Moves the other rows up and returns their count."""
    count = 0
    for i in range(len(pairs)):
        watcher, target = pairs[i, WATCHER], pairs[i, TARGET]
        at = find(rings.table, watcher, target)
        if at and (entered or not (contains(removed, watcher) or contains(removed, target))):
            entry = rings.table.entries[at]
            entry.value = entry.value | OWN if entered else entry.value & ~OWN
            if entry.value & NEW:
                entry.value = entry.value & ~REPORTED if entered else entry.value | REPORTED
            _mark_dirty(rings, at)
        else:
            pairs[count, WATCHER], pairs[count, TARGET] = watcher, target
            count += 1
    return count


@in_place
def _judge_dirty(rings: Rings, vision: TeamVision, fog: bool, events: Ids) -> tuple[int, int]:
    """Judge the dirty entries. Enters fill `events` from the front and leaves from the back."""
    enters = leaves = 0
    for i in range(rings.dirty[0]):
        at = np.int64(rings.dirty[i + 1])
        entry = rings.table.entries[at]
        visible = entry.value & OWN != 0 or entry.value >= IN_GROUP
        if not visible and entry.value & IN_CAMERA:
            visible = not fog or team_sees(vision, entry.first, entry.second)
        if visible != (entry.value & REPORTED != 0):
            row = enters if visible else len(events) - 1 - leaves
            events[row, WATCHER], events[row, TARGET] = entry.first, entry.second
            enters, leaves = enters + visible, leaves + (not visible)
        entry.value = entry.value & ~(REPORTED | DIRTY | NEW) | REPORTED * visible
        if entry.value < IN_CAMERA:
            _drop(rings, at)  # type: ignore[arg-type]
    rings.dirty[0] = 0
    return enters, leaves
