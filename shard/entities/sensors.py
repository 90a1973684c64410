"""Sensors: the views and traps whose enters and leaves a game's hooks are to be told.

A trap is a row of its own that only watches, and that stands wherever its entity does. At the end
of a tick each sensor that may have changed is read. Step 1 of the next compares the reading with
what the hooks were last told, in whichever region owns the entity by then.
"""

import itertools
from collections.abc import Collection, Iterable

import numpy as np

from shard.aoi import Changes
from shard.arrays import Flags, Ints, padded
from shard.entities.removals import Removals
from shard.entities.resident import Resident, Trap
from shard.entities.sight import Eyes, Sight
from shard.entities.table import OWNED, TRAP, Table
from shard.game import Rules
from shard.game.handlers import classes_noticed
from shard.messages.border import Readings
from shard.views import View, Visibility

OWN_VIEW = 0
"""The sensor number of an entity's view. A trap's is its own number."""

_EVERY_STEALTH = (1 << 32) - 1


def methods_of(resident: Resident, sensor: int) -> tuple[str | None, str | None]:
    """The names of a sensor's enter and leave methods, as far as the class has them."""
    if sensor == OWN_VIEW:
        names: Iterable[str | None] = ("on_enter", "on_leave")
        enter, leave = (name if name in resident.kind.hooks else None for name in names)
    else:
        trap = next((t for t in resident.traps if t.number == sensor), Trap(0, 0, None, None))
        names = trap.enter, trap.leave
        enter, leave = (name if hasattr(resident.kind.cls, name or "") else None for name in names)
    return enter, leave


class Sensors:
    def __init__(self, table: Table, sight: Sight, rules: Rules) -> None:
        self.readings: dict[int, Readings] = {}
        """By entity: what its hooks have yet to be told."""
        self._table = table
        self._sight = sight
        self._rules = rules
        self._rows: dict[int, dict[int, int]] = {}
        """By entity and sensor."""
        self._owners: dict[int, tuple[Resident, int]] = {}
        """By row: the entity and the sensor."""
        self._anchors: Ints | None = None
        self._dropped: list[int] = []
        self._unread: set[int] = set()
        self._trap_ids = itertools.count(-2, -1)
        self._filter_of: Ints = np.empty(0, np.int64)
        """By row. Filter 0 passes nothing."""
        self._filters: dict[frozenset[type], int] = {frozenset(): 0}
        self._passes: Flags = np.zeros((1, len(rules.kinds)), np.bool_)
        self._players = np.array([kind.is_player for kind in rules.kinds], np.bool_)
        sleep = {"on_watched", "on_unwatched"}
        self._sleepers = np.array([bool(kind.hooks & sleep) for kind in rules.kinds], np.bool_)

    def update(self, resident: Resident, layer: int) -> None:
        """Give a resident the sensors that it has asked for, and no others."""
        wanted = {trap.number: trap for trap in resident.traps}
        rows = self._rows.pop(resident.id, {})
        for sensor in rows.keys() - wanted.keys() - {OWN_VIEW}:
            self._close(rows.pop(sensor))
        if resident.kind.notices and OWN_VIEW not in rows:
            rows[OWN_VIEW] = self._open(resident.row, resident, OWN_VIEW)
        for sensor, trap in wanted.items():
            if sensor not in rows:
                leg = self._table.leg(resident.row)
                row = self._table.add(next(self._trap_ids), TRAP, leg, leg.start)
                rows[sensor] = self._open(row, resident, sensor)
                self._sight.set_eyes(row, Eyes(View(trap.radius)))
            self._sight.set_visibility(
                rows[sensor], Visibility(layer, False, detection=_EVERY_STEALTH)
            )
        if rows:
            self._rows[resident.id] = rows

    def drop(self, resident: Resident) -> None:
        self.readings.pop(resident.id, None)
        for row in self._rows.pop(resident.id, {}).values():
            self._close(row)

    def move_traps(self) -> None:
        """Call it after the walk."""
        table = self._table
        for row in self._dropped:
            table.remove(row)
        self._dropped.clear()
        if self._anchors is None:
            pairs = [(row, r.row) for row, (r, sensor) in self._owners.items() if sensor]
            self._anchors = np.array(pairs, np.int64).reshape(-1, 2).T.copy()
        traps, anchors = self._anchors
        if len(traps):
            places = table.positions.take(anchors, axis=0)
            table.shifted[traps] = table.shifted[anchors]
            table.positions[traps] = places

    def note_watched(self, watched_elsewhere: Iterable[Ints], landed: Collection[int]) -> None:
        """Call it before the views are updated: other regions' news is a tick old, so ours is.

        That news is of where a row was before it `landed`, and has gone to the region there.
        """
        table = self._table
        watched = table.audience > 0
        for rows in watched_elsewhere:
            watched[rows] = True
        if landed:
            watched[list(landed)] = table.watched[list(landed)]
        changed = np.flatnonzero((watched != table.watched) & (table.role == OWNED))
        table.watched[changed] = watched[changed]
        for entity in table.id[changed[self._sleepers[table.kind[changed]]]].tolist():
            self.readings.setdefault(entity, Readings())

    def read(self, changes: Changes, removals: Removals) -> None:
        table = self._table
        self._filter_of = padded(self._filter_of, len(table.id))
        for pairs, step in (changes.entered, 1), (changes.left, -1):
            watchers, targets = pairs.T
            by_players = self._players[table.kind[watchers]] & (table.id[watchers] >= 0)
            np.add.at(table.audience, targets[by_players], step)
            if self._owners:
                noticed = self._passes[self._filter_of[watchers], table.kind[targets]]
                self._unread.update(np.unique(watchers[noticed]).tolist())
        for row in self._unread:
            resident, sensor = self._owners[row]
            seen = self._sight.space.visible(row)
            ids = table.id[seen[self._passes[self._filter_of[row], table.kind[seen]]]].tolist()
            readings = self.readings.setdefault(resident.id, Readings())
            readings.inside[sensor] = sorted(entity for entity in ids if entity != resident.id)
            told = resident.told.get(sensor, ()) if resident.told else ()
            if gone := [entity for entity in told if entity in removals.destroyed]:
                left, watchers = np.array(gone), np.full(len(gone), row)
                saw = removals.saw_destroyed(watchers, left, np.full(len(gone), resident.row))
                readings.destroyed[sensor] = left[saw].tolist()
        self._unread.clear()

    def export(self, resident: Resident) -> Readings | None:
        """Its readings, with all that another region needs to run their hooks."""
        readings, table = self.readings.get(resident.id), self._table
        if readings is not None:
            readings.entered = {
                entity: table.snapshot(table.row_of[entity])
                for sensor, inside in readings.inside.items()
                for entity in inside
                if entity not in (resident.told or {}).get(sensor, ())
            }
        return readings

    def _open(self, row: int, resident: Resident, sensor: int) -> int:
        methods = [getattr(resident.kind.cls, n) for n in methods_of(resident, sensor) if n]
        classes = frozenset(cls for method in methods for cls in classes_noticed(method))
        if classes not in self._filters:
            self._filters[classes] = len(self._passes)
            passes = [issubclass(kind.cls, tuple(classes)) for kind in self._rules.kinds]
            self._passes = np.vstack((self._passes, passes))
        self._filter_of = padded(self._filter_of, len(self._table.id))
        self._filter_of[row] = self._filters[classes]
        self._owners[row] = resident, sensor
        self._unread.add(row)
        if sensor != OWN_VIEW:
            self._anchors = None
        return row

    def _close(self, row: int) -> None:
        self._filter_of[row] = 0
        self._unread.discard(row)
        if self._owners.pop(row)[1] != OWN_VIEW:
            self._dropped.append(row)
            self._anchors = None
