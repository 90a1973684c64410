"""Who sees whom in this region: the table's rows, kept in a `Space` under their row numbers.

Changes are only noted until `update`, so in step 1 the space still holds the previous tick.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import msgpack

from shard.aoi import Changes, PileUpError, Space
from shard.aoi.indexes.spatial_hash import Searchable
from shard.aoi.nearest.capped_views import PROBE
from shard.aoi.rooms.rooms import doors_that_shut
from shard.aoi.space import is_settled, locate_again, number_update, rank_as, searchable
from shard.arrays import Flags, Ints, Records, padded, unpacked
from shard.cameras import Camera
from shard.clock import GameTime
from shard.entities.layers import Layers
from shard.entities.owned import OwnedEntity
from shard.entities.parts import EntityPart
from shard.entities.table import FREE, Table
from shard.interest.map_rooms import rooms_of
from shard.interest.shutting_rooms import ShuttingRooms
from shard.maps import Zone
from shard.settings import WorldSettings
from shard.terrain import Terrain
from shard.views import PLAIN, View, Visibility

log = logging.getLogger("worldshard.shard")

_MOTION = ("start", "z", "vx", "vy", "facing")
SEEN = np.dtype(
    [("id", "<i8"), ("version", "<i8"), ("allied", "<i8"), *((name, "<f8") for name in _MOTION)]
)
"""An entity in a watcher's view, with enough to tell whether the watcher knows it as it is."""

Probe = tuple[tuple[float, float, float], Visibility]
"""The position and visibility of something that is not in the space, to ask who would see it."""

_FIRST_PROBE = 1 << 40
"""An id in the space that is past every row."""

_NO_PAIRS: Ints = np.empty((0, 2), np.int64)
_NO_CHANGES = Changes(_NO_PAIRS, _NO_PAIRS)


class Viewport(NamedTuple):
    """The areas that a row watches."""

    view: View | None = None
    camera: Camera | None = None


NO_VIEWPORT = Viewport()


class LastView(NamedTuple):
    """What a watcher saw on its last tick with another owner."""

    seen: Records
    """As SEEN rows, itself among them."""
    in_range: Ints
    """The ids that its own view held, which stay until they pass the leave radius."""


class AreaOfInterest(EntityPart):
    def __init__(
        self,
        table: Table,
        layers: Layers,
        settings: WorldSettings,
        time: GameTime,
        terrain: Callable[[int], Terrain | None],
    ) -> None:
        self.layers, self.rooms = layers, rooms_of(layers)
        self._shutting: ShuttingRooms | None = None
        if self.rooms and any(m.rooms and doors_that_shut(m.rooms) for m in layers.maps.values()):
            self.rooms = self._shutting = ShuttingRooms(self.rooms, layers, terrain)
        self._doors_moved: list[int] = []
        """The layers on which a door has opened or shut since the last update."""
        self.space = Space(
            settings.index,
            max_pairs=settings.max_pairs,
            rooms=self.rooms,
            fog=settings.fog,
            move_threshold=settings.move_threshold,
            entry_ticks=settings.entry_ticks,
        )
        self.last_views: dict[int, LastView] = {}
        """By row, for each watcher that a handoff has brought on this tick."""
        self.piled_up = False
        """The last update withheld pairs past the limit."""
        self.was_idle = False
        """Nothing had changed before the last update."""
        self.indexed: Flags = np.empty(0, np.bool_)
        """By row: it was in the space at the last update."""
        self.old_teams: dict[int, int] = {}
        """The previous team of each row that has changed team in this tick."""
        self._table, self._time, self._last_tick = table, time, time.tick
        self._nearest = settings.nearest
        self._spreads_entries = settings.entry_ticks > 1
        self._visibilities: dict[int, Visibility] = {}
        self._viewports: dict[int, Viewport] = {}
        # For each row changed since the last update, what the space still has.
        self._old_visibilities: dict[int, Visibility] = {}
        self._old_viewports: dict[int, Viewport] = {}
        self._revealed: defaultdict[int, set[int]] = defaultdict(set)
        """By a watcher's entity id, which need not be here: the rows revealed to it."""

    @cached_property
    def searchable(self) -> Searchable:
        return searchable(self.space)

    def holds(self, row: int) -> bool:
        return 0 <= row < len(self.indexed) and bool(self.indexed[row])

    def visibility_of(self, row: int) -> Visibility:
        return self._visibilities.get(row, PLAIN)

    def visibility_in_force(self, row: int) -> Visibility:
        """Its visibility as of the last update."""
        return self._old_visibilities.get(row, self.visibility_of(row))

    def changed_visibilities(self) -> dict[int, Visibility]:
        """By row, since the last update."""
        return {row: self._visibilities[row] for row in self._old_visibilities}

    def layer_of(self, visibility: Visibility) -> int:
        return self.layers.number(visibility.zone, visibility.layer)

    def viewport_of(self, row: int) -> Viewport:
        return self._viewports.get(row, NO_VIEWPORT)

    def set_visibility(self, row: int, visibility: Visibility) -> bool:
        """Return whether that is a change."""
        old = self.visibility_of(row)
        if visibility != old:
            self._old_visibilities.setdefault(row, old)
            self._visibilities[row] = visibility
            table = self._table
            table.visibility[row], table.layer[row] = visibility.digest(), self.layer_of(visibility)
            table.team[row], table.unseen[row] = visibility.team, not visibility.seen
            if visibility.team != old.team:
                self.old_teams.setdefault(row, old.team)
        return visibility != old

    def set_viewport(self, row: int, viewport: Viewport) -> bool:
        """Return whether that is a change."""
        old = self.viewport_of(row)
        if viewport != old:
            self._old_viewports.setdefault(row, old)
            self._viewports[row] = viewport
        return viewport != old

    def walls_changed(self, keys: Iterable[tuple[Zone, int]]) -> None:
        """On these zones and layers of the game."""
        if self._shutting:
            self._doors_moved += self._shutting.walls_changed(keys)
            self._doors_moved = sorted(set(self._doors_moved))

    def seen_by(self, row: int) -> Ints:
        """The ids that a row saw on the previous tick."""
        if row in self.last_views:
            return np.setdiff1d(self.last_views[row].seen["id"], self._table.id[row : row + 1])
        if not self.holds(row):
            return np.empty(0, np.int64)
        return self._table.id[self.space.visible(row)]

    def arrived_seeing_hidden(self, entity: int, visibility: Visibility) -> Iterator[int]:
        """The rows that have brought it in their last view, from a ghost that was out of date."""
        for row, last in self.last_views.items():
            own = self.visibility_of(row)
            senses = int(self._table.id[row]), own.detection, own.team, own.groups
            is_hidden = self.layer_of(visibility) != self.layer_of(own) or visibility.hides_from(
                *senses
            )
            if is_hidden and entity in last.seen["id"]:
                yield row

    def in_view(self, row: int) -> Ints:
        """The rows that a watcher sees, its own among them."""
        return np.append(self.space.visible(row), row)

    def as_seen_by(self, row: int, rows: Ints) -> Records:
        table, seen = self._table, np.empty(len(rows), SEEN)
        seen["id"], seen["version"] = table.id[rows], table.version[rows]
        seen["allied"] = table.allied(np.full(len(rows), row), rows)
        for name in _MOTION:
            seen[name] = table.legs[name][rows]
        return seen

    def pack(self, owned: OwnedEntity) -> bytes:
        in_range = self._table.id[self.space.in_own_view(owned.row)]
        seen = self.as_seen_by(owned.row, self.in_view(owned.row))
        return msgpack.encode((seen.tobytes(), in_range.tobytes()))

    def unpack(self, owned: OwnedEntity, packed: bytes) -> None:
        seen, in_range = msgpack.decode(packed)
        self.last_views[owned.row] = LastView(unpacked(seen, SEEN), unpacked(in_range, "<i8"))

    def release(self, owned: OwnedEntity) -> None:
        self.last_views.pop(owned.row, None)

    def end_tick(self) -> None:
        self.last_views.clear()
        self.old_teams.clear()
        self.layers.end_tick()

    def update(self, probes: Sequence[Probe]) -> tuple[Changes, Ints]:
        """Return what changed, and rows of (watcher, place in `probes`) for who would see those."""
        table = self._table
        changed = table.added or table.removed or self._old_visibilities or self._old_viewports
        unfinished = (
            self._doors_moved
            or self.piled_up
            or self._spreads_entries
            or not is_settled(self.space)
        )
        last_tick, self._last_tick = self._last_tick, self._time.tick
        self.was_idle = not (changed or unfinished or self.last_views or table.moved.any())
        if self.was_idle and not probes:
            return _NO_CHANGES, _NO_PAIRS
        vars(self).pop("searchable", None)
        number_update(self.space, last_tick, self._last_tick)
        self._follow_table()
        if self._shutting:
            self._follow_doors(self._shutting)
        for row, visibility in self._old_visibilities.items():
            self._change_visibility(row, visibility, self._visibilities[row])
        for row, viewport in self._old_viewports.items():
            self._change_viewport(row, viewport, self._viewports[row])
        self._old_visibilities.clear()
        self._old_viewports.clear()
        row_of = self._table.row_of
        for row, last in self.last_views.items():
            if self.indexed[row] and self.viewport_of(row).view is not None:
                rows = [row_of[entity] for entity in last.in_range.tolist() if entity in row_of]
                self.space.assume_visible(row, np.array(rows, np.int64))
        if not probes:
            return self._update_space(), _NO_PAIRS
        ids = _FIRST_PROBE + np.arange(len(probes))
        self.space.add_many(ids, [position for position, _ in probes])
        rank_as(self.space, ids, PROBE)
        for probe, (_, visibility) in zip(ids.tolist(), probes, strict=True):
            if visibility != PLAIN:
                self._change_visibility(probe, PLAIN, visibility)
                for watcher in visibility.revealed_to:
                    self._unreveal(probe, watcher)  # the space has it, and no later row needs it
        first = _without_probes(self._update_space())
        pairs = self.space.watcher_pairs(ids) - (0, _FIRST_PROBE)
        self.space.remove_many(ids)
        number_update(self.space, self._last_tick, self._last_tick)
        second = _without_probes(self._update_space())  # lazy options may have let more enter
        return Changes(*map(np.concatenate, zip(first, second, strict=True))), pairs

    def _update_space(self) -> Changes:
        was_piled_up, self.piled_up = self.piled_up, False
        try:
            return self.space.update()
        except PileUpError as pile_up:
            self.piled_up = True
            if not was_piled_up:
                log.error("some views are incomplete: %s (view.max_pairs)", pile_up)
            return pile_up.changes

    def _follow_table(self) -> None:
        table, space = self._table, self.space
        self.indexed = indexed = padded(self.indexed, len(table.id))
        for row in table.removed:
            self._forget(row)
        if removed := [row for row in table.removed if indexed[row]]:
            space.remove_many(np.array(removed))
            indexed[removed] = False
        moved = np.flatnonzero(table.moved & indexed[: len(table.id)])
        space.move_many(moved, table.positions.take(moved, axis=0))
        if added := [row for row in table.added if table.role[row] != FREE]:
            space.add_many(np.array(added), table.positions[added])
            rank_as(space, np.array(added), table.id[added])
            indexed[added] = True
            for row, entity in zip(added, table.id[added].tolist(), strict=True):
                for target in self._revealed.get(entity, ()):
                    space.reveal_to(target, row)

    def _follow_doors(self, rooms: ShuttingRooms) -> None:
        layers, self._doors_moved = self._doors_moved, []
        if (renumbered := rooms.renumber()) or layers:
            rows = np.flatnonzero(self.indexed)
            rows = rows if renumbered else rows[np.isin(self._table.layer[rows], layers)]
            locate_again(self.space, rows, renumbered=renumbered)

    def _forget(self, row: int) -> None:
        latest = self._visibilities.pop(row, PLAIN)
        for watcher in self._old_visibilities.pop(row, latest).revealed_to:
            self._unreveal(row, watcher)
        self._viewports.pop(row, None)
        self._old_viewports.pop(row, None)

    def _unreveal(self, row: int, watcher: int) -> None:
        self._revealed[watcher].discard(row)
        if not self._revealed[watcher]:
            del self._revealed[watcher]

    def _change_visibility(self, row: int, old: Visibility, new: Visibility) -> None:
        space, row_of = self.space, self._table.row_of
        space.set_traits(
            row,
            layer=self.layer_of(new),
            seen=new.seen,
            stealth=new.stealth,
            detection=new.detection,
            team=new.team,
        )
        for group in set(old.groups).symmetric_difference(new.groups):
            (space.join_group if group in new.groups else space.leave_group)(row, group)
        for watcher in set(old.revealed_to).symmetric_difference(new.revealed_to):
            if revealed := watcher in new.revealed_to:
                self._revealed[watcher].add(row)
            else:
                self._unreveal(row, watcher)
            if watcher in row_of:
                (space.reveal_to if revealed else space.conceal_from)(row, row_of[watcher])

    def _change_viewport(self, row: int, old: Viewport, new: Viewport) -> None:
        view, camera = new
        if view != old.view:
            if view is None:
                self.space.clear_view(row)
            else:
                sizes, nearest = (view.radius, view.leave_radius), view.nearest or self._nearest
                self.space.set_view(row, *sizes, view.shape, nearest=nearest)
        if camera != old.camera:
            if camera is None:
                self.space.clear_camera(row)
            else:
                self.space.set_camera(row, camera[:2], camera[2:])


def _without_probes(changes: Changes) -> Changes:
    return Changes(*(pairs[pairs[:, 1] < _FIRST_PROBE] for pairs in changes))
