"""Answers game code's questions about what a shot hits, now or as a command's client saw it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shard.arrays import Floats, padded
from shard.clock import GameTime
from shard.compiled import Direct
from shard.entities.history import History
from shard.entities.owned import OwnedEntity
from shard.entities.table import Table
from shard.interest.area_of_interest import AreaOfInterest
from shard.interest.hit_search import NOW, Cone, search_cone
from shard.interest.queries import ROUNDING, GameQueries, HasView
from shard.interest.view_updater import ViewUpdater
from shard.schema.kinds import Kind, Kinds
from shard.schema.migrations import is_taken
from shard.settings import WorldSettings
from shard.stats import ShardStats
from shard.terrain import Point, Terrain, search_arrays
from shard.terrain.paths import NO_TERRAIN
from shard.views import as_radius

_SEARCH = Direct(search_cone)
_OF_ITS_KIND = -1.0


def with_rewind_if_needed(settings: WorldSettings, kinds: Kinds) -> WorldSettings:
    """A game in which nothing has a `hit_radius` pays for no history."""
    return settings if any(map(_has_radius, kinds)) else replace(settings, max_rewind=0.0)


def _has_radius(kind: Kind) -> bool:
    return not kind.is_service and is_taken(kind.cls, "hit_radius")


@dataclass
class HitQueries:
    _table: Table
    _aoi: AreaOfInterest
    _views: ViewUpdater
    _queries: GameQueries
    _history: History
    _terrain_of: Callable[[int], Terrain | None]
    _kinds: Kinds
    _settings: WorldSettings
    _stats: ShardStats
    _time: GameTime

    def __post_init__(self) -> None:
        self.drawn: tuple[int, float] | None = None
        """While a command runs: its player, and the tick that its client says it was drawing."""
        self._is_used = any(map(_has_radius, self._kinds))
        radii = [as_radius(getattr(kind.cls, "hit_radius", 0)) or 0.0 for kind in self._kinds]
        self._kind_radii, self._largest = np.array(radii, np.float64), max(radii, default=0.0)
        self._own_radii: Floats = np.empty(0)
        self._most_moved = self._settings.rewind_reach

    def record(self) -> None:
        """Call it once the table shows this tick, ghosts included, and before views are updated."""
        if not self._is_used:
            return
        table, changed = self._table, self._aoi.changed_visibilities()
        self._history.record(changed)
        self._own_radii = padded(self._own_radii, len(table.id), _OF_ITS_KIND)
        if table.added:
            self._own_radii[table.added] = _OF_ITS_KIND
        for row, visibility in changed.items():
            radius = _OF_ITS_KIND if visibility.hit_radius is None else visibility.hit_radius
            self._own_radii[row], self._largest = radius, max(self._largest, radius)

    def in_cone(
        self,
        owned: OwnedEntity,
        cls: type,
        to: Point,
        angle: float,
        rewind: bool,
        staged: HasView | None,
    ) -> list[Any]:
        queries, layer = self._queries, self._views.layer_of(owned)
        x, y = queries.centre(owned)
        dx, dy = to[0] - x, to[1] - y
        length = queries.within_reach(owned, math.hypot(dx, dy), staged, ROUNDING)
        tick = self._rewound_tick(owned) if rewind else NOW
        aim, reach = (math.atan2(dy, dx), angle / 2, length), queries.reach_of(owned) + ROUNDING
        cone = Cone(x, y, *aim, reach, tick, self._most_moved * (tick != NOW), self._largest)
        terrain = self._terrain_of(layer)
        nav = NO_TERRAIN if terrain is None else search_arrays(terrain)
        bodies = queries.of_class(cls), self._kind_radii, self._own_radii, self._history.trails
        columns, heap, found = queries.buffers()
        shape = tuple(map(float, cone))
        index = self._aoi.searchable
        count = _SEARCH.call(index, columns, bodies, nav, shape, owned.id, layer, heap, found)
        return queries.found_views(count)

    def rewound_position(self, owned: OwnedEntity, entity: int) -> Point | None:
        table, aoi, tick = self._table, self._aoi, self._rewound_tick(owned)
        row = table.last_row_of(entity)
        if not (aoi.holds(row) and (entity == owned.id or aoi.visibility_of(row).seen)):
            return None
        now: Point = table.positions.item(row, 0), table.positions.item(row, 1)
        then = now if tick == NOW else self._history.position_at(row, tick)
        if then is None or table.layer.item(row) != self._views.layer_of(owned):
            return None
        moved = max(abs(then[0] - now[0]), abs(then[1] - now[1]))
        in_reach = math.dist(then, self._queries.centre(owned)) <= self._queries.reach_of(owned)
        return then if in_reach and moved <= self._most_moved else None

    def _rewound_tick(self, owned: OwnedEntity) -> float:
        if not self._is_used:
            raise RuntimeError(
                "this world keeps no history to rewind, since no class has a hit_radius; "
                "give one to each class that can be hit, and 0 for a point"
            )
        history = self._history
        if self.drawn is None or self.drawn[0] != owned.id or not history.ticks:
            return NOW
        oldest = max(self._time.tick - 1 - history.ticks, 0.0)
        self._stats.rewinds += 1
        self._stats.limited_rewinds += self.drawn[1] < oldest
        tick = max(self.drawn[1], oldest)
        return tick if tick < history.newest else NOW
