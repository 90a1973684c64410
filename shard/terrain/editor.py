"""Keeps a private `NavGrid` right as its cells change, by redoing only the chunks nearby.

After each change the labels, the portals and the costs are those that `build_nav_grid` would give
for the same cells, so paths do not depend on the changes that led there. Only the numbers of the
components and the places of the tables of costs do, and no result depends on those.
"""

from itertools import groupby

import numpy as np

from shard.arrays import Flags, Ints
from shard.terrain.areas import label_areas, place_portals
from shard.terrain.building import count_open, exact_limit, new_scratch, new_stack
from shard.terrain.cell_search import FREE
from shard.terrain.copies import Copy
from shard.terrain.nav_grid import CHUNK, ENCLOSED, FIRST_LABEL, SLOTS
from shard.terrain.patches import renew_patches
from shard.terrain.splits import SEARCH, VISIT, split_component


class NavGridEditor:
    def __init__(self, copy: Copy) -> None:
        self.nav = copy.nav
        """The arrays as they are now. A change may put another tuple here."""
        cells, area_count = self.nav.cells, len(self.nav.areas)
        self._labels = cells.labels.reshape(-1, cells.width)
        self._marks = cells.marks.reshape(-1, cells.width)
        self._chunks_across = cells.width // CHUNK
        self._free, self._wide = copy.open_counts
        self._costs_used = copy.costs_used
        self._table_room: dict[int, int] = {}
        """For each chunk whose tables have moved, how many costs fit in their new place."""
        self._stack = new_stack(area_count)
        self._visits = np.empty(area_count, VISIT)
        self._reached_by = np.zeros(area_count, np.int64)

    def set_cells(self, column: int, row: int, blocked: Flags) -> bool:
        """Change a block that lies within the grid, and return whether any cell changed."""
        rows, columns = blocked.shape
        changed = self.nav.blocked[row : row + rows, column : column + columns] != blocked
        if not changed.any():
            return False
        touched = self._chunks_with(column, row, changed)
        # A chunk's portals depend on the labels beside it, and its costs on the portals beside it.
        beside = self._with_neighbours(touched)
        nearby = np.array(self._with_neighbours(beside))
        before = self._portal_layout(nearby)
        self._write(column, row, blocked)
        for chunk in touched:
            self._relabel(chunk)
        self._replace_portals(np.array(beside))
        outdated = nearby[(self._portal_layout(nearby) != before).any(axis=1)]
        for chunk in sorted({*touched, *outdated.tolist()}):
            self._forget_costs(chunk)
        renew_patches(self.nav, beside, self._stack)
        self._split(column, row, changed & blocked)
        return True

    def _chunks_with(self, column: int, row: int, changed: Flags) -> list[int]:
        rows, columns = changed.shape
        return [
            (row + top) // CHUNK * self._chunks_across + (column + left) // CHUNK
            for top in range(-(row % CHUNK), rows, CHUNK)
            for left in range(-(column % CHUNK), columns, CHUNK)
            if changed[max(top, 0) : top + CHUNK, max(left, 0) : left + CHUNK].any()
        ]

    def _with_neighbours(self, chunks: list[int]) -> list[int]:
        across, count, found = self._chunks_across, len(self.nav.chunks), set(chunks)
        for chunk in chunks:
            column = chunk % across
            found.update((chunk - (column > 0), chunk + (column < across - 1)))
            found.update(other for other in (chunk - across, chunk + across) if 0 <= other < count)
        return sorted(found)

    def _write(self, column: int, row: int, blocked: Flags) -> None:
        nav, end_row, end_column = self.nav, row + blocked.shape[0], column + blocked.shape[1]
        around = nav.blocked[max(row - 1, 0) : end_row + 1, max(column - 1, 0) : end_column + 1]
        free_before, wide_before = count_open(around)
        nav.blocked[row:end_row, column:end_column] = blocked
        free, wide = count_open(around)
        self._free += free - free_before
        self._wide += wide - wide_before
        self.nav = nav._replace(exact_limit=exact_limit(nav.blocked.size, self._free, self._wide))

    def _relabel(self, chunk: int) -> None:
        """Find a chunk's areas anew."""
        nav = self.nav
        row, column = (CHUNK * place for place in divmod(chunk, self._chunks_across))
        is_free = ~nav.blocked[row : row + CHUNK, column : column + CHUNK]
        rows, columns = is_free.shape
        padded = np.s_[row + 1 : row + 1 + rows, column + 1 : column + 1 + columns]
        self._labels[padded] = is_free * np.uint8(ENCLOSED)
        self._marks[padded] = is_free * np.uint8(FREE)
        nav.areas["size"][chunk * SLOTS : (chunk + 1) * SLOTS] = 0
        label_areas(nav.cells, chunk, nav.areas, self._stack)

    def _replace_portals(self, chunks: Ints) -> None:
        nav, rows = self.nav, _rows_of(chunks)
        cells, twins = nav.portals["cell"], nav.portals["twin"]
        used = rows[cells[rows] != 0]
        twins[twins[used]] = -cells[used]  # which is how a portal waits for its twin to be placed
        cells[used] = twins[used] = nav.portals["label"][used] = nav.areas["count"][rows] = 0
        place_portals(nav.cells, chunks, nav.areas, nav.portals, self._stack)

    def _portal_layout(self, chunks: Ints) -> Ints:
        """What each chunk's costs depend on besides its cells: a row of its portals' cells.

        Those that lead to a dead end are negated.
        """
        rows = _rows_of(chunks)
        cells: Ints = self.nav.portals["cell"][rows]
        cells[self.nav.areas["count"][self._areas_beyond(rows)] == 1] *= -1
        return cells.reshape(-1, SLOTS)

    def _areas_beyond(self, portals: Ints) -> Ints:
        twins = self.nav.portals["twin"][portals]
        areas: Ints = twins // SLOTS * SLOTS + self.nav.portals["label"][twins]
        return areas

    def _forget_costs(self, chunk: int) -> None:
        """Leave a chunk with empty tables, for the next search that needs them to measure."""
        counts = self.nav.areas["count"][chunk * SLOTS : (chunk + 1) * SLOTS].astype(np.int64)
        size, state = int(counts @ counts), self.nav.chunks[chunk]
        if size > self._table_room.get(chunk, 0):
            # Twice the room, so that a chunk moves only a few times however often it changes.
            self._table_room[chunk], state["costs"] = 2 * size, self._costs_used
            self._costs_used += 2 * size
            if self._costs_used > len(self.nav.costs):
                self._grow_costs()
        self.nav.costs[state["costs"] : state["costs"] + size] = 0
        state["measured"] = False

    def _grow_costs(self) -> None:
        costs = np.zeros(2 * self._costs_used, np.int16)
        costs[: len(self.nav.costs)] = self.nav.costs
        self.nav = self.nav._replace(costs=costs, scratch=new_scratch(len(costs)))

    def _split(self, column: int, row: int, closed: Flags) -> None:
        """Give different numbers to the patches that the `closed` cells have parted."""
        nav, is_beside = self.nav, np.zeros((closed.shape[0] + 2, closed.shape[1] + 2), np.bool_)
        for shifted in np.s_[:-2, 1:-1], np.s_[2:, 1:-1], np.s_[1:-1, :-2], np.s_[1:-1, 2:]:
            is_beside[shifted] |= closed
        labels = self._labels[row : row + len(is_beside), column : column + is_beside.shape[1]]
        rows, columns = np.nonzero(is_beside & (labels >= FIRST_LABEL))
        chunks = (rows + row - 1) // CHUNK * self._chunks_across + (columns + column - 1) // CHUNK
        patches = sorted(set(nav.areas["patch"][chunks * SLOTS + labels[rows, columns]].tolist()))
        number_of = dict(zip(patches, nav.patches["component"][patches].tolist(), strict=True))
        for _, group in groupby(sorted(patches, key=number_of.__getitem__), number_of.__getitem__):
            if len(starts := np.array(list(group))) > 1:
                room = np.empty(len(starts), SEARCH), self._visits, self._reached_by
                split_component(nav.areas, nav.portals, nav.patches, starts, *room)


def _rows_of(chunks: Ints) -> Ints:
    """The rows that these chunks have in `areas` and in `portals`."""
    return (chunks[:, None] * SLOTS + np.arange(SLOTS)).ravel()
