"""Finds out whether new walls have cut a component apart, and numbers the pieces.

A search starts from each patch beside the new walls, and the searches take turns, a patch at a
time. Two that meet become one. One that runs out of patches has found a whole piece. The last one
left need not go on, since its piece keeps the old number. So the cost is that of the smaller pieces
or, if nothing was cut off, of the way round the new walls.
"""

import numpy as np

from shard.arrays import Ints, Records
from shard.compiled import in_place, inlined_subroutine
from shard.terrain.nav_grid import NO_EXIT
from shard.terrain.patches import patch_beyond, renumber, unused_number

_NONE = -1

VISIT = np.dtype([("patch", "i4"), ("next", "i4")])
"""A patch that a search has reached, and the visit after it in that search's queue."""

SEARCH = np.dtype(
    [
        ("merged_into", "i4"),  # another search, or itself
        ("head", "i4"),  # the first and last visits of its queue
        ("tail", "i4"),
        ("next", "i4"),  # the search whose turn comes after its own
    ]
)


@inlined_subroutine
def _leader(searches: Records, search: int) -> int:
    """The search that this one has become part of."""
    while searches[search].merged_into != search:
        searches[search].merged_into = searches[searches[search].merged_into].merged_into
        search = searches[search].merged_into
    return search


@inlined_subroutine
def _extend_queue(searches: Records, search: int, visits: Records, head: int, tail: int) -> None:
    if searches[search].head == _NONE:
        searches[search].head = head
    else:
        visits[searches[search].tail].next = head
    searches[search].tail = tail


@in_place
def split_component(
    areas: Records,
    portals: Records,
    patches: Records,
    starts: Ints,
    searches: Records,
    visits: Records,
    reached_by: Ints,
) -> None:
    """Give a new number to each piece but one. Every piece must hold one of the patches `starts`.

    `searches` has a row for each start, and `visits` one for each patch. `reached_by` holds, for
    each patch, one more than the search that reached it, and is all zeros before and after.
    """
    running = count = len(starts)
    for i in range(count):
        searches[i].merged_into, searches[i].head, searches[i].tail = i, i, i
        searches[i].next = (i + 1) % count
        visits[i].patch, visits[i].next, reached_by[starts[i]] = starts[i], _NONE, i + 1
    previous = count - 1
    while running > 1:
        search = searches[previous].next
        visit, is_merged = searches[search].head, searches[search].merged_into != search
        if is_merged or visit == _NONE:
            searches[previous].next = searches[search].next
            if not is_merged:
                renumber(patches, starts[search], unused_number(patches, starts[search]))
                running -= 1
            continue
        previous, searches[search].head = search, visits[visit].next
        portal = patches[visits[visit].patch].first_exit
        while portal != NO_EXIT:
            patch, portal = patch_beyond(areas, portals, portal), patches[portal].next_exit
            if not reached_by[patch]:
                visits[count].patch, visits[count].next = patch, _NONE
                reached_by[patch] = search + 1
                _extend_queue(searches, search, visits, count, count)
                count += 1
                continue
            other = _leader(searches, reached_by[patch] - 1)
            if other != search:
                searches[other].merged_into = search
                if searches[other].head != _NONE:
                    head, tail = searches[other].head, searches[other].tail
                    _extend_queue(searches, search, visits, head, tail)
                running -= 1
    for visit in range(count):
        patch = visits[visit].patch
        start = starts[_leader(searches, reached_by[patch] - 1)]
        if patches[patch].component != patches[start].component:
            renumber(patches, patch, patches[start].component)
        reached_by[patch] = 0
