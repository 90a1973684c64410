"""Ghosts: read-only mirrors of other regions' entities.

Each batch lists every entity that the receiver should mirror, so a lost batch loses no enter or
leave. On any tick exactly one region lists an entity, so the report of the highest tick is the
newest, whoever sent it. A ghost lasts until its source closes a later tick without listing it.
One that is between two owners is spared for a moment, in case its handoff is late.
"""

from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from shard.arrays import Bytes, Flags, Ints, Records, padded, unpacked
from shard.border.listing import LISTING
from shard.border.peer import Peer
from shard.compiled import inlined, kernel
from shard.entities.leg import LEG, Leg
from shard.entities.population import Population
from shard.entities.sight import Eyes
from shard.entities.table import FREE, GHOST, Table
from shard.messages.border import BorderBatch, GhostNews
from shard.views import UNKNOWN, Visibility


class _Columns(NamedTuple):
    role: Bytes
    version: Ints
    visibility: Ints
    source: Ints
    as_of: Ints
    pledged: Flags
    legs: Records
    turned: Flags

    @classmethod
    def of(cls, table: Table) -> "_Columns":
        return cls(*[getattr(table, name) for name in cls._fields])


def mirror(population: Population, sender: int, peer: Peer, batch: BorderBatch) -> bool:
    """Apply a batch. Return False if an earlier one was lost, and with it some ghost's state."""
    table = population.table
    for entity in batch.adopted:
        row = table.row_of.get(entity)
        if row is not None and table.role[row] == GHOST and table.as_of[row] < batch.tick:
            table.source[row], table.pledged[row] = sender, False
    for removal in batch.removals:
        row = table.row_of.get(removal.entity)
        if row is not None and not population.sight.visibility_in_force(row).hides_like(
            removal.visibility
        ):
            removal = replace(removal, as_shown=False)  # it hid in a batch that was lost or late
        population.removals.show(removal)
        if row is not None and removal.destroyed:
            table.remove(row)
    if not batch.ghosts:
        return True
    listings, legs = unpacked(batch.ghosts, LISTING), unpacked(batch.legs, LEG)
    rows = _find_rows(population, peer, batch, listings, legs)
    for told in batch.news:
        row = int(rows[told.place])
        if row >= 0 and table.role[row] == GHOST and table.as_of[row] < batch.tick:
            _take_news(population, row, listings[told.place], told, batch.tick)
    whole, unsure = _take_listings(
        _Columns.of(table), rows, listings, legs, sender, batch.tick, population.moment.before
    )
    for row in unsure.tolist():
        _take_visibility(population, row, UNKNOWN)
    return whole


def sweep(population: Population, closed: dict[int, int], otherwise: int, spared: int) -> None:
    """Remove each ghost whose last report is older than the tick that `closed` gives its source.

    One that is between two owners is `spared` for some ticks more.
    """
    table = population.table
    by_id = sorted(closed)
    sources, ticks = np.array(by_id, np.int64), np.array([closed[r] for r in by_id], np.int64)
    for row in _outdated(_Columns.of(table), sources, ticks, otherwise, spared).tolist():
        table.remove(row)


def _find_rows(
    population: Population, peer: Peer, batch: BorderBatch, listings: Records, legs: Records
) -> Ints:
    """Our row for each listing, made if need be; -1 for a new one with no state, or a dead one."""
    table = population.table
    rows, strangers = _recall(peer.rows, listings, table.id, table.role)
    stated = {told.place for told in batch.news if told.state is not None}
    for place in strangers.tolist():
        entity, _, _, their_row, _ = listings[place].item()
        row = table.row_of.get(entity, -1)
        is_dead = entity in population.tombstones or entity in population.removals.destroyed
        if row < 0 and place in stated and not is_dead:
            row = table.add(entity, GHOST, Leg(*legs[place].item()), population.moment.now)
        peer.rows = padded(peer.rows, their_row + 1, -1)
        rows[place] = peer.rows[their_row] = row
    return rows


def _take_news(
    population: Population, row: int, listing: Records, told: GhostNews, tick: int
) -> None:
    table, news = population.table, population.news
    had, version = int(table.version[row]), int(listing["version"])
    if told.state is not None and version != had:
        table.set_state(row, told.state, version)
        table.kind[row] = told.kind
        # A value that a later batch overwrites may have been hidden from those who see it now.
        catches_up = row in news.changes or row in news.restated
        if version == had + 1 and (told.changes or told.team_changes) and not catches_up:
            news.changes[row] += told.changes
            news.team_changes[row] += told.team_changes
        elif had >= 0:
            news.changes.pop(row, None)
            news.team_changes.pop(row, None)
            news.restated.add(row)
    if told.visibility is not None:
        _take_visibility(population, row, told.visibility)
    if told.events:
        news.events[row] += told.events
        if tick < population.moment.tick:
            news.late.setdefault(row, tick)


def _take_visibility(population: Population, row: int, visibility: Visibility) -> None:
    if population.sight.set_visibility(row, visibility):
        population.sight.set_eyes(row, Eyes(visibility.spots))
        population.news.events.pop(row, None)  # of earlier batches, and perhaps for other eyes
        population.news.late.pop(row, None)


@kernel
def _recall(ours: Ints, listings: Records, ids: Ints, roles: Bytes) -> tuple[Ints, Ints]:
    """The row that each listing had last time, and the places of those for which that is wrong."""
    rows, strangers, count = np.empty(len(listings), np.int64), np.empty(len(listings), np.int64), 0
    for place in range(len(listings)):
        theirs = listings[place].row
        row = rows[place] = ours[theirs] if 0 <= theirs < len(ours) else -1
        if row < 0 or ids[row] != listings[place].id or roles[row] == FREE:
            strangers[count] = place
            count += 1
    return rows, strangers[:count]


@kernel
def _take_listings(
    table: _Columns,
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
        table.pledged[row] = listing.source != sender
        leg, old = legs[place], table.legs[row]
        if leg.until > before or old.start != leg.until:  # else we have already shown its end
            table.turned[row] |= _differ(leg, old)
            table.legs[row] = leg
        whole &= table.version[row] == listing.version
        if table.visibility[row] != listing.visibility:
            unsure[count] = row
            count += 1
    return whole and count == 0, unsure[:count]


@inlined
def _differ(leg: Any, old: Any) -> bool:
    elsewhere = leg.x != old.x or leg.y != old.y or leg.z != old.z or leg.start != old.start
    return bool(elsewhere or leg.vx != old.vx or leg.vy != old.vy)


@kernel
def _outdated(table: _Columns, sources: Ints, ticks: Ints, otherwise: int, spared: int) -> Ints:
    """`sources` is sorted. Region ids are never reused, so an array indexed by them would grow."""
    rows, count = np.empty(len(table.role), np.int64), 0
    for row in range(len(rows)):
        if table.role[row] == GHOST:
            lasts_until = table.as_of[row] + spared * table.pledged[row]
            place = min(np.searchsorted(sources, table.source[row]), len(sources) - 1)
            if lasts_until < (ticks[place] if sources[place] == table.source[row] else otherwise):
                rows[count] = row
                count += 1
    return rows[:count]
