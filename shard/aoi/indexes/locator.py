"""A hashed grid of several levels, which finds the neighbours of an entity wherever it lands.

Entities without a view, which need not look for each other, have size 0. From size 1 up, cells
double in width, and the last size has one cell. A watcher has the lowest size whose cells are at
least half its reach wide, so a few far-seeing watchers do not widen the search for everyone else.
Each size has two levels, the odd one for watch-only entities, which nobody looks for as targets.

Invariant: each present entity is in the doubly linked chain of the bucket that its layer and cell
hash to, and its member record names that cell. It is also in the chain that its layer alone hashes
to, whose length is in `crowds`. `reaches[level]` is no less than the reach of any entity on that
level, and is EMPTY if none has been there since the grid was built. All this is as of `advance`,
except that while the locator is *behind*, walkers are in cells that they have left. The next search
files them, so an update in which nobody searches does not pay for it.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from shard.aoi.containers.directory import scramble
from shard.aoi.containers.memory import NONE, Floats, Ids, Records, Slots, aligned, prefetch
from shard.aoi.entities import PRESENT, UPROOTED, Entities
from shard.aoi.indexes.index import Neighbourhoods
from shard.aoi.visibility.geometry import LIMIT, far_edge, near_edge, pick, span
from shard.aoi.visibility.rules import UNSEEN
from shard.compiled import in_place, inlined

_LINKS = [("next", "u4"), ("previous", "u4")]
MEMBER = np.dtype([("column", "i4"), ("row", "i4"), ("level", "i4"), ("layer", "i4"), *_LINKS])

LEVELS = 48
EMPTY = -np.inf
UNFILED = -1  # as a level
_LAST_CELL = float(2**30)  # whatever lies further out shares the outermost cells
_FINEST = 1e-100  # cell width
_SLOTS_PER_VIEW = 256  # the most slots that rebuilding may cost for each view that is set
_FEW_VIEWS = 1 / 64  # of the entities: too few to set the width of everyone's cells
_BATCH_NEIGHBOURS = 1 << 14
_SORT_FROM = 512  # uprooted entities, from which visiting them by bucket repays the sort


class LocatorCells(NamedTuple):
    members: Records  # by slot
    buckets: Slots  # the first slot of each chain; a power of two of them
    scales: Floats  # by level: cells per unit
    reaches: Floats  # by level
    peers: Records  # by slot: the links of the chains by layer
    layers: Slots  # the first slot of each of those; as many as buckets
    crowds: Slots


class Locator:
    def __init__(self, entities: Entities) -> None:
        self._entities = entities
        self._build()

    def advance(self) -> None:
        """Catch up with the changed entities, or put that off if most did nothing but walk."""
        entities = self._entities
        outgrown = len(self.cells.members) < entities.capacity
        if outgrown or entities.views_set >= self._review_at:
            self._build()
        elif 2 * len(entities.changed) > entities.capacity and not len(entities.uprooted()):
            self._behind = True
        else:
            self._file(entities.changed)

    def _file(self, slots: Slots) -> None:
        if self._behind:
            slots, self._behind = np.arange(len(self.cells.members), dtype=np.uint32), False
        _refile(self._entities.rows, self.cells, slots)

    def neighbourhoods(self, slots: Slots) -> Iterator[Neighbourhoods]:
        if self._behind:
            self._file(slots)
        if len(slots) >= _SORT_FROM:
            members = self.cells.members[slots]
            layer, row = members["layer"].astype(np.int64), members["row"].astype(np.int64)
            slots = slots[np.argsort((layer << 42) + (row << 21) + members["column"])]
        bounds = np.empty(len(slots) + 1, np.int64)
        while len(slots):
            done = _gather(self._entities.rows, self.cells, slots, bounds, self._others)
            yield Neighbourhoods(slots[:done], bounds, self._others)
            slots = slots[done:]

    def in_box(self, x0: float, y0: float, x1: float, y1: float, layer: int) -> Slots:
        """Who was seen, on `layer` and in this box at the last update. Not to be used in one."""
        rows, slots = self._entities.rows, self._others
        if self._behind:
            _follow_walkers(rows, self.cells)
            self._behind = False
        return slots[: _in_box(rows, self.cells, (x0, y0, x1, y1), layer, slots)].copy()

    def _build(self) -> None:
        """File everything anew, in cells that suit today's views."""
        entities = self._entities
        capacity, present = entities.capacity, entities.present()
        members, peers = aligned(capacity, MEMBER), aligned(capacity, _LINKS)
        members["level"] = UNFILED
        buckets = np.full(1 << capacity.bit_length(), NONE, np.uint32)
        reaches = entities.rows["reach"][present]
        views = np.count_nonzero(reaches >= 0)
        reaches = np.sort(reaches[(reaches >= 0) & (reaches <= LIMIT)])
        usual = float(reaches[len(reaches) // 2]) if len(reaches) else 0.0
        if not usual or len(reaches) < _FEW_VIEWS * len(present):
            usual = min(usual or np.inf, _natural_width(entities.rows[present]))
        self.cell_width = max(usual, _FINEST)
        scales = 0.5 ** (np.arange(LEVELS) // 2 - 1).clip(0) / self.cell_width
        scales[-2:] = 0
        crowds = np.zeros_like(buckets)
        self.cells = LocatorCells(
            members, buckets, scales, np.full(LEVELS, EMPTY), peers, buckets.copy(), crowds
        )
        self._others = np.empty(capacity + _BATCH_NEIGHBOURS, np.uint32)
        self._review_at = entities.views_set + max(int(views), 1 + capacity // _SLOTS_PER_VIEW)
        self._behind = False
        _refile(entities.rows, self.cells, present)


def _natural_width(rows: Records) -> float:
    """The width of a cell that holds about nine entities: for when the views suggest none."""
    if len(rows) == 0:
        return 1.0
    quartiles = [len(rows) // 4, 3 * len(rows) // 4]
    spread = max(np.ptp(np.sort(rows[axis])[quartiles]) for axis in "xy")
    return float(6 * spread / np.sqrt(len(rows) / len(np.unique(rows["layer"])))) or 1.0


@inlined
def _cell(value: float, scale: float) -> int:
    """Never decreases as `value` grows, which is all that a search relies on."""
    scaled = value * scale
    scaled = scaled if scaled < _LAST_CELL else _LAST_CELL
    return int(np.floor(scaled if scaled > -_LAST_CELL else -_LAST_CELL))


@inlined
def _bucket(cells: LocatorCells, column: int, row: int, level: int, layer: int) -> int:
    return (scramble((layer << 32) + row * LEVELS + level) + column) & (len(cells.buckets) - 1)


@inlined
def _layer_bucket(cells: LocatorCells, layer: int) -> int:
    return scramble(np.int64(layer)) & (len(cells.layers) - 1)  # type: ignore[arg-type]


@inlined
def _link(links: Records, firsts: Slots, bucket: int, slot: int) -> None:
    links[slot].previous, links[slot].next = NONE, firsts[bucket]
    if firsts[bucket] != NONE:
        links[firsts[bucket]].previous = slot
    firsts[bucket] = slot


@inlined
def _unlink(links: Records, firsts: Slots, bucket: int, slot: int) -> None:
    link = links[slot]
    if link.previous == NONE:
        firsts[bucket] = link.next
    else:
        links[link.previous].next = link.next
    if link.next != NONE:
        links[link.next].previous = link.previous


@inlined
def _level_for(cells: LocatorCells, entity: Any) -> int:
    level = 2 * int(entity.reach >= 0) + int(entity.marks & UNSEEN)
    while entity.reach * cells.scales[level] > 2:
        level += 2
    if entity.reach > cells.reaches[level]:
        cells.reaches[level] = entity.reach
    return level


@inlined
def _change_layer(cells: LocatorCells, slot: int, old: int, new: int) -> None:
    """Either layer may be UNFILED."""
    if old != UNFILED:
        _unlink(cells.peers, cells.layers, _layer_bucket(cells, old), slot)
        cells.crowds[_layer_bucket(cells, old)] -= 1
    if new != UNFILED:
        _link(cells.peers, cells.layers, _layer_bucket(cells, new), slot)
        cells.crowds[_layer_bucket(cells, new)] += 1


@inlined
def _is_well_inside(entity: Any, member: Any, scale: float) -> bool:
    """A quick test that an entity is still in its cell, which may say no on the very edge."""
    across, up = entity.x * scale - member.column, entity.y * scale - member.row
    return bool(pick(abs(across - 0.5) > abs(up - 0.5), abs(across - 0.5), abs(up - 0.5)) < 0.5)


@in_place
def _refile(rows: Records, cells: LocatorCells, slots: Slots) -> None:
    for i in range(len(slots)):
        slot = slots[i]
        entity, member = rows[slot], cells.members[slot]
        level, column, row = member.level, 0, 0
        afresh = entity.state & UPROOTED or level == UNFILED
        if not afresh and _is_well_inside(entity, member, cells.scales[np.uint64(level)]):
            continue
        if afresh:
            level = _level_for(cells, entity) if entity.state & PRESENT else UNFILED
            old = UNFILED if member.level == UNFILED else member.layer
            new = UNFILED if level == UNFILED else entity.layer
            if old != new:
                _change_layer(cells, slot, old, new)
        if level != UNFILED:
            column, row = _cell(entity.x, cells.scales[level]), _cell(entity.y, cells.scales[level])
        if afresh or column != member.column or row != member.row:
            if member.level != UNFILED:
                bucket = _bucket(cells, member.column, member.row, member.level, member.layer)
                _unlink(cells.members, cells.buckets, bucket, slot)
            member.column, member.row, member.level, member.layer = column, row, level, entity.layer
            if level != UNFILED:
                bucket = _bucket(cells, column, row, level, entity.layer)
                _link(cells.members, cells.buckets, bucket, slot)


@in_place
def _follow_walkers(rows: Records, cells: LocatorCells) -> None:
    """Between updates: file everyone where the last one saw them, whatever has changed since."""
    for slot in range(len(cells.members)):
        member, level = cells.members[slot], cells.members[slot].level
        if level != UNFILED:
            scale = cells.scales[level]
            column, row = _cell(rows[slot].old_x, scale), _cell(rows[slot].old_y, scale)
            if column != member.column or row != member.row:
                bucket = _bucket(cells, member.column, member.row, level, member.layer)
                _unlink(cells.members, cells.buckets, bucket, slot)
                member.column, member.row = column, row
                bucket = _bucket(cells, column, row, level, member.layer)
                _link(cells.members, cells.buckets, bucket, slot)


@inlined
def _search_level(
    cells: LocatorCells, box: tuple[float, ...], level: int, layer: int, found: Slots, count: int
) -> int:
    """Append everyone in the cells that a box touches. -1 if the layer's chain is shorter."""
    scale = cells.scales[level]
    left, low = _cell(box[0], scale), _cell(box[1], scale)
    right, high = _cell(box[2], scale), _cell(box[3], scale)
    if (right - left + 1) * (high - low + 1) > cells.crowds[_layer_bucket(cells, layer)]:
        return -1
    for row in range(low, high + 1):
        for column in range(left, right + 1):
            slot = cells.buckets[_bucket(cells, column, row, level, layer)]
            while slot != NONE:
                member = cells.members[slot]
                found[np.uint64(count)] = slot
                in_cell = (member.column == column) & (member.row == row)
                count += in_cell & (member.level == level) & (member.layer == layer)
                slot = member.next
    return count


@inlined
def _whole_layer(cells: LocatorCells, layer: int, found: Slots, count: int) -> int:
    slot = cells.layers[_layer_bucket(cells, layer)]
    while slot != NONE:
        found[count] = slot
        count += cells.members[slot].layer == layer
        slot = cells.peers[slot].next
    return count


@inlined
def _search(cells: LocatorCells, entity: Any, found: Slots, start: int) -> int:
    """Append at least everyone whom an entity may see, or who may see it."""
    count = start
    for level in range(LEVELS):
        if cells.reaches[level] == EMPTY:
            continue
        theirs = pick(entity.marks & UNSEEN != 0, EMPTY, cells.reaches[level])
        own = pick(level & UNSEEN != 0, EMPTY, entity.reach)
        reach, x, y = pick(own > theirs, own, theirs), entity.x, entity.y
        if reach >= 0:
            box = near_edge(x, reach), near_edge(y, reach), far_edge(x, reach), far_edge(y, reach)
            count = _search_level(cells, box, level, entity.layer, found, count)
            if count < 0:
                return _whole_layer(cells, entity.layer, found, start)
    return count


@in_place
def _gather(rows: Records, cells: LocatorCells, slots: Slots, bounds: Ids, others: Slots) -> int:
    """List the neighbours of as many slots as are sure to fit, and return how many that is."""
    count = bounds[0] = 0
    for i in range(len(slots)):
        if count + len(rows) >= len(others):
            return i
        if i + 1 < len(slots):
            prefetch(rows, slots[i + 1])
        entity = rows[slots[i]]
        if entity.state & PRESENT:
            for at in range(count, _search(cells, entity, others, count)):
                slot = others[np.uint64(count)] = others[np.uint64(at)]
                other = rows[slot]
                reach = pick(other.reach > entity.reach, other.reach, entity.reach)
                count += span(entity, other) <= reach
        bounds[i + 1] = count
    return len(slots)


@in_place
def _in_box(
    rows: Records, cells: LocatorCells, box: tuple[float, ...], layer: int, found: Slots
) -> int:
    end = 0
    for level in range(0, LEVELS, 2):
        if end >= 0 and cells.reaches[level] != EMPTY:
            end = _search_level(cells, box, level, layer, found, end)
    count = 0
    for at in range(end if end >= 0 else _whole_layer(cells, layer, found, 0)):
        slot = found[count] = found[at]
        x, y = rows[slot].old_x, rows[slot].old_y
        inside = (box[0] <= x) & (x <= box[2]) & (box[1] <= y) & (y <= box[3])
        count += inside & (cells.members[slot].level & UNSEEN == 0)
    return count
