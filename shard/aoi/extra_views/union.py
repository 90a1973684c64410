"""Joins the pairs of cameras and groups to the entities' own views, as one stream of events.

Only a pair that a camera frames or a group holds has an entry, so any other event passes straight
through. Each entry is in two rings, its watcher's and its target's. Nothing sees itself, so the
entry (id, id) is free to head both rings of an id; it lasts until the entity is removed.

Invariant, between updates: an entry has OWN exactly when the watcher's own view sees the target,
and SHOWN exactly when the pair was last reported as entered. During one, an entry is listed in
`touched`, once, exactly when it has TOUCHED.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shard.aoi.containers.memory import Ids, Slots
from shard.aoi.containers.pair_table import PairTable, batches, delete, empty_table, find, insert
from shard.aoi.containers.pair_table import with_room as table_with_room
from shard.aoi.extra_views.fog import Lighting, is_lit
from shard.aoi.pairs.events import Changes
from shard.compiled import in_place, inlined

WATCHER, TARGET = 0, 1  # the sides of a pair, and its two rings
_NEXT, _PREVIOUS = 0, 1

# An entry's value.
OWN = 1
SHOWN = 2
TOUCHED = 4
FRESH = 8  # made in this update
FRAMED = 16  # in the rectangle of the watcher's camera
GROUPED = 32  # once for each group that holds the pair


class Rings(NamedTuple):
    table: PairTable
    links: Slots  # by entry, ring and direction
    touched: Slots  # a count, and then that many entries


class Union:
    """An update calls `forget`, `lose`, `gain`, `touch` and `merge`, in that order."""

    def __init__(self) -> None:
        self._rings = Rings(empty_table(), np.zeros((1, 2, 2), np.uint32), np.zeros(1, np.uint32))
        self._forgotten: list[Ids] = []

    def extra_pairs(self, ids: Ids, side: int) -> Ids:
        """The visible rows with these ids on one side that no own view accounts for."""
        pairs = np.empty((16 * len(ids), 2), np.int64)
        count = _list_extra(self._rings, ids, side, pairs)
        if count > len(pairs):
            pairs = np.empty((count, 2), np.int64)
            _list_extra(self._rings, ids, side, pairs)
        return pairs[:count]

    def forget(self, ids: Ids) -> None:
        """Drop every pair of distinct ids that were removed."""
        for side in (WATCHER, TARGET) if len(ids) else ():
            self._forgotten.append(self.extra_pairs(ids, side))
            _drop_rings(self._rings, ids, side)

    def lose(self, pairs: Ids, source: int) -> None:
        """Take FRAMED or GROUPED from rows of (watcher, target), unless they are forgotten."""
        if len(pairs):
            _credit(self._rings, pairs, -source)

    def gain(self, pairs: Ids, source: int) -> None:
        for batch in batches(pairs):
            self._make_room(3 * len(batch))
            _credit(self._rings, batch, source)

    def touch(self, ids: Ids, side: int) -> None:
        """Have `merge` judge again the framed pairs with these ids on one side."""
        _touch_framed(self._rings, ids, side)

    def merge(
        self,
        own: Changes,
        removed: Ids,
        own_pairs: Callable[[Ids], Ids],
        lighting: Lighting,
        fog: bool,
    ) -> Changes:
        """The union's changes, from those of the own views, whose arrays this overwrites.

        `removed` is the sorted ids that were forgotten, any of which may be present again.
        """
        rings = self._rings
        if rings.touched[0]:
            watchers = np.empty(rings.touched[0], np.int64)
            if count := _fresh_watchers(rings, watchers):
                _mark_own(rings, own_pairs(watchers[:count]))
        entered = [own.entered[: _absorb(rings, own.entered, True, removed)]]
        left = [own.left[: _absorb(rings, own.left, False, removed)], *self._forgotten]
        self._forgotten = []
        events = np.empty((rings.touched[0], 2), np.int64)
        enters, leaves = _settle(rings, lighting, fog, events)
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
            self._rings.touched[: len(old.touched)] = old.touched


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
def _touch(rings: Rings, at: int) -> None:
    entry = rings.table.entries[at]
    if not entry.value & TOUCHED:
        entry.value |= TOUCHED
        rings.touched[0] += 1
        rings.touched[rings.touched[0]] = at


@in_place
def _list_extra(rings: Rings, ids: Ids, side: int, pairs: Ids) -> int:
    """Fill `pairs` as far as it goes, and return the full count."""
    count = 0
    for i in range(len(ids)):
        head = find(rings.table, ids[i], ids[i])
        at = _after(rings, head, side)
        while at != head:
            entry = rings.table.entries[at]
            if entry.value & (SHOWN | OWN) == SHOWN:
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
def _credit(rings: Rings, pairs: Ids, amount: int) -> None:
    for i in range(len(pairs)):
        watcher, target = pairs[i, WATCHER], pairs[i, TARGET]
        at = find(rings.table, watcher, target)
        if watcher == target or (amount < 0 and not at):
            continue
        if not at:
            at = insert(rings.table, watcher, target)
            rings.table.entries[at].value = FRESH
            for side in range(2):
                _link(rings, at, pairs[i, side], side)
        rings.table.entries[at].value += amount
        _touch(rings, at)


@in_place
def _touch_framed(rings: Rings, ids: Ids, side: int) -> None:
    for i in range(len(ids)):
        head = find(rings.table, ids[i], ids[i])
        at = _after(rings, head, side)
        while at != head:
            if rings.table.entries[at].value & FRAMED:
                _touch(rings, at)
            at = _after(rings, at, side)


@in_place
def _fresh_watchers(rings: Rings, watchers: Ids) -> int:
    """List each watcher with a fresh entry once: by the newest, which follows its head."""
    count = 0
    for i in range(rings.touched[0]):
        at = rings.touched[i + 1]
        entry, before = rings.table.entries[at], rings.links[at, WATCHER, _PREVIOUS]
        if entry.value & FRESH and rings.table.entries[before].second == entry.first:
            watchers[count] = entry.first
            count += 1
    return count


@in_place
def _mark_own(rings: Rings, pairs: Ids) -> None:
    """A fresh pair in an own view was shown already, unless `_absorb` finds it just entered."""
    for i in range(len(pairs)):
        entry = rings.table.entries[find(rings.table, pairs[i, WATCHER], pairs[i, TARGET])]
        if entry.value & FRESH:
            entry.value |= OWN | SHOWN


@inlined
def _is_among(id: int, ordered: Ids) -> bool:
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ordered[middle] < id else (low, middle)
    return bool(low < len(ordered) and ordered[low] == id)


@in_place
def _absorb(rings: Rings, pairs: Ids, entered: bool, removed: Ids) -> int:
    """Note own events on pairs that have an entry. Moves the rest up, and returns their count."""
    count = 0
    for i in range(len(pairs)):
        watcher, target = pairs[i, WATCHER], pairs[i, TARGET]
        at = find(rings.table, watcher, target)
        if at and (entered or not (_is_among(watcher, removed) or _is_among(target, removed))):
            entry = rings.table.entries[at]
            entry.value = entry.value | OWN if entered else entry.value & ~OWN
            if entry.value & FRESH:
                entry.value = entry.value & ~SHOWN if entered else entry.value | SHOWN
            _touch(rings, at)
        else:
            pairs[count, WATCHER], pairs[count, TARGET] = watcher, target
            count += 1
    return count


@in_place
def _settle(rings: Rings, lighting: Lighting, fog: bool, events: Ids) -> tuple[int, int]:
    """Judge the touched entries. Enters fill `events` from the front and leaves from the back."""
    enters = leaves = 0
    for i in range(rings.touched[0]):
        at = np.int64(rings.touched[i + 1])
        entry = rings.table.entries[at]
        shown = entry.value & OWN != 0 or entry.value >= GROUPED
        if not shown and entry.value & FRAMED:
            shown = not fog or is_lit(lighting, entry.first, entry.second)
        if shown != (entry.value & SHOWN != 0):
            row = enters if shown else len(events) - 1 - leaves
            events[row, WATCHER], events[row, TARGET] = entry.first, entry.second
            enters, leaves = enters + shown, leaves + (not shown)
        entry.value = entry.value & ~(SHOWN | TOUCHED | FRESH) | SHOWN * shown
        if entry.value < FRAMED:
            _drop(rings, at)  # type: ignore[arg-type]
    rings.touched[0] = 0
    return enters, leaves
