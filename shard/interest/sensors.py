"""Sensors: the views and traps for which a game has enter and leave hooks.

A trap is a row of its own that only watches, and that stands wherever its entity does. At the end
of a tick each sensor that may have changed is read. Step 1 of the next compares the reading with
what was last reported to the hooks, in whichever region owns the entity by then.
"""

import itertools
from collections.abc import Collection, Iterable

import msgspec
import numpy as np
from msgspec import msgpack

from shard.aoi import Changes
from shard.arrays import Flags, Floats, Ints, padded
from shard.compiled import in_place
from shard.entities.owned import OwnedEntity, Trap
from shard.entities.parts import Adoption, EntityPart
from shard.entities.table import OWNED, TRAP, Table
from shard.interest.area_of_interest import AreaOfInterest, Viewport
from shard.interest.removals import Removals
from shard.messages.border import PublicState
from shard.schema.kinds import Kinds
from shard.views import View, Visibility

OWN_VIEW = 0
"""The sensor number of an entity's view. A trap's is its own number."""

WATCH_HOOKS = frozenset({"on_watched", "on_unwatched"})

_EVERY_STEALTH = (1 << 32) - 1


class Readings(msgspec.Struct, array_like=True):
    """What an entity's sensors showed at the end of a tick, for those that may have changed."""

    inside: dict[int, list[int]] = {}
    destroyed: dict[int, list[int]] = {}
    """By sensor: those that it saw destroyed."""
    entered: dict[int, PublicState] = {}
    """In a handoff: those that its enter hooks have yet to run for. The new owner may lack them."""


_decode_packed = msgpack.Decoder(tuple[bool, Readings | None]).decode


def methods_of(owned: OwnedEntity, sensor: int) -> tuple[str | None, str | None]:
    """The names of a sensor's enter and leave methods, as far as the class has them."""
    if sensor == OWN_VIEW:
        names: Iterable[str | None] = ("on_enter", "on_leave")
        enter, leave = (name if name in owned.kind.hooks else None for name in names)
    else:
        trap = next((t for t in owned.traps if t.number == sensor), Trap(0, 0, None, None))
        names = trap.enter, trap.leave
        enter, leave = (name if hasattr(owned.kind.cls, name or "") else None for name in names)
    return enter, leave


class Sensors(EntityPart):
    def __init__(self, table: Table, aoi: AreaOfInterest, kinds: Kinds) -> None:
        self._readings: dict[int, Readings] = {}
        """By entity: the readings that its hooks have yet to run on."""
        self._table = table
        self._aoi = aoi
        self._kinds = kinds
        self._rows: dict[int, dict[int, int]] = {}
        """The row of each sensor, by entity and sensor number."""
        self._owners: dict[int, tuple[OwnedEntity, int]] = {}
        """By row: the entity and the sensor."""
        self._carrier: Ints = np.empty(0, np.int64)
        """By row: for a trap the row of its entity, and else -1."""
        self._dropped: list[int] = []
        self._unread: set[int] = set()
        self._trap_ids = itertools.count(-2, -1)
        self._filter_of: Ints = np.empty(0, np.int64)
        """By row: which row of `_passes` says what kinds it reports. Filter 0 passes nothing."""
        self._filters: dict[frozenset[type], int] = {frozenset(): 0}
        self._passes: Flags = np.zeros((1, len(kinds)), np.bool_)
        self._players = np.array([kind.is_player for kind in kinds], np.bool_)
        self._has_watch_hooks = np.array([bool(k.hooks & WATCH_HOOKS) for k in kinds], np.bool_)

    def update(self, owned: OwnedEntity, layer: int) -> None:
        """Give an entity the sensors that it has asked for, and no others."""
        wanted = {trap.number: trap for trap in owned.traps}
        rows = self._rows.pop(owned.id, {})
        for sensor in rows.keys() - wanted.keys() - {OWN_VIEW}:
            self._close(rows.pop(sensor))
        if owned.kind.view_hooks and OWN_VIEW not in rows:
            rows[OWN_VIEW] = self._open(owned.row, owned, OWN_VIEW)
        for sensor, trap in wanted.items():
            if sensor not in rows:
                leg = self._table.leg(owned.row)
                row = self._table.add(next(self._trap_ids), TRAP, leg, leg.start)
                rows[sensor] = self._open(row, owned, sensor)
                self._aoi.set_viewport(row, Viewport(View(trap.radius)))
            unseen = Visibility(layer, seen=False, detection=_EVERY_STEALTH)
            self._aoi.set_visibility(rows[sensor], unseen)
        if rows:
            self._rows[owned.id] = rows

    def take_readings(self) -> dict[int, Readings]:
        taken, self._readings = self._readings, {}
        return taken

    def place(self, owned: OwnedEntity, adoption: Adoption) -> None:
        self._table.watched[owned.row] = owned.reported_watched

    def pack(self, owned: OwnedEntity) -> bytes:
        """Its readings, with all that another region needs to run their hooks."""
        readings, table = self._readings.get(owned.id), self._table
        if readings is not None:
            readings.entered = {
                entity: table.snapshot(table.row_of[entity])
                for sensor, inside in readings.inside.items()
                for entity in inside
                if entity not in (owned.reported or {}).get(sensor, ())
            }
        return msgpack.encode((bool(table.watched[owned.row]), readings))

    def unpack(self, owned: OwnedEntity, packed: bytes) -> None:
        self._table.watched[owned.row], readings = _decode_packed(packed)
        if readings is not None:
            self._readings[owned.id] = readings

    def release(self, owned: OwnedEntity) -> None:
        self._readings.pop(owned.id, None)
        for row in self._rows.pop(owned.id, {}).values():
            self._close(row)

    def move_traps(self) -> None:
        """Call it after the walk."""
        table = self._table
        for row in self._dropped:
            table.remove(row)
        self._dropped.clear()
        if self._owners:
            _move_traps(self._carrier, table.positions, table.moved)

    def note_watched(self, watched_elsewhere: Iterable[Ints], landed: Collection[int]) -> None:
        """Call it before the views are updated: other regions report a tick late, so we do too.

        For a row that has just `landed`, those reports are of its old place, and are ignored.
        """
        table = self._table
        watched = table.player_watchers > 0
        for rows in watched_elsewhere:
            watched[rows] = True
        if landed:
            watched[list(landed)] = table.watched[list(landed)]
        changed = ((watched != table.watched) & (table.role == OWNED)).nonzero()[0]
        if not len(changed):
            return
        table.watched[changed] = watched[changed]
        for entity in table.id[changed[self._has_watch_hooks[table.kind[changed]]]].tolist():
            self._readings.setdefault(entity, Readings())

    def read(self, changes: Changes, removals: Removals) -> None:
        table = self._table
        self._filter_of = padded(self._filter_of, len(table.id))
        for pairs, step in (changes.entered, 1), (changes.left, -1):
            if not len(pairs):
                continue
            watchers, targets = pairs.T
            by_players = self._players[table.kind[watchers]] & (table.id[watchers] >= 0)
            np.add.at(table.player_watchers, targets[by_players], step)
            if self._owners:
                noticed = self._passes[self._filter_of[watchers], table.kind[targets]]
                self._unread.update(np.unique(watchers[noticed]).tolist())
        for row in self._unread:
            owned, sensor = self._owners[row]
            seen = self._aoi.space.visible(row)
            ids = table.id[seen[self._passes[self._filter_of[row], table.kind[seen]]]].tolist()
            readings = self._readings.setdefault(owned.id, Readings())
            readings.inside[sensor] = sorted(entity for entity in ids if entity != owned.id)
            reported = owned.reported.get(sensor, ()) if owned.reported else ()
            if gone := [entity for entity in reported if entity in removals.destroyed]:
                left, watchers = np.array(gone), np.full(len(gone), row)
                saw = removals.saw_destroyed(watchers, left, np.full(len(gone), owned.row))
                readings.destroyed[sensor] = left[saw].tolist()
        self._unread.clear()

    def _open(self, row: int, owned: OwnedEntity, sensor: int) -> int:
        methods = [getattr(owned.kind.cls, n) for n in methods_of(owned, sensor) if n]
        classes = frozenset(cls for method in methods for cls in owned.kind.hook_classes(method))
        if classes not in self._filters:
            self._filters[classes] = len(self._passes)
            passes = [issubclass(kind.cls, tuple(classes)) for kind in self._kinds]
            self._passes = np.vstack((self._passes, passes))
        self._filter_of = padded(self._filter_of, len(self._table.id))
        self._filter_of[row] = self._filters[classes]
        self._owners[row] = owned, sensor
        self._unread.add(row)
        if sensor != OWN_VIEW:
            self._carrier = padded(self._carrier, len(self._table.id), -1)
            self._carrier[row] = owned.row
        return row

    def _close(self, row: int) -> None:
        self._filter_of[row] = 0
        self._unread.discard(row)
        if self._owners.pop(row)[1] != OWN_VIEW:
            self._dropped.append(row)
            self._carrier[row] = -1


@in_place
def _move_traps(carrier: Ints, positions: Floats, moved: Flags) -> None:
    for row, owner in enumerate(carrier):
        if owner >= 0:
            moved[row] = moved[owner]
            for axis in range(3):
                positions[row, axis] = positions[owner, axis]


def warm_up() -> None:
    table = Table()
    _move_traps(table.id, table.positions, table.moved)
