"""Ghosts: read-only mirrors of other regions' entities.

Each batch lists every entity that the receiver should mirror, so a lost batch loses no enter or
leave. On any tick exactly one region lists an entity, so the report of the highest tick is the
newest, whoever sent it. A ghost lasts until its source closes a later tick without listing it.
One that is between two owners is spared for a moment, in case its handoff is late.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from shard.arrays import Bytes, Flags, Ints, Records, padded, unpacked
from shard.border.listing import LISTING
from shard.border.peer import Peer
from shard.clock import GameTime
from shard.compiled import inlined, kernel
from shard.entities.history import History
from shard.entities.leg import LEG, Leg
from shard.entities.table import FREE, GHOST, NO_VERSION, Table
from shard.entities.tombstones import Tombstones
from shard.entities.updates import Updates
from shard.interest.area_of_interest import AreaOfInterest, Viewport
from shard.interest.removals import Removals
from shard.messages.border import BorderBatch, GhostUpdate
from shard.views import UNKNOWN, Visibility


class _GhostColumns(NamedTuple):
    role: Bytes
    version: Ints
    visibility: Ints
    source: Ints
    as_of: Ints
    in_transit: Flags
    legs: Records
    leg_changed: Flags

    @classmethod
    def of(cls, table: Table) -> "_GhostColumns":
        return cls(*[getattr(table, name) for name in cls._fields])


@dataclass
class Ghosts:
    _table: Table
    _aoi: AreaOfInterest
    _updates: Updates
    _removals: Removals
    _tombstones: Tombstones
    _history: History
    _time: GameTime

    def apply(self, sender: int, peer: Peer, batch: BorderBatch) -> bool:
        """Return False if an earlier batch was lost, and with it some ghost's state."""
        table = self._table
        for entity in batch.adopted:
            row = table.row_of.get(entity)
            if row is not None and table.role[row] == GHOST and table.as_of[row] < batch.tick:
                table.source[row], table.in_transit[row] = sender, False
        for removal in batch.removals:
            row, last = table.row_of.get(removal.entity), removal.visibility
            if row is not None and not self._aoi.visibility_in_force(row).hides_like(last):
                removal = replace(removal, as_shown=False)  # it hid in a lost or late batch
            self._removals.show(removal)
            if row is not None and removal.destroyed:
                table.remove(row)
        if not batch.ghosts:
            return True
        listings, legs = unpacked(batch.ghosts, LISTING), unpacked(batch.legs, LEG)
        rows = self._find_rows(peer, batch, listings, legs)
        for update in batch.updates:
            row = int(rows[update.place])
            if row >= 0 and table.role[row] == GHOST and table.as_of[row] < batch.tick:
                self._apply_update(row, int(listings[update.place]["version"]), update, batch.tick)
        whole, unsure = _apply_listings(
            _GhostColumns.of(table), rows, listings, legs, sender, batch.tick, self._time.before
        )
        if batch.trails:
            self._history.unpack_ghosts(batch.trails)
        for row in unsure.tolist():
            self._set_visibility(row, UNKNOWN)
        return whole

    def remove_destroyed(self) -> None:
        """Remove the ghosts of whose destruction only a handoff has brought word."""
        for entity in self._tombstones.close_tick():
            row = self._table.row_of.get(entity)
            if row is not None and self._table.role[row] == GHOST:
                self._table.remove(row)

    def sweep(self, closed: dict[int, int], otherwise: int, spared: int) -> None:
        """Remove each ghost whose last report is older than the tick `closed` gives its source.

        One that is between two owners is `spared` for some ticks more.
        """
        sources, ticks = np.array(sorted(closed.items()), np.int64).T.copy()
        for row in _outdated(
            _GhostColumns.of(self._table), sources, ticks, otherwise, spared
        ).tolist():
            self._table.remove(row)

    def _find_rows(self, peer: Peer, batch: BorderBatch, listings: Records, legs: Records) -> Ints:
        """Our row for each listing, made if need be. -1 if destroyed, or new and without state."""
        table = self._table
        rows, unknown = _previous_rows(peer.rows, listings, table.id, table.role)
        stated = {update.place for update in batch.updates if update.state is not None}
        for place in unknown.tolist():
            entity, _, _, their_row, _ = listings[place].item()
            row = table.row_of.get(entity, -1)
            if row < 0 and place in stated and entity not in self._tombstones:
                row = table.add(entity, GHOST, Leg(*legs[place].item()), self._time.now)
            peer.rows = padded(peer.rows, their_row + 1, -1)
            rows[place] = peer.rows[their_row] = row
        return rows

    def _apply_update(self, row: int, version: int, update: GhostUpdate, tick: int) -> None:
        table, updates, had = self._table, self._updates, int(self._table.version[row])
        if update.state is not None and version != had:
            table.set_state(row, update.state, version)
            table.kind[row] = update.kind
            # A value that a later batch overwrites may have been hidden from those who see it now.
            catches_up = row in updates.changes or row in updates.needs_state
            if version == had + 1 and (update.changes or update.team_changes) and not catches_up:
                updates.changes[row] += update.changes
                updates.team_changes[row] += update.team_changes
                if update.edits:
                    updates.edits[row] = update.edits
                if update.team_edits:
                    updates.team_edits[row] = update.team_edits
            elif had != NO_VERSION:
                updates.restate(row)
        if update.visibility is not None:
            self._set_visibility(row, update.visibility)
        if update.landed:
            updates.landed_ghosts.add(row)
        if update.corners:
            updates.corners[row] = updates.corners.get(row, []) + update.corners
        if update.events:
            updates.events[row] += update.events
            if tick < self._time.tick:
                updates.late.setdefault(row, tick)

    def _set_visibility(self, row: int, visibility: Visibility) -> None:
        if self._aoi.set_visibility(row, visibility):
            self._aoi.set_viewport(row, Viewport(visibility.fog_view))
            # The events of earlier batches may not be for those who see it now.
            self._updates.events.pop(row, None)
            self._updates.late.pop(row, None)


@kernel
def _previous_rows(ours: Ints, listings: Records, ids: Ints, roles: Bytes) -> tuple[Ints, Ints]:
    """The row that each listing had last time, and the places of those for which that is wrong."""
    rows, unknown, count = np.empty(len(listings), np.int64), np.empty(len(listings), np.int64), 0
    for place in range(len(listings)):
        theirs = listings[place].row
        row = rows[place] = ours[theirs] if 0 <= theirs < len(ours) else -1
        if row < 0 or ids[row] != listings[place].id or roles[row] == FREE:
            unknown[count] = place
            count += 1
    return rows, unknown[:count]


@kernel
def _apply_listings(
    table: _GhostColumns,
    rows: Ints,
    listings: Records,
    legs: Records,
    sender: int,
    tick: int,
    before: float,
) -> tuple[bool, Ints]:
    """Return whether we have every state, and the rows whose visibility we do not know."""
    whole, unsure, count = True, np.empty(len(rows), np.int64), 0
    for place, row in enumerate(rows):
        whole &= row >= 0
        if row < 0 or table.role[row] != GHOST or table.as_of[row] >= tick:
            continue
        listing = listings[place]
        table.source[row], table.as_of[row] = listing.source, tick
        table.in_transit[row] = listing.source != sender
        leg, old = legs[place], table.legs[row]
        if leg.until > before or old.start != leg.until:  # else we have already shown its end
            table.leg_changed[row] |= _differ(leg, old)
            table.legs[row] = leg
        whole &= table.version[row] == listing.version
        if table.visibility[row] != listing.visibility:
            unsure[count] = row
            count += 1
    return whole and count == 0, unsure[:count]


@inlined
def _differ(leg: Any, old: Any) -> bool:
    elsewhere = leg.x != old.x or leg.y != old.y or leg.z != old.z or leg.start != old.start
    return bool(elsewhere or leg.vx != old.vx or leg.vy != old.vy or leg.facing != old.facing)


@kernel
def _outdated(
    table: _GhostColumns, sources: Ints, ticks: Ints, otherwise: int, spared: int
) -> Ints:
    """`sources` is sorted. Region ids are never reused, so an array indexed by them would grow."""
    rows, count = np.empty(len(table.role), np.int64), 0
    for row in range(len(rows)):
        if table.role[row] == GHOST:
            lasts_until = table.as_of[row] + spared * table.in_transit[row]
            place = min(np.searchsorted(sources, table.source[row]), len(sources) - 1)
            if lasts_until < (ticks[place] if sources[place] == table.source[row] else otherwise):
                rows[count] = row
                count += 1
    return rows[:count]
