"""Dijkstra's search from cell to cell, over eight neighbours without cutting a corner.

Steps have only two costs, so two first-in, first-out queues stand in for a heap. Of the many paths
that are equally short it tries only those that take their diagonal steps first, as jump point
search does, so most cells have one successor instead of eight.
"""

import numpy as np

from shard.arrays import Bytes, Ints
from shard.compiled import inlined_subroutine, subroutine
from shard.terrain.nav_grid import CHUNK, DIAGONAL, STRAIGHT, WALL, Cells

# A cell's mark. The low bits hold the direction of the step by which it was reached.
_DIRECTION, _REACHED, _QUEUED_STRAIGHT, _QUEUED_DIAGONAL = 7, 8, 16, 32
FREE, ALLOWED = 64, 128

NO_LIMIT = 1 << 30

ALL_LABELS = ~(1 << WALL)


@inlined_subroutine
def at(index: int) -> np.uint64:
    """The index as an unsigned number, so that Numba need not test it for being negative."""
    return np.uint64(index)


@inlined_subroutine
def cell_at(cells: Cells, column: int, row: int) -> int:
    return (row + 1) * cells.width + column + 1


@inlined_subroutine
def place_of(cells: Cells, cell: int) -> tuple[int, int]:
    """The column and the row of a cell."""
    row = int(np.int64(np.uint32(cell) // np.uint32(cells.width)))
    return cell - row * cells.width - 1, row - 1


@inlined_subroutine
def chunk_of(cells: Cells, cell: int) -> int:
    column, row = place_of(cells, cell)
    return row // CHUNK * (cells.width // CHUNK) + column // CHUNK


@inlined_subroutine
def first_cell(cells: Cells, chunk: int) -> int:
    across = cells.width // CHUNK
    return cell_at(cells, chunk % across * CHUNK, chunk // across * CHUNK)


@inlined_subroutine
def open_cost(across: int, along: int) -> int:
    """The cost of going so far where there are no walls: the octile distance."""
    across, along = abs(across), abs(along)
    return STRAIGHT * max(across, along) + (DIAGONAL - STRAIGHT) * min(across, along)


@inlined_subroutine
def open_cost_between(cells: Cells, cell: int, other: int) -> int:
    (column, row), (to_column, to_row) = place_of(cells, cell), place_of(cells, other)
    return open_cost(to_column - column, to_row - row)


@subroutine
def allow(cells: Cells, chunk: int, labels: int) -> None:
    """Mark as ALLOWED exactly those cells of a chunk whose label is a bit of `labels`."""
    first = first_cell(cells, chunk)
    for row in range(CHUNK):
        for column in range(CHUNK):
            cell = at(first + row * cells.width + column)
            label = cells.labels[cell]
            cells.marks[cell] = (label != WALL) * FREE | (labels >> label & 1) * ALLOWED


@inlined_subroutine
def _enqueue(into: tuple[Bytes, Ints, int, int], count: int, cell: int, entry: int) -> int:
    """Queue a cell if it has the mark `needs`, and return the queue's length.

    Costs only rise, so a cell's first entry in each queue is its best. There is no branch here,
    since among scattered walls the processor could not predict it.
    """
    marks, queue, needs, flag = into
    mark = marks[at(cell)]
    is_new = mark & (needs | flag | _REACHED) == needs
    marks[at(cell)] = mark | is_new * flag
    queue[at(count)] = entry | cell << 3
    return int(count + is_new)


@subroutine
def search(cells: Cells, source: int, target: int, through: int, limit: int) -> bool:
    """Spread from `source` over the cells marked `through`, and return whether it met `target`.

    It leaves out the cells from which the whole path would cost more than `limit`. Call
    `clear_search` before the next search.
    """
    marks, steps, straight, diagonal = cells.marks, cells.steps, cells.queues[0], cells.queues[1]
    into_straight = marks, straight, through, _QUEUED_STRAIGHT
    into_diagonal = marks, diagonal, through, _QUEUED_DIAGONAL
    marks[source] |= _REACHED
    straight[0] = source << 3
    straight_next, straight_end, diagonal_next, diagonal_end = 1, 1, 0, 0
    for step in range(8):
        to = source + steps[step]
        if step % 2 == 0:
            straight_end = _enqueue(into_straight, straight_end, to, STRAIGHT << 32 | step)
        elif marks[source + steps[step - 1]] & marks[source + steps[(step + 1) & 7]] & through:
            diagonal_end = _enqueue(into_diagonal, diagonal_end, to, DIAGONAL << 32 | step)

    cell = source
    while cell != target and (straight_next < straight_end or diagonal_next < diagonal_end):
        if diagonal_next == diagonal_end or (
            straight_next < straight_end
            and straight[at(straight_next)] < diagonal[at(diagonal_next)]
        ):
            entry = straight[at(straight_next)]
            straight_next += 1
        else:
            entry = diagonal[at(diagonal_next)]
            diagonal_next += 1
        cost, here, direction = entry >> 32, queued_cell(entry), entry & _DIRECTION
        if marks[at(here)] & _REACHED or (
            limit < NO_LIMIT and cost + open_cost_between(cells, here, target) > limit
        ):
            continue
        cell = here
        marks[at(cell)] |= _REACHED | direction
        by_straight, by_diagonal = (cost + STRAIGHT) << 32, (cost + DIAGONAL) << 32
        ahead = cell + steps[at(direction)]
        if direction & 1:
            both = through
            for turn in (-1, 1):
                side = (direction + turn) & 7
                to = cell + steps[at(side)]
                both &= marks[at(to)]
                straight_end = _enqueue(into_straight, straight_end, to, by_straight | side)
            if both:
                diagonal_end = _enqueue(into_diagonal, diagonal_end, ahead, by_diagonal | direction)
            continue
        straight_end = _enqueue(into_straight, straight_end, ahead, by_straight | direction)
        for turn in (-1, 1):
            side = (direction + 2 * turn) & 7
            to = cell + steps[at(side)]
            # Only past the end of a wall is turning better than having turned earlier.
            if marks[at(to)] & ~marks[at(to - steps[at(direction)])] & through:
                straight_end = _enqueue(into_straight, straight_end, to, by_straight | side)
                if marks[at(ahead)] & through:
                    to, entry = to + steps[at(direction)], by_diagonal | (direction + turn) & 7
                    diagonal_end = _enqueue(into_diagonal, diagonal_end, to, entry)
    cells.queued[0], cells.queued[1] = straight_end, diagonal_end
    return cell == target


@inlined_subroutine
def queued_cell(entry: int) -> int:
    """An entry of a queue is a cost in the high 32 bits, then a cell, then a direction."""
    return (entry & 0xFFFFFFFF) >> 3


@inlined_subroutine
def direction_to(cells: Cells, cell: int) -> int:
    """The direction of the step by which the last search reached a cell."""
    return int(cells.marks[at(cell)] & _DIRECTION)


@subroutine
def cost_to(cells: Cells, source: int, cell: int) -> int:
    """The cost of the path by which the last search, from `source`, reached a cell."""
    cost = 0
    while cell != source:
        direction = direction_to(cells, cell)
        cost += DIAGONAL if direction & 1 else STRAIGHT
        cell -= cells.steps[at(direction)]
    return cost


@subroutine
def clear_search(cells: Cells) -> int:
    """Remove the last search's marks, and return the number of cells that it queued."""
    for queue in range(2):
        for i in range(cells.queued[queue]):
            cells.marks[at(queued_cell(cells.queues[queue, i]))] &= FREE | ALLOWED
    return int(cells.queued[0] + cells.queued[1])
