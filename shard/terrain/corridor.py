"""Chooses the areas that a long path may cross, by an A* search from portal to portal.

One portal represents many cells of a side, so its costs are only estimates. The corridor therefore
holds the best path over the portals and, as far as a budget of cells allows, the next best. The
search from cell to cell then finds the shortest path within it.

A walker that plans again as it goes must not be sent back and forth. So a corridor depends on the
start's area but not on its cell, and each of its other areas is strictly nearer to the goal,
measured from the area's best portal. The walker thus either gets to a nearer area or advances in
the same corridor.
"""

from shard.arrays import Ints
from shard.compiled import in_place, inlined_subroutine, subroutine
from shard.terrain.areas import area_at, area_of, portals_of
from shard.terrain.cell_search import (
    ALL_LABELS,
    ALLOWED,
    NO_LIMIT,
    allow,
    at,
    clear_search,
    cost_to,
    first_cell,
    open_cost,
    open_cost_between,
    place_of,
    search,
)
from shard.terrain.nav_grid import CHUNK, FIRST_LABEL, SLOTS, STRAIGHT, Cells, NavGrid

SLACK = 4 * CHUNK * STRAIGHT
"""How much more than the best path another may cost, on top of a twentieth of the best."""

EXTRA_CELLS = 80_000
"""How many cells those other paths may add to the corridor, on top of half of the best path's. On a
smaller terrain it is a sixteenth of all cells."""

CELLS_PER_MICROSECOND, PORTALS_PER_MICROSECOND = 60, 4

_HEAP, _REACHED, _CHUNKS = 0, 1, 2  # the rows of `NavGrid.scratch`
_ROW_BITS = 24  # an entry of the heap is a priority above the row of a portal


@subroutine
def _push(heap: Ints, size: int, entry: int) -> int:
    """Add an entry to the heap, and return the heap's new size."""
    hole = size
    while hole and heap[at((hole - 1) >> 1)] > entry:
        heap[at(hole)] = heap[at((hole - 1) >> 1)]
        hole = (hole - 1) >> 1
    heap[at(hole)] = entry
    return size + 1


@subroutine
def _pop(heap: Ints, size: int) -> tuple[int, int]:
    """Remove the least entry, and return its priority and portal. The caller reduces `size`."""
    least, last, hole = heap[0], heap[at(size - 1)], 0
    while 2 * hole + 2 < size:
        child = 2 * hole + 1
        child += heap[at(child + 1)] < heap[at(child)]
        if heap[at(child)] >= last:
            break
        heap[at(hole)], hole = heap[at(child)], child
    heap[at(hole)] = last
    return least >> _ROW_BITS, least & ((1 << _ROW_BITS) - 1)


@inlined_subroutine
def _costs_from(nav: NavGrid, portal: int) -> int:
    """An offset into `costs`: add another portal of the area to get the cost between the two."""
    area = area_at(nav.portals, portal)
    first, end = portals_of(nav.areas, area)
    table = nav.chunks[at(portal // SLOTS)].costs + nav.areas[at(area)].costs
    return int(table + (portal - first) * (end - first) - first)


@inlined_subroutine
def _is_dead_end(nav: NavGrid, portal: int) -> bool:
    beyond = area_at(nav.portals, nav.portals[at(portal)].twin)
    return bool(nav.areas[at(beyond)].count == 1)


@in_place
def measure_chunk(nav: NavGrid, chunk: int) -> None:
    """Fill in the costs between the portals of each area of a chunk.

    No path passes through a dead end, so between two of those the cost without walls will do.
    """
    cells, portals, searched = nav.cells, nav.portals, 0
    allow(cells, chunk, ALL_LABELS)
    for area in range(chunk * SLOTS + FIRST_LABEL, (chunk + 1) * SLOTS):
        first, end = portals_of(nav.areas, area)
        has_walls = nav.areas[area].size < CHUNK * CHUNK
        for portal in range(first, end):
            source, spread = portals[portal].cell, False
            exact = has_walls and not _is_dead_end(nav, portal)
            for other in range(first, end):
                if other == portal or nav.costs[_costs_from(nav, portal) + other]:
                    continue
                if exact:
                    if not spread:
                        search(cells, source, -1, ALLOWED, NO_LIMIT)
                        spread = True
                    cost = cost_to(cells, source, portals[other].cell)
                elif has_walls and not _is_dead_end(nav, other):
                    continue
                else:
                    cost = open_cost_between(cells, source, portals[other].cell)
                nav.costs[_costs_from(nav, portal) + other] = cost + STRAIGHT
                nav.costs[_costs_from(nav, other) + portal] = cost + STRAIGHT
            if spread:
                searched += clear_search(cells)
    allow(cells, chunk, 0)
    nav.chunks[chunk].measured = True
    nav.work[0] += 2 + searched // CELLS_PER_MICROSECOND


@inlined_subroutine
def _least_cost_to_chunk(cells: Cells, cell: int, column: int, row: int) -> int:
    """A bound on the cost to the chunk that starts at `column` and `row`, or a cell beside it."""
    u, v = place_of(cells, cell)
    across = max(column - 1 - u, u - column - CHUNK, 0)
    return open_cost(across, max(row - 1 - v, v - row - CHUNK, 0))


@subroutine
def _search_portals(nav: NavGrid, start_area: int, goal: int) -> tuple[int, int]:
    """Note the costs to the goal from the portals on and near the best path.

    Return the least from any portal of the start's area, and how many portals were reached.
    """
    cells, portals, heap = nav.cells, nav.portals, nav.scratch[_HEAP]
    column, row = place_of(cells, first_cell(cells, start_area // SLOTS))
    area, entered = area_of(cells, goal), -1
    allow(cells, area // SLOTS, ALL_LABELS)
    search(cells, goal, -1, ALLOWED, NO_LIMIT)
    size = reached = cost = costs = 0
    best = limit = NO_LIMIT
    while True:
        first, end = portals_of(nav.areas, area)
        for portal in range(first, end):
            here = portals[at(portal)]
            if entered < 0:
                total = cost_to(cells, goal, here.cell) + STRAIGHT
            else:
                total = cost + nav.costs[at(costs + portal)]
            if portal == entered or 0 < here.cost <= total:
                continue
            twin = portals[at(here.twin)]
            if not here.cost:
                nav.scratch[_REACHED, reached] = portal
                reached += 1
            here.cost, here.exit, twin.cost, twin.exit = total, False, total, True
            beyond = area_at(portals, here.twin)
            if beyond == start_area and total < best:
                best, limit = total, total + total // 20 + SLACK
            if nav.areas[at(beyond)].count > 1:
                total += (
                    _least_cost_to_chunk(cells, here.cell, column, row)
                    + _least_cost_to_chunk(cells, twin.cell, column, row)
                ) // 2
                size = _push(heap, size, total << _ROW_BITS | here.twin)
        if entered < 0:
            nav.work[0] += clear_search(cells) // CELLS_PER_MICROSECOND
            allow(cells, area // SLOTS, 0)
        while True:
            if not size or heap[0] >> _ROW_BITS > limit:
                return best, reached
            entered = _pop(heap, size)[1]
            size -= 1
            here = portals[at(entered)]
            if here.exit and not here.settled:
                here.settled, cost = True, here.cost
                break
        if not nav.chunks[at(entered // SLOTS)].measured:
            measure_chunk(nav, entered // SLOTS)
        area, costs = area_at(portals, entered), _costs_from(nav, entered)


@inlined_subroutine
def _add_area(nav: NavGrid, area: int, chunks: int) -> tuple[int, int]:
    """Add an area to the corridor. Returns the new count of chunks, and the cells added."""
    chunk, bit = nav.chunks[at(area // SLOTS)], 1 << area % SLOTS
    if chunk.allowed & bit:
        return chunks, 0
    if not chunk.allowed:
        nav.scratch[_CHUNKS, chunks] = area // SLOTS
        chunks += 1
    chunk.allowed |= bit
    return chunks, nav.areas[at(area)].size


@subroutine
def open_corridor(nav: NavGrid, start: int, goal: int, horizon: int) -> tuple[int, int]:
    """Mark as ALLOWED the cells of a corridor between two cells of one component.

    It ends early if the best path's areas hold more than `horizon` cells. Return the cell where it
    ends, and the number of chunks that `close_corridor` needs.
    """
    portals, heap, start_area = nav.portals, nav.scratch[_HEAP], area_of(nav.cells, start)
    chunks, cells = _add_area(nav, start_area, 0)
    best = reached = size = entered = 0
    goal_area = area_of(nav.cells, goal)
    if start_area != goal_area:
        best, reached = _search_portals(nav, start_area, goal)
        first, end = portals_of(nav.areas, start_area)
        for portal in range(first, end):
            if portals[portal].exit:
                size = _push(heap, size, (portals[portal].cost - best) // 2 << _ROW_BITS | portal)

    budget, last, widening = cells + horizon, goal, False
    while size and cells < budget:
        excess, portal = _pop(heap, size)
        size -= 1
        if excess > best // 20 + SLACK:
            break
        # Follow the best path from this exit until it joins the corridor, and queue the others.
        while portal >= 0 and not portals[at(portal)].taken and cells < budget:
            portals[at(portal)].taken = True
            entered, cost = portals[at(portal)].twin, portals[at(portal)].cost
            area, costs = area_at(portals, entered), _costs_from(nav, entered)
            first, end = portals_of(nav.areas, area)
            portal, nearer = -1, area == goal_area
            for other in range(first, end):
                there = portals[at(other)]
                if not (there.exit and there.settled):
                    continue
                nearer |= there.cost < best
                extra = nav.costs[at(costs + other)] + there.cost - cost
                if extra == 0 and portal < 0:
                    portal = other
                elif not there.taken:
                    size = _push(heap, size, (excess + extra) << _ROW_BITS | other)
            if nearer:
                chunks, added = _add_area(nav, area, chunks)
                cells += added
        if not widening:
            last = goal if portal < 0 else portals[at(entered)].cell
            budget = cells + cells // 2 + min(EXTRA_CELLS, nav.blocked.size // 16)
            widening = True

    for i in range(reached):
        portal = nav.scratch[_REACHED, i]
        for side in (portals[at(portal)], portals[at(portals[at(portal)].twin)]):
            side.cost, side.exit, side.settled, side.taken = 0, False, False, False
    for i in range(chunks):
        chunk = nav.scratch[_CHUNKS, i]
        allow(nav.cells, chunk, nav.chunks[chunk].allowed)
    nav.work[0] += reached // PORTALS_PER_MICROSECOND + chunks
    return last, chunks


@inlined_subroutine
def close_corridor(nav: NavGrid, chunks: int) -> None:
    for i in range(chunks):
        chunk = nav.scratch[_CHUNKS, i]
        allow(nav.cells, chunk, 0)
        nav.chunks[chunk].allowed = 0
