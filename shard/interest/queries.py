"""Answers game code's questions about what is near, from the previous tick, ghosts included."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from shard.clock import GameTime
from shard.compiled import Direct
from shard.entities.owned import OFF_MAP, OwnedEntity
from shard.entities.table import Table
from shard.interest.area_of_interest import AreaOfInterest
from shard.interest.search import FOUND, IN_BOX, PACKED_FOUND, search
from shard.interest.view_updater import ViewUpdater
from shard.maps import Zone
from shard.messages.border import PublicState
from shard.region_map import Rect
from shard.schema.entity_view import EntityView, PartialView, shown_through
from shard.schema.errors import GameError
from shard.schema.kinds import Kinds
from shard.settings import WorldSettings

_SEARCH = Direct(search)
_NO_BOX = 0.0, 0.0, 0.0, 0.0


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
        self._reach, kinds = self._settings.view.reach, self._kinds
        self._of_class = cache(lambda cls: np.array([issubclass(kind.cls, cls) for kind in kinds]))
        self._make_room()

    def nearby(self, owned: OwnedEntity, radius: float | None, cls: type, limit: int) -> list[Any]:
        """Nearest first, and then by id."""
        if radius is None:
            radius = min(self._reach, 1e9)
        elif not 0 <= radius <= self._reach:
            self._check_reach(radius)
        box = 2 * self._centre(owned) if owned.row == OFF_MAP else _NO_BOX
        return self._search(owned, cls, box, float(radius), limit)

    def in_rectangle(self, owned: OwnedEntity, area: Rect, cls: type) -> list[Any]:
        """By id."""
        (x, y), (x0, y0, x1, y1) = self._centre(owned), map(float, area)
        reaches = abs(x0 - x), abs(y0 - y), abs(x1 - x), abs(y1 - y)
        self._check_reach(math.nan if math.isnan(sum(reaches)) else max(reaches), slack=1e-7)
        if x0 > x1 or y0 > y1:
            raise ValueError(f"low {area[:2]} and high {area[2:]} must have low <= high")
        return self._search(owned, cls, (x0, y0, x1, y1), IN_BOX, len(self._table.id))

    def find(self, owned: OwnedEntity, entity: int, cls: type) -> Any:
        """The entity if `nearby` would find it at full reach, or else None."""
        table, aoi = self._table, self._aoi
        row = table.last_row_of(entity)
        if not aoi.holds(row) or entity == owned.id or not aoi.visibility_of(row).seen:
            return None
        shown = table.snapshot(row)
        in_reach = math.dist(shown.position[:2], self._centre(owned)) <= self._reach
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

    def _make_room(self) -> None:
        table = self._table
        self._columns = (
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
            entities, cells, slots, self._columns, self._of_class(cls), owned.id, owned.row,
            time.before, box, radius, self._views.layer_of(owned), limit, self._heap, self._found,
        )
        # fmt: on
        views: list[Any] = []
        if count:
            results = PACKED_FOUND.iter_unpack(self._found_bytes[: count * PACKED_FOUND.size])
            kinds, states, now, game = self._kinds, table.states, time.now, self._game
            for entity, kind, start, end, x, y, z, vx, vy, facing in results:
                state = states[start:end].tobytes()
                view = EntityView(
                    entity, kinds[kind], state, (x, y, z), (vx, vy), facing, now, game
                )
                views.append(shown_through(view))
        return views

    def _centre(self, owned: OwnedEntity) -> tuple[float, float]:
        leg = owned.leg if owned.row == OFF_MAP else self._table.leg(owned.row)
        return leg.at(self._time.before)

    def _check_reach(self, reach: float, slack: float = 0.0) -> None:
        """`slack` is for rounding. The halo has room for it."""
        if not 0 <= reach <= self._reach + slack:
            limit = f"the world's leave radius, {self._reach:g}"
            raise ValueError(f"a query reaches from 0 to {limit}, not {reach:g}")
