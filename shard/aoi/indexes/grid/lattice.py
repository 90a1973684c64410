"""Square cells of one width, each with the entities in it and the watchers that look into it.

Invariant: each present entity is an *occupant* of the cell where it stood at the last `advance`,
and each watcher of this lattice a *subscriber* of the block of cells that its box then touched.
`filings` records both. So a candidate always occupies a cell that its watcher subscribes to. Only
cells with a member exist.

A pair that was in a box shared a cell before either was refiled, and one that is in a box shares a
cell once both are. So testing each changed entity in its old cells and its new ones misses nothing.
"""

from typing import Any, NamedTuple

import numpy as np

from shard.aoi.containers import pair_table
from shard.aoi.containers.memory import (
    LANES,
    Floats,
    Ids,
    Records,
    Slots,
    aligned,
    extended,
    prefetch,
)
from shard.aoi.containers.pair_table import COUNT, TOP, PairTable, delete, insert
from shard.aoi.containers.pair_table import find as find_cell
from shard.aoi.entities import PRESENT, UPROOTED
from shard.aoi.indexes.grid.lanes import lanes_within, trailing_zeros
from shard.aoi.visibility import sets as pool
from shard.aoi.visibility.geometry import old_span, pick, span
from shard.aoi.visibility.rules import PAIR_STATE_BITS
from shard.aoi.visibility.sets import Sets, append, discard, expect, extent, find, reserve, start_of
from shard.compiled import in_place, inlined

OCCUPANTS, SUBSCRIBERS = 0, 1  # the two sets of a cell, and the two filings of a slot

BLOCK = np.dtype([(name, "i4") for name in ("left", "right", "low", "high", "layer")])
Block = tuple[int, int, int, int, int]
"""The columns from `left` to before `right`, and the rows likewise. All zeros is no cell."""

FOUND, TESTS_LEFT = 0, 1

_LAST_CELL = float(2**30)  # whatever lies further out shares the outermost cells
_PAST_ROUNDING = 1 + 2.0**-50
_MOST_CELLS = 64  # in one block
_AHEAD = 2  # cells between asking for memory and using it


class SuspectPairs(NamedTuple):
    pairs: Slots  # rows of (watcher, target), as many as fit
    tally: Ids  # how many were FOUND; testing stops once TESTS_LEFT is negative


class GridCells(NamedTuple):
    directory: PairTable  # (row and column, layer): the number of the entry is that of the cell
    sets: Sets
    filings: Records
    seats: Slots  # by slot: where among the occupants of its cell it is
    scale: float  # cells per unit
    over: float  # a watcher belongs here if its reach is over this
    up_to: float  # and up to this
    watchers: Ids  # one number: how many do


class Lattice:
    def __init__(self, width: float, over: float, up_to: float) -> None:
        """`width` must be at least half of `up_to`. If infinite, each layer is one cell."""
        table, sets = pair_table.empty_table(), pool.no_sets()
        filings, seats, watchers = aligned(0, BLOCK), aligned(0, np.uint32), np.zeros(1, np.int64)
        self.cells = GridCells(table, sets, filings, seats, 1 / width, over, up_to, watchers)
        self._lanes = aligned(4 * LANES, np.float64)

    def fill(self, rows: Records, present: Slots) -> None:
        """File everyone without a test, row by row so that near cells lie near in memory."""
        x, y, layers = (rows[name][present] for name in ("x", "y", "layer"))
        order = np.lexsort((x, np.floor(y * self.cells.scale), layers))
        no_tests = SuspectPairs(np.empty((1, 2), np.uint32), np.array([0, -1], np.int64))
        self.advance(rows, present[order], False, no_tests)

    def advance(self, rows: Records, changed: Slots, sweep: bool, suspects: SuspectPairs) -> None:
        """Refile the changed entities, and list the pairs that crossed the edge of a box.

        With `sweep` every cell is tested, which is the cheaper way when many have moved.
        """
        if len(self.cells.seats) < len(rows):
            self.cells = self.cells._replace(
                filings=extended(self.cells.filings, 2 * len(rows)),
                seats=extended(self.cells.seats, len(rows)),
            )
        if sweep:
            _sweep(rows, self.cells, self._lanes, suspects)
        done, steps = 0, 2 * len(changed)
        while (done := _refile_all(rows, self.cells, changed, done, sweep, suspects)) < steps:
            self._make_room(len(rows))

    def _make_room(self, capacity: int) -> None:
        table, sets = self.cells.directory, self.cells.sets
        if len(table.entries) - table.marks[COUNT] <= _MOST_CELLS:
            table = pair_table.with_room(table, 2 * _MOST_CELLS)
            sets = pool.for_capacity(sets, 2 * len(table.entries))
        else:
            sets = pool.compact(sets)
            spare = 2 * capacity + 2 * LANES * _MOST_CELLS
            sets = sets._replace(pool=extended(sets.pool, len(sets.pool) + spare))
        self.cells = self.cells._replace(directory=table, sets=sets)


@inlined
def _line(value: float, scale: float) -> int:
    """The column or row of a coordinate. Never decreases as `value` grows."""
    scaled = pick(value * scale < _LAST_CELL, value * scale, _LAST_CELL)
    return int(np.floor(pick(scaled > -_LAST_CELL, scaled, -_LAST_CELL)))


@inlined
def _wanted(cells: GridCells, entity: Any, side: int) -> Block:
    """The cells that an entity should occupy, or subscribe to."""
    x, y, scale, layer = entity.x, entity.y, cells.scale, entity.layer + 0
    if entity.state & PRESENT and side == OCCUPANTS:
        return _line(x, scale), _line(x, scale) + 1, _line(y, scale), _line(y, scale) + 1, layer
    if not cells.over < entity.reach <= cells.up_to:
        return 0, 0, 0, 0, 0
    reach = entity.reach * _PAST_ROUNDING
    left, right = _line(x - reach, scale), _line(x + reach, scale) + 1
    return left, right, _line(y - reach, scale), _line(y + reach, scale) + 1, layer


@inlined
def _filed(filing: Any) -> Block:
    return filing.left + 0, filing.right + 0, filing.low + 0, filing.high + 0, filing.layer + 0


@inlined
def _holds(block: Block, column: int, row: int, layer: int) -> bool:
    return block[0] <= column < block[1] and block[2] <= row < block[3] and block[4] == layer


@inlined
def _note(rows: Records, suspects: SuspectPairs, slot: int, other: int) -> None:
    """Count a suspect and, if it fits, list it. Of two mirror images, one is enough."""
    watcher, target, count = rows[slot], rows[other], suspects.tally[FOUND]
    row = min(count, len(suspects.pairs) - 1)
    suspects.pairs[row, 0], suspects.pairs[row, 1] = slot, other
    rooted = (watcher.state | target.state) & UPROOTED == 0
    suspects.tally[FOUND] = count + (rooted & ((slot < other) | (watcher.reach != target.reach)))


@inlined
def _member(sets: Sets, at: int) -> int:
    return np.int64(sets.pool[np.uint64(at)] >> PAIR_STATE_BITS)  # type: ignore[return-value]


@inlined
def _expect_members(rows: Records, sets: Sets, which: int) -> None:
    for at in extent(sets, which):
        prefetch(rows, sets.pool[at] >> PAIR_STATE_BITS)


@inlined
def _probe(rows: Records, sets: Sets, slot: int, which: int, suspects: SuspectPairs) -> None:
    """Test an entity in set `which` of a cell against the cell's other set."""
    if rows[slot].state & UPROOTED or suspects.tally[TESTS_LEFT] < 0:
        return
    start, size = start_of(sets, which ^ 1), sets.headers[which ^ 1].size
    suspects.tally[TESTS_LEFT] -= size
    _expect_members(rows, sets, which ^ 1)
    for at in range(start, start + size):
        other = _member(sets, at)
        watcher, target = (slot, other) if which & 1 == SUBSCRIBERS else (other, slot)
        one, two = rows[np.uint64(watcher)], rows[np.uint64(target)]
        if (span(one, two) <= one.reach) != (old_span(one, two) <= one.reach):
            _note(rows, suspects, watcher, target)


@inlined
def _open(cells: GridCells, side: int, old: Block, new: Block) -> bool:
    """Make the cells that only `new` has, with room for a member. False when out of room."""
    table = cells.directory
    if len(table.entries) - table.marks[COUNT] <= _MOST_CELLS:
        return False
    for row in range(new[2], new[3]):
        for column in range(new[0], new[1]):
            if not _holds(old, column, row, new[4]):
                key = (row << 32) + column
                cell = find_cell(table, key, new[4]) or insert(table, key, new[4])
                if not reserve(cells.sets, 2 * cell + side, 1):
                    return False
    return True


@inlined
def _enrol(cells: GridCells, which: int, slot: int) -> None:
    if which & 1 == OCCUPANTS:
        cells.seats[slot] = cells.sets.headers[which].size
    append(cells.sets, which, slot << PAIR_STATE_BITS)


@inlined
def _withdraw(cells: GridCells, which: int, slot: int) -> None:
    """Take an entity out of one set of a cell, and close the cell if that empties it."""
    sets = cells.sets
    if which & 1 == OCCUPANTS:
        at = start_of(sets, which) + cells.seats[slot]
        discard(sets, which, at)
        cells.seats[_member(sets, at)] = cells.seats[slot]
    else:
        discard(sets, which, find(sets, which, slot))
    if sets.headers[which].size + sets.headers[which ^ 1].size == 0:
        delete(cells.directory, which >> 1)


@inlined
def _refile(
    rows: Records, cells: GridCells, slot: int, side: int, swept: bool, suspects: SuspectPairs
) -> bool:
    """Move a filing by the difference of its two blocks. False, untouched, when out of room."""
    table, sets, filing = cells.directory, cells.sets, cells.filings[2 * slot + side]
    old, new = _filed(filing), _wanted(cells, rows[slot], side)
    if old != new and not _open(cells, side, old, new):
        return False
    tested = swept or rows[slot].state & UPROOTED != 0
    for row in range(old[2], old[3]):
        for column in range(old[0], old[1]):
            kept = _holds(new, column, row, old[4])
            if not (kept and tested):
                which = 2 * find_cell(table, (row << 32) + column, old[4]) + side
                if not tested:
                    _probe(rows, sets, slot, which, suspects)
                if not kept:
                    _withdraw(cells, which, slot)
    for row in range(new[2], new[3]):
        for column in range(new[0], new[1]):
            if not _holds(old, column, row, new[4]):
                which = 2 * find_cell(table, (row << 32) + column, new[4]) + side
                _enrol(cells, which, slot)
                _probe(rows, sets, slot, which, suspects)
    cells.watchers[0] += side * (int(new[0] < new[1]) - int(old[0] < old[1]))
    filing.left, filing.right, filing.low, filing.high, filing.layer = new
    return True


@inlined
def _expect_probes(rows: Records, cells: GridCells, slot: int, members: bool) -> None:
    """Start loading the sets that an entity will be tested against, or else their members."""
    for side in range(2):
        left, right, low, high, layer = _filed(cells.filings[2 * slot + side])
        for row in range(low, high):
            for column in range(left, right):
                which = 2 * find_cell(cells.directory, (row << 32) + column, layer) + (side ^ 1)
                if members:
                    _expect_members(rows, cells.sets, which)
                else:
                    expect(cells.sets, which)


@in_place
def _refile_all(
    rows: Records, cells: GridCells, changed: Slots, first: int, swept: bool, suspects: SuspectPairs
) -> int:
    """Two steps for each changed entity. Returns the step at which it ran out of room, if any."""
    for step in range(first, 2 * len(changed)):
        slot, side = changed[np.uint64(step >> 1)] + 0, step & 1
        filing = cells.filings[np.uint64(2 * slot + side)]
        if swept and _filed(filing) == _wanted(cells, rows[np.uint64(slot)], side):
            continue
        if not swept and not side and (step >> 1) + 3 < len(changed):
            prefetch(cells.filings, 2 * changed[(step >> 1) + 3])
            for ahead in range(1, 3):
                if not rows[changed[(step >> 1) + ahead]].state & UPROOTED:
                    _expect_probes(rows, cells, changed[(step >> 1) + ahead], ahead == 1)
        if not _refile(rows, cells, slot, side, swept, suspects):
            return step
    return 2 * len(changed)


@inlined
def _sweep_lanes(
    rows: Records,
    sets: Sets,
    cell: int,
    first: int,
    used: int,
    lanes: Floats,
    suspects: SuspectPairs,
) -> None:
    """Test up to LANES occupants at once against each subscriber of their cell."""
    for lane in range(used):
        target = rows[np.uint64(_member(sets, first + lane))]
        lanes[lane], lanes[LANES + lane] = target.x, target.y
        lanes[2 * LANES + lane], lanes[3 * LANES + lane] = target.old_x, target.old_y
    for at in extent(sets, 2 * cell + SUBSCRIBERS):
        slot = _member(sets, at)
        watcher = rows[np.uint64(slot)]
        inside = lanes_within(lanes, 0, watcher.x, watcher.y, watcher.reach)
        was = lanes_within(lanes, 2 * LANES, watcher.old_x, watcher.old_y, watcher.reach)
        crossed = (inside ^ was) & ((1 << used) - 1)
        while crossed:
            _note(rows, suspects, slot, _member(sets, first + trailing_zeros(crossed)))
            crossed &= crossed - 1


@in_place
def _sweep(rows: Records, cells: GridCells, lanes: Floats, suspects: SuspectPairs) -> None:
    sets, top = cells.sets, cells.directory.marks[TOP]
    for cell in range(1, top):
        if cell + _AHEAD < top:
            expect(sets, 2 * (cell + _AHEAD) + OCCUPANTS)
            expect(sets, 2 * (cell + _AHEAD) + SUBSCRIBERS)
            _expect_members(rows, sets, 2 * (cell + 1) + SUBSCRIBERS)
        start, size = start_of(sets, 2 * cell + OCCUPANTS), sets.headers[2 * cell + OCCUPANTS].size
        tests = np.int64(size) * np.int64(sets.headers[2 * cell + SUBSCRIBERS].size)
        suspects.tally[TESTS_LEFT] -= tests
        if tests and suspects.tally[TESTS_LEFT] >= 0:
            for first in range(start, start + size, LANES):
                used = min(LANES, start + size - first)
                _sweep_lanes(rows, sets, cell, first, used, lanes, suspects)
