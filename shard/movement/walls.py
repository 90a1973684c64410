"""The walls of every layer as they are on this tick: the game's terrains, with their edits.

A region knows the edits of all maps and instances, since a path or a teleport may lead anywhere.
It copies a terrain only when it needs one that has edits. For a layer that it has no copy of and
nobody on, it only keeps the list of them.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from shard.arrays import Flags
from shard.entities.layers import Layers
from shard.entities.table import OWNED, Table
from shard.maps import Zone
from shard.messages.walls import BLOCK, DELAY_TICKS, BlockEdit, BlockKey, Blocks, Cells
from shard.region_map import Rect
from shard.stats import ShardStats
from shard.terrain import Point, Terrain
from shard.terrain.changing import blocked_cells, cells_in, changeable_copy, set_cells

SWEEP_TICKS = 200
"""How often it drops the copies for instances that have nobody here."""


class Change(NamedTuple):
    area: Rect
    """Around the cells that have changed, with a cell to spare."""
    opens: bool
    """Some of them have become free."""
    block: tuple[int, int]
    """The column and the row of the block that they are in."""


class _EditedBlock(NamedTuple):
    column: int
    row: int
    before: list[BlockEdit]
    after: list[BlockEdit]


@dataclass(slots=True)
class _EditedLayer:
    blocks: dict[tuple[int, int], list[BlockEdit]] = field(default_factory=dict)
    """By column and row: the edits that are in effect."""
    copy: Terrain | None = None


class Walls:
    """A `layer` here is one of the numbers of `Layers`."""

    def __init__(
        self,
        table: Table,
        layers: Layers,
        original: Callable[[str, int], Terrain | None],
        untimed: Callable[[], AbstractContextManager[None]],
        stats: ShardStats,
    ) -> None:
        self.original = original
        """Gives the game's own terrain, for the name of a map and the game's layer."""
        self.are_edited = False
        """Whether this region has ever heard of an edit."""
        self._table, self._layers, self._untimed, self._stats = table, layers, untimed, stats
        self._edited: dict[tuple[Zone, int], _EditedLayer] = {}
        self._coming: dict[BlockKey, list[BlockEdit]] = {}
        """The blocks that are not yet in effect as the store has them."""
        self.changed: dict[tuple[Zone, int], list[_EditedBlock]] = {}
        """The blocks that have other edits from this tick on, by zone and the game's layer."""
        self._changes: dict[tuple[Zone, int], list[Change]] = {}
        """What that does to their cells, as far as it has been asked for."""
        self._sweep_at = 0

    def terrain(self, layer: int) -> Terrain | None:
        zone, game_layer = key = self._layers.key(layer)
        if not (self._edited and (edited := self._edited.get(key))):
            return self.original(zone.map, game_layer)
        if edited.copy is None and (original := self.original(zone.map, game_layer)):
            with self._untimed():
                copy = changeable_copy(original)
                for (column, row), edits in edited.blocks.items():
                    cells = _painted(original, column, row, edits)
                    if cells.size:
                        set_cells(copy, column * BLOCK, row * BLOCK, cells)
                edited.copy = copy
        return edited.copy

    def wall_at(self, layer: int, point: Point, cells: Cells) -> Flags:
        """Which of these cells, rows first, belong to the built wall that holds `point`.

        Those are the ones that the same entity blocked on the same tick. Where that wall stands on
        free ground, the terrain's own walls are no part of it, even if it overlaps them.
        """
        zone, game_layer = key = self._layers.key(layer)
        column0, row0, column1, row1 = cells
        found = np.zeros((row1 - row0, column1 - column0), np.bool_)
        edited, original = self._edited.get(key), self.original(zone.map, game_layer)
        if edited is None or original is None:
            return found
        own_cell = cells_in(original, point, point)
        over_it = [edit for edit, _ in _edits_over(edited, own_cell)]
        if not (over_it and over_it[-1].blocked):
            return found
        builder = over_it[-1].tick, over_it[-1].entity
        for edit, part in _edits_over(edited, cells):
            found[part] = edit.blocked and (edit.tick, edit.entity) == builder
        if not blocked_cells(original, *own_cell).any():
            found &= ~blocked_cells(original, *cells)
        return found

    def strip(self, key: tuple[Zone, int], row: int, columns: range) -> tuple[Flags, int]:
        """The cells of some blocks in one row of them, and how many edits it took to paint those.

        `key` is a zone and the game's layer. Cells beyond the terrain are blocked. Unlike
        `terrain`, this never copies one.
        """
        edited, original = self._edited.get(key), self.original(key[0].map, key[1])
        assert original is not None
        width, height = size_in_cells(original)
        cells = columns.start * BLOCK, row * BLOCK, columns.stop * BLOCK, (row + 1) * BLOCK
        within = *cells[:2], min(cells[2], width), min(cells[3], height)
        known = blocked_cells((edited and edited.copy) or original, *within)
        edits = list(_edits_over(edited, within)) if edited and not edited.copy else []
        for edit, part in edits:
            known[part] = edit.blocked
        strip = np.ones((BLOCK, len(columns) * BLOCK), np.bool_)
        strip[: known.shape[0], : known.shape[1]] = known
        return strip, len(edits)

    def learn(self, blocks: Blocks, tick: int | None = None) -> None:
        """Take blocks from the store. `tick` has been run without them."""
        for key, edits in blocks:
            if not self._layers.maps.has(key.zone):
                continue
            if tick is not None:
                known = set(self._coming.get(key) or self._in_effect(key))
                is_late = any(e.tick + DELAY_TICKS <= tick and e not in known for e in edits)
                self._stats.late_walls += is_late
            self._coming[key], self.are_edited = edits, True

    def begin_tick(self, tick: int) -> None:
        """Put into effect the edits that are due."""
        if not self.are_edited:
            return
        self.changed, self._changes = {}, {}
        for key, edits in list(self._coming.items()):
            # The store has dropped what was covered by the tick of the newest edit.
            last = max(tick, edits[-1].tick if edits else 0) - DELAY_TICKS
            due = [edit for edit in edits if edit.tick <= last]
            if due != self._in_effect(key):
                self._apply(key, due)
            if len(due) == len(edits):
                del self._coming[key]
        if tick >= self._sweep_at:
            self._sweep_at = tick + SWEEP_TICKS
            self._drop_unused_copies()

    def changes(self) -> dict[int, list[Change]]:
        """Those of this tick, for each layer that may have anyone on it here.

        A layer that has just lost its copy is among them.
        """
        for key, blocks in self.changed.items():
            if key not in self._changes and self._layers.is_numbered(*key):
                original = self.original(key[0].map, key[1])
                assert original is not None
                self._changes[key] = [c for block in blocks if (c := _change(original, block))]
        return {self._layers.number(*key): changes for key, changes in self._changes.items()}

    def _in_effect(self, key: BlockKey) -> list[BlockEdit]:
        edited = self._edited.get((key.zone, key.layer))
        return edited.blocks.get((key.column, key.row), []) if edited else []

    def _apply(self, key: BlockKey, edits: list[BlockEdit]) -> None:
        zone, layer, column, row = key
        if (original := self.original(zone.map, layer)) is None:
            return  # the game has had a terrain there, and has none now
        block = _EditedBlock(column, row, self._in_effect(key), edits)
        self.changed.setdefault((zone, layer), []).append(block)
        edited = self._edited.setdefault((zone, layer), _EditedLayer())
        edited.blocks[column, row] = edits
        if not edits:
            del edited.blocks[column, row]
        if not edited.blocks:
            del self._edited[zone, layer]
        if edited.copy is not None and (cells := _painted(original, column, row, edits)).size:
            set_cells(edited.copy, column * BLOCK, row * BLOCK, cells)

    def _drop_unused_copies(self) -> None:
        numbers = np.unique(self._table.layer[self._table.role == OWNED]).tolist()
        used = set(map(self._layers.key, numbers))
        for key, edited in self._edited.items():
            if key[0].instance is not None and key not in used:
                edited.copy = None


def size_in_cells(terrain: Terrain) -> tuple[int, int]:
    """Its columns and rows."""
    return cells_in(terrain, terrain.bounds[:2], terrain.bounds[2:])[2:]


def cell_size(terrain: Terrain) -> float:
    return (terrain.bounds[2] - terrain.bounds[0]) / size_in_cells(terrain)[0]


def block_cells(terrain: Terrain, column: int, row: int) -> Flags:
    """A copy of a block's cells, as far as the terrain reaches."""
    columns, rows = size_in_cells(terrain)
    low = min(column * BLOCK, columns), min(row * BLOCK, rows)
    return blocked_cells(terrain, *low, min(low[0] + BLOCK, columns), min(low[1] + BLOCK, rows))


def _change(original: Terrain, block: _EditedBlock) -> Change | None:
    column, row = block.column, block.row
    before, after = (_painted(original, column, row, e) for e in (block.before, block.after))
    rows, columns = np.nonzero(before != after)
    if not len(rows):
        return None
    (x, y, *_), cell = original.bounds, cell_size(original)
    x, y = x + column * BLOCK * cell, y + row * BLOCK * cell
    low = x + int(columns.min()) * cell, y + int(rows.min()) * cell
    high = x + int(columns.max() + 1) * cell, y + int(rows.max() + 1) * cell
    return Change(Rect(*low, *high).grown(cell), bool((before & ~after).any()), (column, row))


def _edits_over(
    edited: _EditedLayer, cells: Cells
) -> Iterator[tuple[BlockEdit, tuple[slice, slice]]]:
    """Each block's in order, with the rows and columns that they set, counted within `cells`."""
    column0, row0, column1, row1 = cells
    for row in range(row0 // BLOCK, (row1 - 1) // BLOCK + 1):
        for column in range(column0 // BLOCK, (column1 - 1) // BLOCK + 1):
            x, y = column * BLOCK - column0, row * BLOCK - row0
            for edit in edited.blocks.get((column, row), ()):
                x0, y0, x1, y1 = edit.cells
                rows = slice(max(y + y0, 0), min(y + y1, row1 - row0))
                columns = slice(max(x + x0, 0), min(x + x1, column1 - column0))
                if rows.start < rows.stop and columns.start < columns.stop:
                    yield edit, (rows, columns)


def _painted(original: Terrain, column: int, row: int, edits: list[BlockEdit]) -> Flags:
    cells = block_cells(original, column, row)
    for *_, (column0, row0, column1, row1), blocked in edits:
        cells[row0:row1, column0:column1] = blocked
    return cells
