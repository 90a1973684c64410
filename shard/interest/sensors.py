"""Sensors: the views and traps for which a game has enter and leave hooks.

At the end of a tick each sensor that may have changed is read. Step 1 of the next compares the
reading with what was last reported to the hooks, in whichever region owns the entity by then.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import partial

import msgspec
import numpy as np
from msgspec import msgpack

from shard.aoi import Changes
from shard.arrays import Flags, Ints, padded
from shard.compiled import in_place
from shard.entities.owned import EntitiesById, OwnedEntity, Trap
from shard.entities.parts import Adoption, EntityPart
from shard.entities.table import OWNED, Table
from shard.interest.area_of_interest import AreaOfInterest
from shard.interest.removals import Removals
from shard.interest.tick_paths import TickPaths
from shard.interest.traps import TrapReading, Traps
from shard.maps import MAIN, Zone
from shard.messages.border import PublicState
from shard.messages.storage import in_turns
from shard.schema.kinds import Kinds

OWN_VIEW = 0
"""The sensor number of an entity's view. A trap's is its own number."""

WATCH_HOOKS = frozenset({"on_watched", "on_unwatched"})

MAX_WAITING_PASSES = 256
"""How many passes through one trap are kept from earlier ticks, while its hooks have to wait."""


class Readings(msgspec.Struct, array_like=True):
    """What an entity's sensors showed at the end of a tick, for those that may have changed."""

    inside: dict[int, list[int]] = {}
    """By sensor, in the order in which they are to enter. Those that have `passed` are in it."""
    destroyed: dict[int, list[int]] = {}
    """By sensor: those that it saw destroyed."""
    entered: dict[int, PublicState] = {}
    """In a handoff: those that its enter hooks have yet to run for. The new owner may lack them."""
    passed: dict[int, dict[int, PublicState]] = {}
    """By trap: those that came and went before its hooks could run. They may be anywhere by now."""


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
    def __init__(
        self,
        entities: EntitiesById,
        table: Table,
        aoi: AreaOfInterest,
        kinds: Kinds,
        paths: TickPaths,
    ) -> None:
        self._readings: dict[int, Readings] = {}
        """By entity: the readings that its hooks have yet to run on."""
        self._queue: OrderedDict[int, None] = OrderedDict()
        self._entities, self._table, self._aoi, self._kinds = entities, table, aoi, kinds
        self._paths, self.traps = paths, Traps(table, aoi.layers, aoi.rooms, paths)
        self._views: set[int] = set()
        """The rows whose view has hooks."""
        self._unread: set[int] = set()
        self._filter_of: Ints = np.empty(0, np.int64)
        """By row: which row of `_passes` has the kinds that its view reports. Row 0 has none."""
        self._filters: dict[frozenset[type], int] = {frozenset(): 0}
        self._passes: Flags = np.zeros((1, len(kinds)), np.bool_)
        self._players = np.array([kind.is_player for kind in kinds], np.bool_)
        self._has_watch_hooks = np.array([bool(k.hooks & WATCH_HOOKS) for k in kinds], np.bool_)

    def update(self, owned: OwnedEntity) -> None:
        """Give an entity the sensors that it has asked for, and no others."""
        row = owned.row
        if owned.kind.view_hooks and row not in self._views:
            self._filter_of = padded(self._filter_of, len(self._table.id))
            self._filter_of[row] = self._filter_for(owned, OWN_VIEW)
            self._views.add(row)
            self._unread.add(row)
        self.traps.keep_only(row, numbers := {trap.number for trap in owned.traps})
        if waiting := self._readings.get(owned.id):
            waiting.inside = {
                n: ids for n, ids in waiting.inside.items() if n in {OWN_VIEW, *numbers}
            }
        known = self.traps.numbers(row)
        for trap in owned.traps:
            if trap.number not in known:
                self.traps.add(row, trap.number, trap.radius, self._filter_for(owned, trap.number))

    def unreported(self) -> Iterator[tuple[int, Readings]]:
        """Take the readings one by one: those that have waited, and then the others by id.

        Zones take turns, so that a busy one leaves some of the budget to the others.
        """
        for entity in sorted(self._readings.keys() - self._queue.keys()):
            self._queue[entity] = None
        if self._queue and not self._aoi.layers.has_one_map:
            by_zone = defaultdict[Zone, list[int]](list)
            for entity in self._queue:
                owned = self._entities.get(entity)
                by_zone[owned.zone if owned else MAIN].append(entity)
            self._queue = OrderedDict.fromkeys(in_turns(by_zone.values()))
        while self._queue:
            entity, _ = self._queue.popitem(last=False)
            if (readings := self._readings.pop(entity, None)) is not None:
                yield entity, readings

    def postpone(self, entity: int, readings: Readings) -> None:
        """Put readings at the end of the queue. Newer ones will replace them there."""
        self._readings[entity], self._queue[entity] = readings, None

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
                and entity not in readings.passed.get(sensor, ())
            }
        return msgpack.encode((bool(table.watched[owned.row]), readings))

    def unpack(self, owned: OwnedEntity, packed: bytes) -> None:
        self._table.watched[owned.row], readings = _decode_packed(packed)
        if readings is not None:
            self._readings[owned.id] = readings

    def release(self, owned: OwnedEntity) -> None:
        self._readings.pop(owned.id, None)
        self.traps.keep_only(owned.row, set())
        if owned.row in self._views:
            self._filter_of[owned.row] = 0
            self._views.remove(owned.row)
            self._unread.discard(owned.row)

    def resume_after(self, pause: float) -> None:
        self._paths.resume()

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

    def read(self, changes: Changes, removals: Removals) -> int:
        """Return how many have gone right through a trap since the last tick."""
        table = self._table
        self._filter_of = padded(self._filter_of, len(table.id))
        for pairs, step in (changes.entered, 1), (changes.left, -1):
            if not len(pairs):
                continue
            _count(pairs, step, self._players, table.kind, table.view_size, table.player_watchers)
            if self._views:
                watchers, targets = pairs.T
                noticed = self._passes[self._filter_of[watchers], table.kind[targets]]
                self._unread.update(np.unique(watchers[noticed]).tolist())
        for row in self._unread:
            seen = self._aoi.space.visible(row)
            ids = table.id[seen[self._passes[self._filter_of[row], table.kind[seen]]]].tolist()
            self._note(row, OWN_VIEW, sorted(ids), removals)
        self._unread.clear()
        is_busy = not self._aoi.was_idle
        changed = self.traps.changed(self._passes, has_anything_changed=is_busy)
        passes = sum(self._note_trap(reading, removals) for reading in changed)
        self._paths.end_tick(has_anything_changed=is_busy)
        return passes

    def _note_trap(self, reading: TrapReading, removals: Removals) -> int:
        (row, number, touched, gone), table = reading, self._table
        owned = self._entities[table.id.item(row)]
        earlier = self._readings.get(owned.id)
        waiting = earlier.passed.pop(number, {}) if earlier else {}
        if not (gone or waiting):
            self._note(row, number, touched, removals)
            return 0
        reported = (owned.reported or {}).get(number, ())
        passed = {e: table.snapshot(table.row_of[e]) for e in gone if e not in reported}
        left, again = set(gone).difference(passed), set(touched)
        waiting = dict([p for p in waiting.items() if p[0] not in again][:MAX_WAITING_PASSES])
        self._note(row, number, [*waiting, *(e for e in touched if e not in left)], removals)
        if waiting or passed:
            self._readings[owned.id].passed[number] = waiting | passed
        return len(passed)

    def _note(self, row: int, sensor: int, inside: list[int], removals: Removals) -> None:
        owned = self._entities[self._table.id.item(row)]
        readings = self._readings.setdefault(owned.id, Readings())
        readings.inside[sensor] = inside
        reported = owned.reported.get(sensor, ()) if owned.reported else ()
        gone = [entity for entity in reported if entity in removals.destroyed]
        if gone and sensor == OWN_VIEW:
            saw = removals.saw_destroyed(np.full(len(gone), row), left := np.array(gone))
            readings.destroyed.setdefault(sensor, []).extend(left[saw].tolist())
        elif gone:
            covers = partial(self.traps.covers, row, sensor)
            ended = (entity for entity in gone if removals.ended_within(row, entity, covers))
            readings.destroyed.setdefault(sensor, []).extend(ended)

    def _filter_for(self, owned: OwnedEntity, sensor: int) -> int:
        methods = [getattr(owned.kind.cls, n) for n in methods_of(owned, sensor) if n]
        classes = frozenset(cls for method in methods for cls in owned.kind.hook_classes(method))
        if classes not in self._filters:
            self._filters[classes] = len(self._passes)
            passes = [issubclass(kind.cls, tuple(classes)) for kind in self._kinds]
            self._passes = np.vstack((self._passes, passes))
        return self._filters[classes]


@in_place
def _count(
    pairs: Ints, step: int, is_player: Flags, kinds: Ints, view_sizes: Ints, player_watchers: Ints
) -> None:
    for at in range(len(pairs)):
        watcher, target = pairs[at, 0], pairs[at, 1]
        view_sizes[watcher] += step
        player_watchers[target] += step * is_player[kinds[watcher]]
