"""Finds a terrain's areas and portals. `nav_grid.py` says what those are."""

import numpy as np

from shard.arrays import Ints, Records
from shard.compiled import in_place, inlined_subroutine
from shard.terrain.cell_search import at, chunk_of, first_cell
from shard.terrain.nav_grid import CHUNK, ENCLOSED, FIRST_LABEL, SLOTS, WALL, Cells

FEW_CHUNKS, _CLOSE_SPACING = (2048 // CHUNK) ** 2, 8
"""Two areas have one portal or, on a terrain of few chunks, one every so many cells. More portals
give better estimates, and take longer to measure."""


@inlined_subroutine
def area_of(cells: Cells, cell: int) -> int:
    return chunk_of(cells, cell) * SLOTS + int(cells.labels[cell])


@inlined_subroutine
def area_at(portals: Records, portal: int) -> int:
    return portal // SLOTS * SLOTS + int(portals[at(portal)].label)


@inlined_subroutine
def portals_of(areas: Records, area: int) -> tuple[int, int]:
    """The first row of an area's portals, and the row after the last."""
    first = area // SLOTS * SLOTS + areas[at(area)].first
    return first, first + areas[at(area)].count


@inlined_subroutine
def _side(cells: Cells, chunk: int, side: int) -> tuple[int, int, int]:
    """The first cell on a side of a chunk, the step along that side, and the step out of it."""
    along, out = (1, cells.width) if side & 1 else (cells.width, 1)
    first = first_cell(cells, chunk)
    return (first + (CHUNK - 1) * out, along, out) if side < 2 else (first, along, -out)


@in_place
def label_areas(cells: Cells, chunk: int, areas: Records, stack: Ints) -> None:
    """Flood each area that touches a side. All free cells of the chunk start as ENCLOSED."""
    labels, first, label = cells.labels, first_cell(cells, chunk), FIRST_LABEL
    for i in range(4 * CHUNK):
        edge = (CHUNK - 1) * (i // CHUNK & 1)
        column, row = (i % CHUNK, edge) if i < 2 * CHUNK else (edge, i % CHUNK)
        if labels[first + row * cells.width + column] != ENCLOSED:
            continue
        labels[first + row * cells.width + column] = label
        stack[0], done, size = row * CHUNK + column, 0, 1
        while done < size:
            place = stack[at(done)]
            done += 1
            for across, along in ((1, 0), (-1, 0), (0, 1), (0, -1)):
                column, row = place % CHUNK + across, place // CHUNK + along
                cell = at(first + row * cells.width + column)
                is_new = (at(column | row) < at(CHUNK)) & (labels[cell] == ENCLOSED)
                labels[cell] += is_new * (label - ENCLOSED)
                stack[at(size)] = row * CHUNK + column
                size += is_new
        areas[chunk * SLOTS + label].size = size
        label += 1


def place_portals(
    cells: Cells, chunks: Ints, areas: Records, portals: Records, stack: Ints
) -> Ints:
    """Place the portals of chunks that have none. Return how many costs each has to measure."""
    spacing = _CLOSE_SPACING if len(areas) // SLOTS <= FEW_CHUNKS else CHUNK
    tables = np.empty_like(chunks)
    _place_in_chunks(cells, chunks, areas, portals, stack, spacing, tables)
    return tables


@in_place
def _place_in_chunks(
    cells: Cells,
    chunks: Ints,
    areas: Records,
    portals: Records,
    found: Ints,
    spacing: int,
    tables: Ints,
) -> None:
    for i in range(len(chunks)):
        tables[i] = _place_in_chunk(cells, chunks[i], areas, portals, found, spacing)


@inlined_subroutine
def _place_in_chunk(
    cells: Cells, chunk: int, areas: Records, portals: Records, found: Ints, spacing: int
) -> int:
    """Place a chunk's portals, from the middle of each side outwards.

    Return the size of the chunk's tables of costs.
    """
    labels, base, count = cells.labels, chunk * SLOTS, 0
    for side in range(4):
        first, along, out = _side(cells, chunk, side)
        earlier = count
        for i in range(CHUNK):
            cell = first + along * (CHUNK // 2 + (-(i + 1) // 2 if i & 1 else i // 2))
            new = labels[cell] != WALL and labels[cell + out] != WALL
            for j in range(earlier, count):
                other = found[2 * j]
                same = labels[other] == labels[cell] and labels[other + out] == labels[cell + out]
                new &= not same or abs(other - cell) >= spacing * along
            if new:
                found[2 * count], found[2 * count + 1] = cell, cell + out
                areas[base + labels[cell]].count += 1
                count += 1
    slot = costs = 0
    for label in range(FIRST_LABEL, SLOTS):
        area = areas[base + label]
        area.first, area.costs = slot, costs
        slot, costs = slot + area.count, costs + area.count * area.count
        area.count = 0
    for j in range(count):
        cell, across = found[2 * j], found[2 * j + 1]
        area = areas[base + labels[cell]]
        row = base + area.first + area.count
        area.count += 1
        # Until the chunk across the side has its portals too, `twin` holds the cell there, negated.
        portals[row].cell, portals[row].label, portals[row].twin = cell, labels[cell], -across
        first, end = portals_of(areas, area_of(cells, across))
        for twin in range(first, end):
            if portals[twin].cell == across and portals[twin].twin == -cell:
                portals[row].twin, portals[twin].twin = twin, row
    return costs
