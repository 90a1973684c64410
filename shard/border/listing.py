"""The sender's side of ghosts: what a border batch says of the entities that it lists."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shard.arrays import Bytes, Ints, Records, padded
from shard.border.peer import Peer
from shard.compiled import kernel
from shard.entities.history import History
from shard.entities.table import Table
from shard.entities.updates import Updates
from shard.interest.area_of_interest import AreaOfInterest
from shard.messages.border import GhostUpdate

LISTING = np.dtype(
    [("id", "<i8"), ("version", "<i8"), ("visibility", "<i8"), ("row", "<i4"), ("source", "<i4")]
)

_NEEDS_STATE, _HAS_NEWS = 1, 2


class _ListingColumns(NamedTuple):
    id: Ints
    version: Ints
    visibility: Ints
    source: Ints
    marks: Bytes


@dataclass
class Lister:
    _table: Table
    _aoi: AreaOfInterest
    _updates: Updates
    _history: History

    def begin_tick(self) -> None:
        vars(self).pop("_columns", None)

    @cached_property
    def _columns(self) -> _ListingColumns:
        """With the rows marked that have updates, once for all of the tick's batches."""
        table, updates = self._table, self._updates
        marks = np.zeros(len(table.id), np.uint8)
        marks[[*updates.changes, *updates.team_changes, *updates.visibility_changed]] = _NEEDS_STATE
        marks[[*updates.events, *updates.landed, *updates.corners]] |= _HAS_NEWS
        return _ListingColumns(table.id, table.version, table.visibility, table.source, marks)

    def trails_for(self, peer: Peer, rows: Ints) -> bytes:
        """Those that it lacks, or that have started over. Call it before `list_for`."""
        if not (self._history.ticks and len(rows)):
            return b""
        peer.listed = padded(peer.listed, len(self._table.id), -1)
        is_due = peer.listed[rows] != self._table.id[rows]
        if landed := self._updates.landed:
            is_due |= np.isin(rows, [*landed])
        return self._history.pack_rows(rows[is_due]) if is_due.any() else b""

    def list_for(self, peer: Peer, rows: Ints) -> tuple[bytes, bytes, list[GhostUpdate]]:
        """The listings, legs and updates of these owned entities."""
        if not len(rows):
            peer.forget_listed()
            return b"", b"", []
        table, updates, aoi = self._table, self._updates, self._aoi
        peer.listed = padded(peer.listed, len(table.id), -1)
        listings = np.empty(len(rows), LISTING)
        notable = _fill(listings, rows, self._columns, peer.listed)
        listed_updates = [
            GhostUpdate(
                place,
                int(table.kind[row]),
                table.state(row) if needs_state else None,
                aoi.visibility_of(row) if needs_state else None,
                updates.changes.get(row, []),
                updates.team_changes.get(row, []),
                updates.events.get(row, []),
                updates.edits.get(row),
                updates.team_edits.get(row),
                landed=row in updates.landed,
                corners=updates.corners.get(row),
            )
            for place, row, needs_state in notable.tolist()
        ]
        return listings.tobytes(), table.legs.take(rows).tobytes(), listed_updates


@kernel
def _fill(listings: Records, rows: Ints, columns: _ListingColumns, listed: Ints) -> Ints:
    """Return the place and row of each entity with updates, and whether it needs its state."""
    notable, count = np.empty((len(rows), 3), np.int64), 0
    for place, row in enumerate(rows):
        listing = listings[place]
        listing.id, listing.version = columns.id[row], columns.version[row]
        listing.visibility, listing.source = columns.visibility[row], columns.source[row]
        listing.row = row
        mark = columns.marks[row] | _NEEDS_STATE * (listed[row] != columns.id[row])
        if mark:
            notable[count, 0], notable[count, 1] = place, row
            notable[count, 2] = mark & _NEEDS_STATE
            count += 1
    listed[:] = -1
    for row in rows:
        listed[row] = columns.id[row]
    return notable[:count]
