"""The sender's side of ghosts: what a border batch says of the entities that it lists."""

from typing import NamedTuple

import numpy as np

from shard.arrays import Bytes, Ints, Records, padded
from shard.border.peer import Peer
from shard.compiled import kernel
from shard.entities.population import Population
from shard.messages.border import GhostNews

LISTING = np.dtype(
    [("id", "<i8"), ("version", "<i8"), ("visibility", "<i8"), ("row", "<i4"), ("source", "<i4")]
)

_NEEDS_STATE, _HAS_EVENTS = 1, 2


class _Columns(NamedTuple):
    id: Ints
    version: Ints
    visibility: Ints
    source: Ints
    marks: Bytes


class Lister:
    """Serves all of one tick's batches."""

    def __init__(self, population: Population) -> None:
        self._population = population
        table, news = population.table, population.news
        marks = np.zeros(len(table.id), np.uint8)
        marks[[*news.changes, *news.team_changes, *news.visibility_changed]] = _NEEDS_STATE
        marks[list(news.events)] |= _HAS_EVENTS
        self._columns = _Columns(table.id, table.version, table.visibility, table.source, marks)

    def list_for(self, peer: Peer, rows: Ints) -> tuple[bytes, bytes, list[GhostNews]]:
        """The listings, legs and news of these owned entities."""
        table, news, sight = self._population.table, self._population.news, self._population.sight
        peer.listed = padded(peer.listed, len(table.id), -1)
        listings = np.empty(len(rows), LISTING)
        notable = _fill(listings, rows, self._columns, peer.listed)
        told = [
            GhostNews(
                place,
                int(table.kind[row]),
                table.state(row) if needs_state else None,
                sight.visibility_of(row) if needs_state else None,
                news.changes.get(row, []),
                news.team_changes.get(row, []),
                news.events.get(row, []),
            )
            for place, row, needs_state in notable.tolist()
        ]
        return listings.tobytes(), table.legs.take(rows).tobytes(), told


@kernel
def _fill(listings: Records, rows: Ints, columns: _Columns, listed: Ints) -> Ints:
    """Return the place and row of each entity with news, and whether it needs its state."""
    notable, count = np.empty((len(rows), 3), np.int64), 0
    for place, row in enumerate(rows):
        listing = listings[place]
        listing.id, listing.version = columns.id[row], columns.version[row]
        listing.visibility, listing.row, listing.source = (
            columns.visibility[row],
            row,
            columns.source[row],
        )
        mark = columns.marks[row] | _NEEDS_STATE * (listed[row] != columns.id[row])
        if mark:
            notable[count, 0], notable[count, 1] = place, row
            notable[count, 2] = mark & _NEEDS_STATE
            count += 1
    listed[:] = -1
    for row in rows:
        listed[row] = columns.id[row]
    return notable[:count]
