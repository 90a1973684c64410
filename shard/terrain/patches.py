"""Finds a terrain's patches, and joins them into components. `nav_grid.py` says what those are."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from shard.arrays import Ints, Records
from shard.compiled import in_place, inlined_subroutine
from shard.terrain.areas import area_at, portals_of
from shard.terrain.nav_grid import CHUNK, FIRST_LABEL, NO_EXIT, SECTOR, SLOTS, NavGrid


def renew_patches(nav: NavGrid, chunks: Iterable[int], stack: Ints) -> None:
    """Find the patches anew in the sectors of these chunks, and give connected ones one number.

    Larger components keep theirs. One that has been cut apart may still have a single number.
    """
    across, graph = nav.cells.width // CHUNK, (nav.areas, nav.portals, nav.patches)
    down, found = len(nav.chunks) // across, []
    for row, column in sorted({(c // across // SECTOR, c % across // SECTOR) for c in chunks}):
        rows = np.arange(row * SECTOR, min((row + 1) * SECTOR, down))
        columns = np.arange(column * SECTOR, min((column + 1) * SECTOR, across))
        sector = (rows[:, None] * across + columns).ravel()
        new, exits = np.empty((2, len(sector) * SLOTS), np.int64)
        new_count, exit_count = _find_patches(*graph, sector, across, new, exits, stack)
        found.append((new[:new_count], exits[:exit_count]))
    new, exits = map(np.concatenate, zip(*found, strict=True))
    twins, components = nav.portals["twin"][exits], nav.patches["component"]
    outside = nav.areas["patch"][twins // SLOTS * SLOTS + nav.portals["label"][twins]]
    outside = outside[components[outside] != 0]
    numbers = components[outside]
    largest_first = outside[np.lexsort((numbers, -nav.patches["members"][numbers]))]
    starts = np.concatenate((largest_first, new))
    _join_patches(*graph, starts, components[starts], stack)


@inlined_subroutine
def patch_beyond(areas: Records, portals: Records, portal: int) -> int:
    return int(areas[area_at(portals, portals[portal].twin)].patch)


@inlined_subroutine
def unused_number(patches: Records, patch: int) -> int:
    """A number for a new component that holds `patch`. There are more numbers than patches."""
    number = patch
    while patches[number].members:
        number = number % (len(patches) - 1) + 1
    return number


@inlined_subroutine
def renumber(patches: Records, patch: int, component: int) -> None:
    """Move a patch to a component, or with 0 to none."""
    patches[patches[patch].component].members -= 1
    patches[component].members += 1
    patches[patch].component = component


@in_place
def _find_patches(
    areas: Records,
    portals: Records,
    patches: Records,
    sector: Ints,
    across: int,
    new: Ints,
    exits: Ints,
    stack: Ints,
) -> tuple[int, int]:
    """Replace the patches of a sector, given as its chunks, by ones that are in no component.

    Write those to `new` and their exits to `exits`, and return how many there are of each.
    """
    for chunk in sector:
        area = chunk * SLOTS + FIRST_LABEL
        # A chunk's areas have its first rows, but it may have had more of them than it has now.
        while area < (chunk + 1) * SLOTS and (areas[area].size or areas[area].patch):
            if areas[area].patch == area:
                renumber(patches, area, 0)
            areas[area].patch = 0
            area += 1
    new_count = exit_count = 0
    left, right = sector[0] % across, sector[-1] % across
    for chunk in sector:
        for patch in range(chunk * SLOTS + FIRST_LABEL, (chunk + 1) * SLOTS):
            if not areas[patch].size:
                break
            if areas[patch].patch:
                continue
            areas[patch].patch, patches[patch].first_exit, new[new_count] = patch, NO_EXIT, patch
            new_count += 1
            stack[0], size = patch, 1
            while size:
                size -= 1
                first, end = portals_of(areas, stack[size])
                for portal in range(first, end):
                    twin = portals[portal].twin
                    beyond = twin // SLOTS
                    column = beyond % across
                    if beyond < sector[0] or beyond > sector[-1] or column < left or column > right:
                        patches[portal].next_exit = patches[patch].first_exit
                        patches[patch].first_exit = exits[exit_count] = portal
                        exit_count += 1
                        continue
                    other = area_at(portals, twin)
                    if not areas[other].patch:
                        areas[other].patch, stack[size] = patch, other
                        size += 1
    return new_count, exit_count


@in_place
def _join_patches(
    areas: Records,
    portals: Records,
    patches: Records,
    starts: Ints,
    numbers: NDArray[np.int32],
    stack: Ints,
) -> None:
    """Spread each start's number over the connected patches that have another, or none.

    `numbers` are those that the starts have now. One without a number gets a new one, and one that
    an earlier start has spread to is skipped.
    """
    for i in range(len(starts)):
        start = starts[i]
        if patches[start].component != numbers[i]:
            continue
        if not numbers[i]:
            renumber(patches, start, unused_number(patches, start))
        component = patches[start].component
        stack[0], size = start, 1
        while size:
            size -= 1
            portal = patches[stack[size]].first_exit
            while portal != NO_EXIT:
                other = patch_beyond(areas, portals, portal)
                if patches[other].component != component:
                    renumber(patches, other, component)
                    stack[size] = other
                    size += 1
                portal = patches[portal].next_exit
