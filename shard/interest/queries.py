"""Answers game code's questions about what is near, from the previous tick, ghosts included.

A query may ask for as far as its entity's view reaches. It is answered for as far as the region has
ghosts, which is less on the same ticks whatever the number of shards.
"""

import math
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

from shard.arrays import Floats, Records
from shard.clock import GameTime
from shard.compiled import Direct
from shard.entities.owned import OFF_MAP, OwnedEntity
from shard.entities.table import Table
from shard.interest.area_of_interest import AreaOfInterest
from shard.interest.search import FOUND, IN_BOX, PACKED_FOUND, Columns, search
from shard.interest.view_updater import ViewUpdater
from shard.maps import Zone
from shard.messages.border import PublicState
from shard.region_map import Rect
from shard.schema.entity_view import EntityView, PartialView, shown_through
from shard.schema.errors import GameError
from shard.schema.kinds import Kinds
from shard.settings import WorldSettings
from shard.views import View

_SEARCH = Direct(search)
_NO_BOX = 0.0, 0.0, 0.0, 0.0
_FURTHEST = 1e9
ROUNDING = 1e-7
"""The halo and the interests of far views have room for this much more."""


class HasView(Protocol):
    """An entity, or what its running handler has staged for it."""

    @property
    def view(self) -> View | None: ...


@dataclass
class GameQueries:
    _table: Table
    _aoi: AreaOfInterest
    _views: ViewUpdater
    _kinds: Kinds
    _game: object
    _settings: WorldSettings
    _time: GameTime

    def __post_init__(self) -> None:
        self._reach = self._settings.view.reach
        self.of_class = cache(partial(_kinds_of_class, self._kinds))
        self._make_room()

    def reach_of(self, owned: OwnedEntity) -> float:
        """How far from where it stood on the previous tick its queries find everyone now."""
        far = 0.0 if owned.row == OFF_MAP else self._table.reach.item(owned.row)
        return min(max(self._reach, far), _FURTHEST)

    def within_reach(
        self, owned: OwnedEntity, distance: float, staged: HasView | None = None, slack: float = 0.0
    ) -> float:
        """Cut a distance that game code asks for to `reach_of`. Refuse one past its own view."""
        if 0 <= distance <= self._reach + slack:
            return distance
        view = (staged or owned).view
        own = view.reach if view is not None else 0.0
        if not 0 <= distance <= own + slack:
            whose = "its entity's" if own > self._reach else "the world's"
            limit = f"{whose} leave radius, {max(own, self._reach):g}"
            hint = ". Give the entity a larger view to reach further" if distance > 0 else ""
            raise ValueError(f"a query reaches from 0 to {limit}, not {distance:g}{hint}")
        return min(distance, self.reach_of(owned) + slack)

    def nearby(
        self,
        owned: OwnedEntity,
        radius: float | None,
        cls: type,
        limit: int,
        staged: HasView | None = None,
    ) -> list[Any]:
        """Nearest first, and then by id."""
        if radius is None:
            radius = min(self._reach, _FURTHEST)
        elif not 0 <= radius <= self._reach:
            radius = self.within_reach(owned, radius, staged)
        box = 2 * self.centre(owned) if owned.row == OFF_MAP else _NO_BOX
        return self._search(owned, cls, box, float(radius), limit)

    def in_rectangle(
        self, owned: OwnedEntity, area: Rect, cls: type, staged: HasView | None = None
    ) -> list[Any]:
        """By id."""
        (x, y), (x0, y0, x1, y1) = self.centre(owned), map(float, area)
        reaches = abs(x0 - x), abs(y0 - y), abs(x1 - x), abs(y1 - y)
        asked = math.nan if math.isnan(sum(reaches)) else max(reaches)
        reach = self.within_reach(owned, asked, staged, ROUNDING)
        if x0 > x1 or y0 > y1:
            raise ValueError(f"low {area[:2]} and high {area[2:]} must have low <= high")
        if reach < asked:
            x0, y0 = max(x0, x - reach), max(y0, y - reach)
            x1, y1 = min(x1, x + reach), min(y1, y + reach)
            if x0 > x1 or y0 > y1:
                return []
        return self._search(owned, cls, (x0, y0, x1, y1), IN_BOX, len(self._table.id))

    def find(self, owned: OwnedEntity, entity: int, cls: type) -> Any:
        """The entity if `nearby` would find it at full reach, or else None."""
        table, aoi = self._table, self._aoi
        row = table.last_row_of(entity)
        if not aoi.holds(row) or entity == owned.id or not aoi.visibility_of(row).seen:
            return None
        shown = table.snapshot(row)
        distance = math.dist(shown.position[:2], self.centre(owned))
        in_reach = distance <= self._reach or distance <= self.reach_of(owned)
        on_layer = table.layer.item(row) == self._views.layer_of(owned)
        found = in_reach and on_layer and issubclass(self._kinds[shown.kind].cls, cls)
        return self.view_of(entity, shown) if found else None

    def sees(self, owned: OwnedEntity, entity: int) -> bool:
        return type(entity) is int and entity in self._aoi.seen_by(owned.row)

    def watched(self, owned: OwnedEntity) -> bool:
        return owned.row != OFF_MAP and bool(self._table.watched[owned.row])

    def zone_around(self, owned: OwnedEntity) -> Zone:
        """The one that it began this tick in."""
        return self._aoi.layers.key(self._views.layer_of(owned))[0]

    def view_of(self, entity: int, snapshot: PublicState | None = None) -> Any:
        """A read-only object of the entity's class, from `snapshot` or else from the table."""
        shown = snapshot or self._table.snapshot(self._table.last_row_of(entity))
        kind, motion = self._kinds[shown.kind], (shown.position, shown.velocity, shown.facing)
        return shown_through(
            EntityView(entity, kind, shown.state, *motion, self._time.now, self._game)
        )

    def departed(self, entity: int, kind: str, destroyed: bool) -> Any:
        """Like `view_of`, for an entity that has left a view. None if its class is gone."""
        try:
            known = {"destroyed": destroyed}
            return shown_through(PartialView(entity, self._kinds.named(kind), known))
        except GameError:
            return None

    def buffers(self) -> tuple[Columns, Floats, Records]:
        """For a kernel that searches: the table's columns, a heap, and room for what it finds."""
        if self._columns[6] is not self._table.state_spans:
            self._make_room()
        return self._columns, self._heap, self._found

    def _make_room(self) -> None:
        table = self._table
        self._columns: Columns = (
            *(table.id, table.kind, table.positions, table.velocities, table.facings, table.legs),
            *(table.state_spans, table.public_bytes),
        )
        # Pages that no search reaches take no memory.
        self._heap, self._found = np.empty((len(table.id), 3)), np.empty(len(table.id), FOUND)
        self._found_bytes = self._found.view(np.uint8).data

    def _search(
        self, owned: OwnedEntity, cls: type, box: tuple[float, ...], radius: float, limit: int
    ) -> list[Any]:
        table, time = self._table, self._time
        if self._columns[6] is not table.state_spans:  # the table has grown, or moved its states
            self._make_room()
        entities, cells, slots = self._aoi.searchable
        # fmt: off
        count = _SEARCH.call(
            entities, cells, slots, self._columns, self.of_class(cls), owned.id, owned.row,
            time.before, box, radius, self._views.layer_of(owned), limit, self._heap, self._found,
        )
        # fmt: on
        return self.found_views(count) if count else []

    def found_views(self, count: int) -> list[Any]:
        """Of the first that a kernel has found."""
        results = PACKED_FOUND.iter_unpack(self._found_bytes[: count * PACKED_FOUND.size])
        kinds, states, now, game = self._kinds, self._table.states, self._time.now, self._game
        views = []
        for entity, kind, start, end, x, y, z, vx, vy, facing in results:
            state = states[start:end].tobytes()
            view = EntityView(entity, kinds[kind], state, (x, y, z), (vx, vy), facing, now, game)
            views.append(shown_through(view))
        return views

    def centre(self, owned: OwnedEntity) -> tuple[float, float]:
        leg = owned.leg if owned.row == OFF_MAP else self._table.leg(owned.row)
        return leg.at(self._time.before)


def _kinds_of_class(kinds: Kinds, cls: type) -> npt.NDArray[np.bool_]:
    """For each kind, whether it is that class or a subclass."""
    try:
        return np.array([issubclass(kind.cls, cls) for kind in kinds])
    except TypeError:
        raise TypeError(
            f"a query takes the class to look for first, as in nearby(Wolf, 10), not {cls!r:.80}"
        ) from None
