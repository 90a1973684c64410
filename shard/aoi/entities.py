"""The entities of a space, each in one slot of an array, and what was done to them.

Invariant: a slot is listed in `changed`, once, exactly when its state has CHANGED. Any other entity
is where the last update saw it, at (old_x, old_y). A removed entity leaves the directory at once,
lies at NaN and keeps its slot until the update has reported its pairs; so the same id added again
is a new entity in another slot.

`rows` holds where an entity is judged to be. With a move threshold, that is never further than the
threshold from where it was last put.
"""

from typing import Any

import numpy as np

from shard.aoi.arguments import KEEP, bad_id
from shard.aoi.containers import directory
from shard.aoi.containers.directory import cell_of, forget
from shard.aoi.containers.memory import NONE, Flags, Floats, Ids, Records, Slots, aligned, extended
from shard.aoi.visibility.geometry import NO_VIEW, RECTANGLE, fills_box
from shard.aoi.visibility.rules import SHAPED, STEALTHY, UNSEEN, Scene
from shard.compiled import in_place, inlined

ENTITY = np.dtype(  # one cache line
    [
        ("x", "f8"),
        ("y", "f8"),
        ("reach", "f8"),
        ("radius", "f8"),
        ("old_x", "f8"),
        ("old_y", "f8"),
        ("id", "i8"),
        ("layer", "i4"),
        ("shape", "u1"),
        ("state", "u1"),
        ("marks", "u1"),
    ],
    align=True,
)

TRAITS = np.dtype(  # what only a pair with marks needs
    [
        ("first_leave", "f8"),  # the first radius is in the row
        ("second_radius", "f8"),
        ("second_leave", "f8"),
        ("stealth", "u4"),
        ("detection", "u4"),
        ("team", "i4"),
        ("room", "i4"),
        ("owner", "u4"),  # the slot whose reveals count: its own, unless it is a helper
    ],
    align=True,
)

# Bits of `state`.
PRESENT = 1
CHANGED = 2
UPROOTED = 4  # added, removed, moved far or under other rules: its pairs are worked out afresh
_CLAIMED = 8  # already named by the batch that is being checked

MOST_SLOTS = 1 << 28  # a member of a set has this many bits for one
_FIRST_CAPACITY = 16
_REFUSED = -1


class Entities:
    """Every method that changes something checks its whole batch first."""

    def __init__(self, move_threshold: float = 0.0, room_sees: Flags | None = None) -> None:
        self.rows = aligned(0, ENTITY)
        self.traits = aligned(0, TRAITS)
        self.heights: Floats = np.empty(0)
        self.old_heights: Floats = np.empty(0)
        sees = np.ones((1, 1), np.bool_) if room_sees is None else room_sees
        self.scene = Scene(self.rows, self.traits, self.heights, sees, np.empty(0, np.int64))
        self._threshold = move_threshold
        self._given: Floats = np.empty((0, 3))  # true positions, kept only with a threshold
        self.count = 0
        self.views_set = 0  # ever, by `add` and `set_view`
        self.had_shapes = False  # whether any view has ever been less than its box
        self._table: Slots = np.empty(0, np.uint32)
        self._changed: Slots = np.empty(0, np.uint32)
        self.changed = self._changed  # the part of it that is in use
        self._uprooted: Slots | None = None  # if known
        self.capacity = 0
        self._free: Slots = np.empty(0, np.uint32)  # a stack
        self._free_count = 0
        self._grow(_FIRST_CAPACITY)

    def present(self) -> Slots:
        return np.flatnonzero(self.rows["state"] & PRESENT).astype(np.uint32)

    def uprooted(self) -> Slots:
        if self._uprooted is not None:
            return self._uprooted
        slots = np.empty(len(self.changed), np.uint32)
        return slots[: _select_uprooted(self.rows, self.changed, slots)]

    def note_uprooted(self, slots: Slots) -> None:
        """Spare `uprooted` its search: an index has just listed them all."""
        self._uprooted = slots

    def uproot(self, slots: Slots) -> None:
        """Have the pairs of these changed entities worked out afresh."""
        self.rows["state"][slots] |= UPROOTED
        self._uprooted = None

    def holds(self, ids: Ids) -> bool:
        slots = np.empty(len(ids), np.uint32)
        return _look_up(self.rows, self._table, ids, False, slots) == len(ids)

    def slots(self, ids: Ids, helpers: bool = False) -> Slots:
        """Negative ids, which name helpers, are refused unless asked for."""
        slots = np.empty(len(ids), np.uint32)
        found = _look_up(self.rows, self._table, ids, helpers, slots)
        if found < len(ids):
            id = int(ids[found])
            raise bad_id(id) if id < 0 and not helpers else KeyError(id)
        return slots

    def distinct_slots(self, ids: Ids) -> Slots:
        slots = self.slots(ids)
        distinct = _count_distinct(self.rows, slots)
        if distinct < len(slots):
            raise ValueError(f"id {ids[distinct]} appears twice in one batch")
        return slots

    def positions(self, slots: Slots) -> Floats:
        """Rows of (x, y, z), as last given."""
        return self._given[slots] if self._threshold else self.judged_positions(slots)

    def judged_positions(self, slots: Slots) -> Floats:
        return np.column_stack([self.rows["x"][slots], self.rows["y"][slots], self.heights[slots]])

    def add(self, ids: Ids, positions: Floats, helpers: bool = False) -> Slots:
        """Add entities, which must then be given a view and all their traits."""
        if len(ids) > self._free_count:
            needed = self.capacity + len(ids) - self._free_count
            if needed > MOST_SLOTS:
                raise ValueError(f"a space holds at most {MOST_SLOTS} entities, not {needed}")
            roomy = max(needed + needed // 32, self.capacity + self.capacity // 4)
            self._grow(min(roomy, MOST_SLOTS))
        slots = self._free[self._free_count - len(ids) : self._free_count][::-1].copy()
        accepted = _register(self.rows, self.traits, self._table, ids, helpers, slots)
        if accepted < len(ids):
            id = int(ids[accepted])
            raise bad_id(id) if id < 0 else ValueError(f"id {id} is added twice")
        self._free_count -= len(ids)
        self.count += len(ids)
        self.place(slots, positions)
        return slots

    def move(self, ids: Ids, positions: Floats) -> None:
        count = _move(
            self.rows, self._table, self.heights, self._given, ids, np.empty(len(ids), np.uint32),
            positions, self._threshold, self._changed, len(self.changed),
        )  # fmt: skip
        if count == _REFUSED:
            self.distinct_slots(ids)  # raises, naming the id
        self._list_changed(count)

    def place(self, slots: Slots, positions: Floats) -> None:
        count = _place(
            self.rows, self.heights, self._given, slots, positions, 0.0,
            self._changed, len(self.changed),
        )  # fmt: skip
        self._list_changed(count)

    def set_view(self, slots: Slots, views: Floats, shape: int) -> None:
        if len(slots) and views[0, 0] != NO_VIEW:  # a batch has views for all or for none
            self.views_set += len(slots)
        count, shapes = _set_view(
            self.rows, self.traits, slots, views, shape, self._changed, len(self.changed)
        )
        self._list_changed(count)
        self.had_shapes |= shapes

    def set_traits(self, slots: Slots, values: Ids) -> None:
        """`values` has a row for each trait, and one column for all slots or one for each."""
        count = _set_traits(self.rows, self.traits, slots, values, self._changed, len(self.changed))
        self._list_changed(count)

    def remove(self, slots: Slots) -> None:
        self.count -= len(slots)
        count = _remove(self.rows, self._table, slots, self._changed, len(self.changed))
        self._list_changed(count)

    def commit(self) -> None:
        """End an update: nothing has changed since, and the slots of the removed are free."""
        self._free_count = _commit(
            self.rows, self.heights, self.old_heights, self.changed, self._free, self._free_count
        )
        self._list_changed(0)

    def _list_changed(self, count: int) -> None:
        self.changed, self._uprooted = self._changed[:count], None

    def _grow(self, capacity: int) -> None:
        new = np.arange(self.capacity, capacity, dtype=np.uint32)
        rows = extended(self.rows, capacity)
        table = directory.rehashed(self._table, rows)
        heights, changed = extended(self.heights, capacity), extended(self._changed, capacity)
        free = extended(np.concatenate([new[::-1], self._free[: self._free_count]]), capacity)
        traits, old_heights = extended(self.traits, capacity), extended(self.old_heights, capacity)
        if self._threshold:
            self._given = extended(self._given.ravel(), 3 * capacity).reshape(-1, 3)
        self.traits, self.old_heights = traits, old_heights
        self.scene = self.scene._replace(rows=rows, traits=traits, heights=heights)
        self.rows, self._table, self.heights, self._changed = rows, table, heights, changed
        self._free, self._free_count = free, self._free_count + len(new)
        self.capacity = capacity
        self._list_changed(len(self.changed))


@in_place
def _look_up(rows: Records, table: Slots, ids: Ids, helpers: bool, slots: Slots) -> int:
    """Fill `slots` up to the first unknown id, and return how far that is."""
    guess = 0  # callers tend to name entities in the order that they added them
    for i in range(len(ids)):
        if ids[i] < 0 and not helpers:
            return i
        if guess >= len(rows) or rows[guess].id != ids[i] or not rows[guess].state & PRESENT:
            guess = table[cell_of(table, rows, ids[i])]
            if guess == NONE:
                return i
        slots[i] = guess
        guess += 1
    return len(ids)


@in_place
def _count_distinct(rows: Records, slots: Slots) -> int:
    """How many slots come before the first repeat."""
    rises = 0
    for i in range(1, len(slots)):
        rises += slots[np.uint64(i)] > slots[np.uint64(i - 1)]
    if rises == len(slots) - 1:
        return len(slots)
    count = 0
    while count < len(slots) and not rows[slots[count]].state & _CLAIMED:
        rows[slots[count]].state |= _CLAIMED
        count += 1
    for i in range(count):
        rows[slots[i]].state ^= _CLAIMED
    return count


@in_place
def _register(
    rows: Records, traits: Records, table: Slots, ids: Ids, helpers: bool, slots: Slots
) -> int:
    """Enter all the ids, or none. Returns how many come before the first bad one."""
    for i in range(len(ids)):
        cell = cell_of(table, rows, ids[i])
        if (ids[i] < 0 and not helpers) or table[cell] != NONE:
            for earlier in range(i):
                forget(table, rows, ids[earlier])
                rows[slots[earlier]].state = 0
            return i
        table[cell] = slots[i]
        rows[slots[i]].id = ids[i]
        rows[slots[i]].state, rows[slots[i]].marks = PRESENT, 0
        traits[slots[i]].owner = slots[i]
    return len(ids)


@inlined
def _note(entity: Any, slot: int, changed: Slots, count: int) -> int:
    if entity.state & CHANGED:
        return count
    entity.state |= CHANGED
    changed[count] = slot
    return count + 1


@in_place
def _place(
    rows: Records, heights: Floats, given: Floats, slots: Slots, positions: Floats,
    threshold: float, changed: Slots, count: int,
) -> int:  # fmt: skip
    for i in range(len(slots)):
        slot, entity = slots[i], rows[slots[i]]
        x, y = positions[i, 0], positions[i, 1]
        z = positions[i, 2] if positions.shape[1] == 3 else 0.0
        if len(given):
            given[slot, 0], given[slot, 1], given[slot, 2] = x, y, z
            dx, dy, dz = x - entity.x, y - entity.y, z - heights[slot]
            if dx * dx + dy * dy + dz * dz < threshold * threshold:
                continue
        if entity.x != x or entity.y != y or heights[slot] != z:
            count = _note(entity, slot, changed, count)
        entity.x, entity.y, heights[slot] = x, y, z
    return count


@in_place
def _move(
    rows: Records, table: Slots, heights: Floats, given: Floats, ids: Ids, slots: Slots,
    positions: Floats, threshold: float, changed: Slots, count: int,
) -> int:  # fmt: skip
    # For a literal False, Numba would compile `_look_up` a second time.
    if _look_up(rows, table, ids, np.bool_(False), slots) < len(ids):  # type: ignore[arg-type]
        return _REFUSED
    if _count_distinct(rows, slots) < len(ids):
        return _REFUSED
    return _place(rows, heights, given, slots, positions, threshold, changed, count)


@inlined
def _mark(entity: Any, mark: int, wanted: bool) -> None:
    entity.marks = (entity.marks | mark) ^ (0 if wanted else mark)


@in_place
def _set_view(
    rows: Records, traits: Records, slots: Slots, views: Floats, shape: int,
    changed: Slots, count: int,
) -> tuple[int, bool]:  # fmt: skip
    shapes = False
    for i in range(len(slots)):
        entity, own = rows[slots[i]], traits[slots[i]]
        entity.shape, entity.radius, own.second_radius = shape, views[i, 0], views[i, 1]
        own.first_leave, own.second_leave = views[i, 2], views[i, 3]
        is_deep = shape == RECTANGLE and own.second_leave > own.first_leave
        entity.reach = own.second_leave if is_deep else own.first_leave
        _mark(entity, SHAPED, shape >= RECTANGLE and entity.reach >= 0)
        entity.state |= UPROOTED
        count = _note(entity, slots[i], changed, count)
        shapes |= entity.reach >= 0 and not fills_box(entity)
    return count, shapes


@inlined
def _either(value: int, kept: int) -> int:
    return kept if value == KEEP else value


@in_place
def _set_traits(
    rows: Records, traits: Records, slots: Slots, values: Ids, changed: Slots, count: int
) -> int:
    for i in range(len(slots)):
        entity, own = rows[slots[i]], traits[slots[i]]
        at = i if values.shape[1] > 1 else 0
        before = entity.layer, entity.marks, own.stealth, own.detection, own.team
        entity.layer = _either(values[0, at], entity.layer)
        if values[1, at] != KEEP:
            _mark(entity, UNSEEN, values[1, at] == 0)
        own.stealth = _either(values[2, at], own.stealth)
        own.detection = _either(values[3, at], own.detection)
        own.team = _either(values[4, at], own.team)
        _mark(entity, STEALTHY, own.stealth != 0)
        if before != (entity.layer, entity.marks, own.stealth, own.detection, own.team):
            entity.state |= UPROOTED
            count = _note(entity, slots[i], changed, count)
    return count


@in_place
def _remove(rows: Records, table: Slots, slots: Slots, changed: Slots, count: int) -> int:
    for i in range(len(slots)):
        entity = rows[slots[i]]
        forget(table, rows, entity.id)
        entity.x = entity.y = np.nan
        entity.radius = entity.reach = NO_VIEW
        entity.state = (entity.state & CHANGED) | UPROOTED
        count = _note(entity, slots[i], changed, count)
    return count


@in_place
def _select_uprooted(rows: Records, changed: Slots, slots: Slots) -> int:
    count = 0
    for i in range(len(changed)):
        slots[count] = changed[i]
        count += rows[changed[i]].state & UPROOTED != 0
    return count


@in_place
def _commit(
    rows: Records,
    heights: Floats,
    old_heights: Floats,
    changed: Slots,
    free: Slots,
    free_count: int,
) -> int:
    for i in range(len(changed)):
        entity = rows[changed[i]]
        entity.old_x, entity.old_y = entity.x, entity.y
        old_heights[changed[i]] = heights[changed[i]]
        entity.state &= PRESENT
        if not entity.state:
            free[free_count] = changed[i]
            free_count += 1
    return free_count
