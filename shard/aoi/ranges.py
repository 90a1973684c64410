"""`Ranges`: the engine of a space, which knows who is in whose own view.

It takes the arguments that `Space` documents, and offers the layers above it three things more:

- `traits` and `positions` read many entities at once.
- `in_box` finds the entities of a box as of the last update.
- An entity may have a *helper*, a second view that sits elsewhere (`set_helper`). A helper's id is
  `~owner`, so negative. It appears as the watcher in `Changes`, `watchers` and `watcher_pairs`, and
  is never a target. No method takes that id: they take the owner's.
"""

import warnings
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shard.aoi.arguments import (
    KEEP,
    MAX_ID,
    TRAIT_LIMITS,
    id_array,
    is_id,
    one_count,
    one_id,
    one_length,
    one_position,
    position_array,
    shape_code,
    trait_array,
    view_array,
)
from shard.aoi.containers.memory import Flags, Floats, Ids, Slots
from shard.aoi.entities import PRESENT, Entities
from shard.aoi.indexes.cross_list.cross_list import CrossList
from shard.aoi.indexes.grid.nine_cells import NineCells
from shard.aoi.indexes.index import Index
from shard.aoi.indexes.locator import Locator
from shard.aoi.indexes.scan import Scan
from shard.aoi.pairs.events import Changes, PileUpError
from shard.aoi.pairs.pair_states import PAIRS
from shard.aoi.pairs.relations import AS_TARGET, AS_WATCHER, Relations
from shard.aoi.visibility.geometry import ALL, CIRCLE, RECTANGLE
from shard.aoi.visibility.reveals import Reveals
from shard.aoi.visibility.rules import HOUSED, UNSEEN
from shard.aoi_options import INDEXES, MAX_PAIRS

_BUILDERS: dict[str, Callable[[Entities], Index]] = dict(
    zip(INDEXES, (CrossList, NineCells, Scan), strict=True)
)
MAX_ENTRY_TICKS = 255


class RoomMap(Protocol):
    @property
    def _sees(self) -> Flags:
        """A square matrix, by the watcher's room and the target's. It is read once."""

    def locate(self, positions: Floats, layers: Ids, /) -> NDArray[np.int32]:
        """The room of each (x, y, z): a row of `_sees`, for a point in no room too."""


class Traits(NamedTuple):
    """A column for each trait of some entities, as of now."""

    layer: Ids
    seen: Flags
    stealth: Ids
    detection: Ids
    team: Ids
    has_view: Flags


class Ranges:
    """Keeps track of which entities each watcher has in its own view.

    Adds, moves, removals and other changes are only noted; `update` works out their net effect. A
    bad value raises `ValueError` and an unknown id `KeyError`, and either leaves everything as it
    was, in a batch too.
    """

    def __init__(
        self,
        index: str = "cross_list",
        *,
        max_radius: float | None = None,
        max_pairs: int = MAX_PAIRS,
        rooms: RoomMap | None = None,
        move_threshold: float = 0.0,
        entry_ticks: int = 1,
    ) -> None:
        if not isinstance(index, str) or index not in INDEXES:
            raise ValueError(f"unknown index {index!r}: choose from {', '.join(INDEXES)}")
        self._max_radius = None if max_radius is None else one_length(max_radius, "max_radius")
        self.max_pairs = one_count(max_pairs, 1, MAX_ID, "max_pairs")
        entry_ticks = one_count(entry_ticks, 1, MAX_ENTRY_TICKS, "entry_ticks")
        self._rooms = rooms
        self._threshold = one_length(move_threshold, "move_threshold")
        self._entities = Entities(
            self._threshold,
            None if rooms is None else np.array(rooms._sees, np.bool_, order="C"),
        )
        self._locator = Locator(self._entities)
        self._index = _BUILDERS[index](self._entities)
        self._relations = Relations(self._entities, entry_ticks)
        self._reveals = Reveals()
        self._helpers: dict[int, tuple[int, bool]] = {}  # owner's slot -> slot, ignores stealth
        self._assumed: list[Slots] = []  # rows of (watcher, target)
        self.removed: dict[int, int] = {}
        """The ids removed since the last update, each with the slot that it first had."""
        # An index that keeps a `Locator` up to date as its `locator` spares the upkeep of a second.
        self._locator = getattr(self._index, "locator", self._locator)

    def __len__(self) -> int:
        return self._entities.count - len(self._helpers)

    def __contains__(self, id: object) -> bool:
        return is_id(id) and self._entities.holds(np.array([id], np.int64))

    def add_many(
        self,
        ids: ArrayLike,
        positions: ArrayLike,
        radius: ArrayLike | None = None,
        leave_radius: ArrayLike | None = None,
        shape: str = "circle",
        *,
        layer: ArrayLike = 0,
        seen: ArrayLike = True,
        stealth: ArrayLike = 0,
        detection: ArrayLike = 0,
        team: ArrayLike = 0,
    ) -> None:
        ids, code = id_array(ids), shape_code(shape)
        traits = trait_array(len(ids), layer, seen, stealth, detection, team)
        positions = position_array(positions, len(ids))
        views = self._views(radius, leave_radius, code, len(ids))
        slots = self._entities.add(ids, positions)
        self._entities.set_view(slots, views, code)
        self._entities.set_traits(slots, traits)
        if self._rooms is not None:
            self._entities.rows["marks"][slots] |= HOUSED

    def move(self, id: int, position: ArrayLike) -> None:
        """Put an entity at a new position, near or far."""
        self._entities.move(one_id(id), one_position(position))

    def move_many(self, ids: ArrayLike, positions: ArrayLike) -> None:
        ids = id_array(ids)
        self._entities.move(ids, position_array(positions, len(ids)))

    def set_view(
        self,
        id: int,
        radius: ArrayLike | None = None,
        leave_radius: ArrayLike | None = None,
        shape: str | None = None,
    ) -> None:
        slots = self._entities.slots(one_id(id))
        code = int(self._entities.rows["shape"][slots[0]]) if shape is None else shape_code(shape)
        view = self._views(radius, leave_radius, code, 1)
        if radius is None and code != ALL:
            raise ValueError('a view needs a radius or the shape "all"; clear_view takes one away')
        self._entities.set_view(slots, view, code)

    def clear_view(self, id: int) -> None:
        slots = self._entities.slots(one_id(id))
        self._entities.set_view(slots, view_array(None, None, CIRCLE, 1), CIRCLE)

    def set_traits(
        self,
        id: int,
        *,
        layer: int | None = None,
        seen: bool | None = None,
        stealth: int | None = None,
        detection: int | None = None,
        team: int | None = None,
    ) -> None:
        """Change the traits that are given."""
        values = trait_array(1, layer, seen, stealth, detection, team, optional=True)
        slots = self._entities.slots(one_id(id))
        self._entities.set_traits(slots, values)
        if int(slots[0]) in self._helpers:
            self._follow_owner(int(slots[0]))

    def reveal_to(self, target: int, watcher: int) -> None:
        """Void a target's stealth for one watcher and its helper, until either is removed."""
        self._reveals.assign((self._slot(watcher), self._slot(target)), True)

    def conceal_from(self, target: int, watcher: int) -> None:
        """End a reveal, if there is one."""
        self._reveals.assign((self._slot(watcher), self._slot(target)), False)

    def assume_visible(self, watcher: int, targets: ArrayLike) -> None:
        """Have the next update judge `targets` by the leave radius, as if already visible.

        This carries a view over from another space. Targets that prove visible and were not are
        reported as entered, and the others are not reported.
        """
        slots = self._entities.slots(id_array(targets))
        pairs = np.empty((len(slots), 2), np.uint32)
        pairs[:, 0], pairs[:, 1] = self._slot(watcher), slots
        self._assumed.append(pairs)

    def remove_many(self, ids: ArrayLike) -> None:
        """Remove entities and their helpers. The next update reports a leave for each pair."""
        ids = id_array(ids)
        slots = self._entities.distinct_slots(ids)
        self._entities.remove(slots)
        self._reveals.forget(slots)
        for id, slot in zip(ids.tolist(), slots.tolist(), strict=True):
            self.removed.setdefault(id, slot)
        if self._helpers:
            self._drop_helpers(slots.tolist())

    def set_helper(
        self, owner: int, centre: ArrayLike, half_size: ArrayLike, ignore_stealth: bool = False
    ) -> None:
        """Give an entity a helper, or move and resize the one it has.

        A helper sees a rectangle of `half_size`, a pair, without hysteresis, whatever the height,
        the rooms, `max_radius` and `move_threshold`. It follows its owner's layer, team, detection
        and reveals by itself, and never sees its owner.
        """
        entities, slot = self._entities, self._slot(owner)
        position, view = one_position(centre), view_array(half_size, None, RECTANGLE, 1)
        if slot in self._helpers:
            slots = np.array([self._helpers[slot][0]], np.uint32)
            entities.place(slots, position)
        else:
            slots = entities.add(~one_id(owner), position, helpers=True)
            entities.traits["owner"][slots] = slot
        sizes = entities.traits[["first_leave", "second_leave"]][slots[0]].item()
        if slot not in self._helpers or sizes != tuple(view[0, 2:]):
            entities.set_view(slots, view, RECTANGLE)
        self._helpers[slot] = int(slots[0]), ignore_stealth
        self._follow_owner(slot)

    def clear_helper(self, owner: int) -> None:
        """Remove an entity's helper, if it has one."""
        self._drop_helpers([self._slot(owner)])

    @property
    def pair_count(self) -> int:
        """The pairs that counted towards `max_pairs` at the last update."""
        return int(self._relations.ledger.tally[PAIRS])

    def update(self, reserved_pairs: int = 0) -> Changes:
        """Bring every view up to date, and return what entered and left since the last update.

        Past `max_pairs` it raises `PileUpError`, which carries the changes. `reserved_pairs` are
        held elsewhere and count too.
        """
        entities, relations = self._entities, self._relations
        relations.limit(self.max_pairs, reserved_pairs)
        if self._rooms is not None and len(entities.changed):
            self._house(self._rooms)
        revealed = self._reveals.commit()
        if revealed:
            entities.scene = entities.scene._replace(reveals=self._reveals.keys)
            revealed += [(self._helpers[to][0], of) for to, of in revealed if to in self._helpers]
        relations.advance(self._index)
        if len(entities.changed) and not hasattr(self._index, "locator"):
            self._locator.advance()
        if revealed:
            relations.rejudge(np.array(revealed, np.uint32))
        if self._assumed:
            relations.rejudge(np.concatenate(self._assumed), as_visible=True)
            self._assumed.clear()
        entities.commit()
        changes = relations.take_changes()
        self.removed.clear()
        if relations.piled_up:
            raise PileUpError(self.max_pairs, changes)
        return changes

    def ids(self) -> Ids:
        ids = self._entities.rows["id"][self._entities.present()]
        return np.sort(ids[ids >= 0])

    def positions(self, ids: ArrayLike) -> Floats:
        """Rows of (x, y, z), as last given."""
        return self._entities.positions(self._entities.slots(id_array(ids)))

    def traits(self, ids: ArrayLike) -> Traits:
        slots = self._entities.slots(id_array(ids))
        rows, traits = self._entities.rows.take(slots), self._entities.traits.take(slots)
        stealth, detection, team = (
            traits[name].astype(np.int64) for name in ("stealth", "detection", "team")
        )
        layer, seen = rows["layer"].astype(np.int64), rows["marks"] & UNSEEN == 0
        return Traits(layer, seen, stealth, detection, team, rows["reach"] >= 0)

    def in_box(self, x0: float, y0: float, x1: float, y1: float, layer: int) -> tuple[Ids, Floats]:
        """The ids and (x, y, z) of the seen entities in a box, edges included, in no set order.

        All is as the last update judged it: one removed since is there, and one added is not. The
        arguments are not checked. The bounds may be infinite but not NaN.
        """
        entities, rows = self._entities, self._entities.rows
        slots = self._locator.in_box(float(x0), float(y0), float(x1), float(y1), int(layer))
        places = [rows["old_x"][slots], rows["old_y"][slots], entities.old_heights[slots]]
        return rows["id"][slots], np.column_stack(places)

    def visible_pairs(self, ids: ArrayLike) -> Ids:
        """Rows of (watcher, target) for these watchers as of the last update, in no set order."""
        return self._pairs(id_array(ids), AS_WATCHER)

    def watcher_pairs(self, ids: ArrayLike) -> Ids:
        """Rows of (watcher, target) for these targets as of the last update, in no set order."""
        return self._pairs(id_array(ids), AS_TARGET)

    def helper_pairs(self, owners: ArrayLike) -> Ids:
        """Rows of (~owner, target) as of the last update. Each owner must have a helper."""
        slots = self._entities.slots(~id_array(owners), helpers=True)
        return self._relations.pairs(slots, AS_WATCHER)

    def _pairs(self, ids: Ids, column: int) -> Ids:
        if not self.removed or self.removed.keys().isdisjoint(ids.tolist()):
            return self._relations.pairs(self._entities.slots(ids), column)
        gone = np.array([id in self.removed and id not in self for id in ids.tolist()])
        slots = np.empty(len(ids), np.uint32)
        slots[~gone] = self._entities.slots(ids[~gone])
        slots[gone] = [self.removed[id] for id in ids[gone].tolist()]
        return self._relations.pairs(slots, column)

    def _slot(self, id: int) -> int:
        return int(self._entities.slots(one_id(id))[0])

    def _views(
        self, radius: ArrayLike | None, leave_radius: ArrayLike | None, shape: int, count: int
    ) -> Floats:
        views = view_array(radius, leave_radius, shape, count, self._max_radius)
        if self._threshold and radius is not None and (views < self._threshold).any():
            warnings.warn(
                f"move_threshold {self._threshold} is larger than radius {views.min()}, "
                "so that view can miss a target right beside it",
                RuntimeWarning,
                stacklevel=4,
            )
        return views

    def _drop_helpers(self, owners: list[int]) -> None:
        slots = [self._helpers.pop(owner)[0] for owner in owners if owner in self._helpers]
        self._entities.remove(np.array(slots, np.uint32))

    def _follow_owner(self, owner: int) -> None:
        entities, (slot, ignores_stealth) = self._entities, self._helpers[owner]
        layer, traits = entities.rows["layer"][owner], entities.traits[owner]
        detection = TRAIT_LIMITS["detection"] if ignores_stealth else traits["detection"]
        values = np.array([[layer], [False], [KEEP], [detection], [traits["team"]]], np.int64)
        entities.set_traits(np.array([slot], np.uint32), values)

    def _house(self, rooms: RoomMap) -> None:
        """Find the room of whatever changed, and uproot those that are in another."""
        entities, slots = self._entities, self._entities.changed
        slots = slots[entities.rows["state"][slots] & PRESENT != 0]
        layers = entities.rows["layer"][slots].astype(np.int64)
        found = rooms.locate(entities.judged_positions(slots), layers)
        entities.uproot(slots[found != entities.traits["room"][slots]])
        entities.traits["room"][slots] = found
