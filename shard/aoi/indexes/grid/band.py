"""One band of the grid index: square cells of one width, for watchers of similar reach.

Invariant: each present entity is an *occupant* of the cell where it stood at the last `advance`,
and each watcher of this band is a *subscriber* of the block of cells that its box then touched.
`blocks` records both. So a target in a box always occupies a cell that the watcher subscribes to.
Only cells with a member exist.

A pair that was in range shared a cell before either entity changed cells, and a pair that is in
range shares one after both have. So testing each changed entity in its old and its new cells misses
no crossing.
"""

from typing import Any, NamedTuple

import numpy as np

from shard.aoi.containers import pair_table
from shard.aoi.containers.arrays import LINE_WORDS, Floats, Ids, Records, Slots, aligned, extended
from shard.aoi.containers.intrinsics import VECTOR_SIZE, points_in_box, prefetch, trailing_zeros
from shard.aoi.containers.pair_table import COUNT, TOP, PairTable, delete, insert
from shard.aoi.containers.pair_table import find as find_cell
from shard.aoi.entities import PRESENT, REINDEX
from shard.aoi.visibility import sets as pool
from shard.aoi.visibility.geometry import ROUND_UP, box_distance, cell_of, old_box_distance
from shard.aoi.visibility.rules import PAIR_STATE_BITS
from shard.aoi.visibility.sets import (
    Sets,
    append,
    discard,
    extent,
    find,
    prefetch_set,
    reserve,
    start_of,
)
from shard.compiled import in_place, inlined

OCCUPANTS, SUBSCRIBERS = 0, 1  # roles: a cell has a set for each, and a slot a block for each

BLOCK = np.dtype([(name, "i4") for name in ("left", "right", "low", "high", "layer")])
Block = tuple[int, int, int, int, int]
"""The columns from `left` to before `right`, and the rows likewise. All zeros is no cell."""

FOUND, TESTS_LEFT = 0, 1

_MAX_CELLS = 64  # in one block
_AHEAD = 2  # how many cells ahead to prefetch


class Crossings(NamedTuple):
    pairs: Slots  # rows of (watcher, target), as many as fit
    counters: Ids  # how many were FOUND; testing stops once TESTS_LEFT is negative


class BandCells(NamedTuple):
    table: PairTable  # keyed by (row and column, layer); an entry's number is the cell's number
    sets: Sets  # at 2 * cell + role
    blocks: Records  # at 2 * slot + role
    ranks: Slots  # by slot: its index among the occupants of its cell
    scale: float  # cells per unit
    min_reach: float  # a watcher belongs here if its reach is over this
    max_reach: float  # and up to this
    watchers: Ids  # one number: how many watchers belong here


class Band:
    def __init__(self, width: float, min_reach: float, max_reach: float) -> None:
        """`width` must be at least half of `max_reach`. If infinite, each layer is one cell."""
        table, sets = pair_table.empty_table(), pool.empty_sets()
        blocks, ranks, watchers = aligned(0, BLOCK), aligned(0, np.uint32), np.zeros(1, np.int64)
        self.cells = BandCells(
            table, sets, blocks, ranks, 1 / width, min_reach, max_reach, watchers
        )
        self._points = aligned(4 * VECTOR_SIZE, np.float64)

    def fill(self, rows: Records, present: Slots) -> None:
        """Add every entity without testing it, row by row so that near cells are near in memory."""
        x, y, layers = (rows[name][present] for name in ("x", "y", "layer"))
        order = np.lexsort((x, np.floor(y * self.cells.scale), layers))
        no_tests = Crossings(np.empty((1, 2), np.uint32), np.array([0, -1], np.int64))
        self.advance(rows, present[order], False, no_tests)

    def advance(self, rows: Records, changed: Slots, sweep: bool, crossings: Crossings) -> None:
        """Move the changed entities to their new cells, and list the crossings.

        With `sweep` every cell is tested, which is the cheaper way when many have moved.
        """
        if len(self.cells.ranks) < len(rows):
            self.cells = self.cells._replace(
                blocks=extended(self.cells.blocks, 2 * len(rows)),
                ranks=extended(self.cells.ranks, len(rows)),
            )
        if sweep:
            _sweep(rows, self.cells, self._points, crossings)
        done, steps = 0, 2 * len(changed)
        while (done := _move_all(rows, self.cells, changed, done, sweep, crossings)) < steps:
            self._make_room(len(rows))

    def _make_room(self, capacity: int) -> None:
        table, sets = self.cells.table, self.cells.sets
        if len(table.entries) - table.counters[COUNT] <= _MAX_CELLS:
            table = pair_table.with_room(table, 2 * _MAX_CELLS)
            sets = pool.for_capacity(sets, 2 * len(table.entries))
        else:
            sets = pool.compact(sets)
            spare = 2 * capacity + 2 * LINE_WORDS * _MAX_CELLS
            sets = sets._replace(pool=extended(sets.pool, len(sets.pool) + spare))
        self.cells = self.cells._replace(table=table, sets=sets)


@inlined
def _new_block(cells: BandCells, entity: Any, role: int) -> Block:
    """The cells that an entity should occupy, or subscribe to."""
    x, y, scale, layer = entity.x, entity.y, cells.scale, entity.layer + 0
    if entity.state & PRESENT and role == OCCUPANTS:
        column, row = cell_of(x, scale), cell_of(y, scale)
        return column, column + 1, row, row + 1, layer
    if not cells.min_reach < entity.reach <= cells.max_reach:
        return 0, 0, 0, 0, 0
    reach = entity.reach * ROUND_UP
    left, right = cell_of(x - reach, scale), cell_of(x + reach, scale) + 1
    return left, right, cell_of(y - reach, scale), cell_of(y + reach, scale) + 1, layer


@inlined
def _as_tuple(block: Any) -> Block:
    return block.left + 0, block.right + 0, block.low + 0, block.high + 0, block.layer + 0


@inlined
def _covers(block: Block, column: int, row: int, layer: int) -> bool:
    return block[0] <= column < block[1] and block[2] <= row < block[3] and block[4] == layer


@inlined
def _record(rows: Records, crossings: Crossings, slot: int, other: int) -> None:
    """Count a crossing and, if it fits, list it. With equal reaches one direction is enough."""
    watcher, target, count = rows[slot], rows[other], crossings.counters[FOUND]
    row = min(count, len(crossings.pairs) - 1)
    crossings.pairs[row, 0], crossings.pairs[row, 1] = slot, other
    both_walk = (watcher.state | target.state) & REINDEX == 0
    is_needed = (slot < other) | (watcher.reach != target.reach)
    crossings.counters[FOUND] = count + (both_walk & is_needed)


@inlined
def _member(sets: Sets, at: int) -> int:
    return np.int64(sets.pool[np.uint64(at)] >> PAIR_STATE_BITS)  # type: ignore[return-value]


@inlined
def _prefetch_members(rows: Records, sets: Sets, which: int) -> None:
    for at in extent(sets, which):
        prefetch(rows, sets.pool[at] >> PAIR_STATE_BITS)


@inlined
def _test_in_cell(rows: Records, sets: Sets, slot: int, which: int, crossings: Crossings) -> None:
    """Test an entity in set `which` of a cell against the cell's other set."""
    if rows[slot].state & REINDEX or crossings.counters[TESTS_LEFT] < 0:
        return
    start, size = start_of(sets, which ^ 1), sets.headers[which ^ 1].size
    crossings.counters[TESTS_LEFT] -= size
    _prefetch_members(rows, sets, which ^ 1)
    for at in range(start, start + size):
        other = _member(sets, at)
        watcher, target = (slot, other) if which & 1 == SUBSCRIBERS else (other, slot)
        one, two = rows[np.uint64(watcher)], rows[np.uint64(target)]
        if (box_distance(one, two) <= one.reach) != (old_box_distance(one, two) <= one.reach):
            _record(rows, crossings, watcher, target)


@inlined
def _create_cells(cells: BandCells, role: int, old: Block, new: Block) -> bool:
    """Create the cells that only `new` has, with room for a member. False when out of room."""
    table = cells.table
    if len(table.entries) - table.counters[COUNT] <= _MAX_CELLS:
        return False
    for row in range(new[2], new[3]):
        for column in range(new[0], new[1]):
            if not _covers(old, column, row, new[4]):
                key = (row << 32) + column
                cell = find_cell(table, key, new[4]) or insert(table, key, new[4])
                if not reserve(cells.sets, 2 * cell + role, 1):
                    return False
    return True


@inlined
def _join(cells: BandCells, which: int, slot: int) -> None:
    if which & 1 == OCCUPANTS:
        cells.ranks[slot] = cells.sets.headers[which].size
    append(cells.sets, which, slot << PAIR_STATE_BITS)


@inlined
def _leave(cells: BandCells, which: int, slot: int) -> None:
    """Take an entity out of one set of a cell, and delete the cell if that empties it."""
    sets = cells.sets
    if which & 1 == OCCUPANTS:
        at = start_of(sets, which) + cells.ranks[slot]
        discard(sets, which, at)
        cells.ranks[_member(sets, at)] = cells.ranks[slot]
    else:
        discard(sets, which, find(sets, which, slot))
    if sets.headers[which].size + sets.headers[which ^ 1].size == 0:
        delete(cells.table, which >> 1)


@inlined
def _move(
    rows: Records, cells: BandCells, slot: int, role: int, swept: bool, crossings: Crossings
) -> bool:
    """Leave and join the cells in which two blocks differ. False, with no move, if out of room."""
    table, sets, block = cells.table, cells.sets, cells.blocks[2 * slot + role]
    old, new = _as_tuple(block), _new_block(cells, rows[slot], role)
    if old != new and not _create_cells(cells, role, old, new):
        return False
    tested = swept or rows[slot].state & REINDEX != 0
    for row in range(old[2], old[3]):
        for column in range(old[0], old[1]):
            kept = _covers(new, column, row, old[4])
            if not (kept and tested):
                which = 2 * find_cell(table, (row << 32) + column, old[4]) + role
                if not tested:
                    _test_in_cell(rows, sets, slot, which, crossings)
                if not kept:
                    _leave(cells, which, slot)
    for row in range(new[2], new[3]):
        for column in range(new[0], new[1]):
            if not _covers(old, column, row, new[4]):
                which = 2 * find_cell(table, (row << 32) + column, new[4]) + role
                _join(cells, which, slot)
                _test_in_cell(rows, sets, slot, which, crossings)
    cells.watchers[0] += role * (int(new[0] < new[1]) - int(old[0] < old[1]))
    block.left, block.right, block.low, block.high, block.layer = new
    return True


@inlined
def _prefetch_tests(rows: Records, cells: BandCells, slot: int, members: bool) -> None:
    """Start loading the sets that an entity will be tested against, or else their members."""
    for role in range(2):
        left, right, low, high, layer = _as_tuple(cells.blocks[2 * slot + role])
        for row in range(low, high):
            for column in range(left, right):
                which = 2 * find_cell(cells.table, (row << 32) + column, layer) + (role ^ 1)
                if members:
                    _prefetch_members(rows, cells.sets, which)
                else:
                    prefetch_set(cells.sets, which)


@in_place
def _move_all(
    rows: Records, cells: BandCells, changed: Slots, first: int, swept: bool, crossings: Crossings
) -> int:
    """Take a step for each role of each entity. Returns the step at which it stopped."""
    for step in range(first, 2 * len(changed)):
        slot, role = changed[np.uint64(step >> 1)] + 0, step & 1
        block = cells.blocks[np.uint64(2 * slot + role)]
        if swept and _as_tuple(block) == _new_block(cells, rows[np.uint64(slot)], role):
            continue
        if not swept and not role and (step >> 1) + 3 < len(changed):
            prefetch(cells.blocks, 2 * changed[(step >> 1) + 3])
            for ahead in range(1, 3):
                if not rows[changed[(step >> 1) + ahead]].state & REINDEX:
                    _prefetch_tests(rows, cells, changed[(step >> 1) + ahead], ahead == 1)
        if not _move(rows, cells, slot, role, swept, crossings):
            return step
    return 2 * len(changed)


@inlined
def _sweep_vector(
    rows: Records,
    sets: Sets,
    cell: int,
    first: int,
    used: int,
    points: Floats,
    crossings: Crossings,
) -> None:
    """Test up to VECTOR_SIZE occupants at once against each subscriber of their cell."""
    for i in range(used):
        target = rows[np.uint64(_member(sets, first + i))]
        points[i], points[VECTOR_SIZE + i] = target.x, target.y
        points[2 * VECTOR_SIZE + i], points[3 * VECTOR_SIZE + i] = target.old_x, target.old_y
    for at in extent(sets, 2 * cell + SUBSCRIBERS):
        slot = _member(sets, at)
        watcher = rows[np.uint64(slot)]
        inside = points_in_box(points, 0, watcher.x, watcher.y, watcher.reach)
        was = points_in_box(points, 2 * VECTOR_SIZE, watcher.old_x, watcher.old_y, watcher.reach)
        crossed = (inside ^ was) & ((1 << used) - 1)
        while crossed:
            _record(rows, crossings, slot, _member(sets, first + trailing_zeros(crossed)))
            crossed &= crossed - 1


@in_place
def _sweep(rows: Records, cells: BandCells, points: Floats, crossings: Crossings) -> None:
    sets, top = cells.sets, cells.table.counters[TOP]
    for cell in range(1, top):
        if cell + _AHEAD < top:
            prefetch_set(sets, 2 * (cell + _AHEAD) + OCCUPANTS)
            prefetch_set(sets, 2 * (cell + _AHEAD) + SUBSCRIBERS)
            _prefetch_members(rows, sets, 2 * (cell + 1) + SUBSCRIBERS)
        start, size = start_of(sets, 2 * cell + OCCUPANTS), sets.headers[2 * cell + OCCUPANTS].size
        tests = np.int64(size) * np.int64(sets.headers[2 * cell + SUBSCRIBERS].size)
        crossings.counters[TESTS_LEFT] -= tests
        if tests and crossings.counters[TESTS_LEFT] >= 0:
            for first in range(start, start + size, VECTOR_SIZE):
                used = min(VECTOR_SIZE, start + size - first)
                _sweep_vector(rows, sets, cell, first, used, points, crossings)
