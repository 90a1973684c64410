"""Answers game code's questions about what is near, from the previous tick, ghosts included."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from shard.arrays import Ints
from shard.clock import GameTime
from shard.entities.owned import OFF_MAP, OwnedEntity
from shard.entities.table import Table
from shard.interest.area_of_interest import AreaOfInterest
from shard.interest.view_updater import ViewUpdater
from shard.messages.border import PublicState
from shard.region_map import Rect
from shard.schema.encoding import unpack
from shard.schema.entity_view import entity_view
from shard.schema.errors import GameError
from shard.schema.kinds import Kinds
from shard.settings import WorldSettings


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

    def nearby(
        self, owned: OwnedEntity, radius: float | None, cls: type, count: int | None
    ) -> list[Any]:
        """Nearest first, and then by id."""
        centre, table = self._centre(owned), self._table
        radius = min(self._reach, 1e9) if radius is None else radius
        self._check_reach(radius)
        rows = self._aoi.space.within(centre, radius, layer=self._views.layer_of(owned))
        rows = self._others_of_class(owned, rows, cls)
        distances = ((table.positions[rows, :2] - centre) ** 2).sum(axis=1)
        return self._views_of(rows[np.lexsort((table.id[rows], distances))[:count]])

    def in_rectangle(self, owned: OwnedEntity, area: Rect, cls: type) -> list[Any]:
        """By id."""
        x, y = self._centre(owned)
        self._check_reach(float(np.abs(np.array(area) - (x, y, x, y)).max()), slack=1e-7)
        rows = self._aoi.space.in_rectangle(area[:2], area[2:], layer=self._views.layer_of(owned))
        rows = self._others_of_class(owned, rows, cls)
        return self._views_of(rows[np.argsort(self._table.id[rows])])

    def find(self, owned: OwnedEntity, entity: int, cls: type) -> Any:
        """The entity if `nearby` would find it at full reach, or else None."""
        table, aoi = self._table, self._aoi
        row = table.last_row_of(entity)
        if not aoi.holds(row) or not len(self._others_of_class(owned, np.array([row]), cls)):
            return None
        in_reach = np.hypot(*table.positions[row, :2] - self._centre(owned)) <= self._reach
        on_layer = table.layer[row] == self._views.layer_of(owned)
        found = in_reach and on_layer and aoi.visibility_of(row).seen
        return self.view_of(entity) if found else None

    def sees(self, owned: OwnedEntity, entity: int) -> bool:
        return type(entity) is int and entity in self._aoi.seen_by(owned.row)

    def watched(self, owned: OwnedEntity) -> bool:
        return owned.row != OFF_MAP and bool(self._table.watched[owned.row])

    def view_of(self, entity: int, snapshot: PublicState | None = None) -> Any:
        """A read-only object of the entity's class, from `snapshot` or else from the table."""
        shown = snapshot or self._table.snapshot(self._table.last_row_of(entity))
        return entity_view(
            self._kinds[shown.kind],
            entity,
            lambda: unpack(b"\x92" + shown.state)[1],
            place=shown.position,
            velocity=shown.velocity,
            now=self._time.now,
            game=self._game,
        )

    def departed(self, entity: int, kind: str, destroyed: bool) -> Any:
        """Like `view_of`, for an entity that has left a view. None if its class is gone."""
        try:
            return entity_view(self._kinds.named(kind), entity, None, destroyed=destroyed)
        except GameError:
            return None

    def _centre(self, owned: OwnedEntity) -> tuple[float, float]:
        leg = owned.leg if owned.row == OFF_MAP else self._table.leg(owned.row)
        return leg.at(self._time.before)

    def _check_reach(self, reach: float, slack: float = 0.0) -> None:
        """`slack` is for rounding. The halo has room for it."""
        if not 0 <= reach <= self._reach + slack:
            limit = f"the world's leave radius, {self._reach:g}"
            raise ValueError(f"a query reaches from 0 to {limit}, not {reach:g}")

    def _others_of_class(self, owned: OwnedEntity, rows: Ints, cls: type) -> Ints:
        table = self._table
        chosen: Ints = rows[self._of_class(cls)[table.kind[rows]] & (table.id[rows] != owned.id)]
        return chosen

    def _views_of(self, rows: Ints) -> list[Any]:
        ids, snapshot = self._table.id[rows].tolist(), self._table.snapshot
        return list(map(self.view_of, ids, map(snapshot, rows.tolist())))
