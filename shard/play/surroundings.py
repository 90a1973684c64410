"""Answers game code's questions about what is near, from the previous tick, ghosts included."""

from functools import cache
from typing import Any

import numpy as np

from shard.arrays import Ints
from shard.entities.population import Population
from shard.entities.resident import OFF_MAP, Resident
from shard.game.entity_view import entity_view
from shard.game.values import unpack
from shard.messages.border import Snapshot
from shard.region_map import Rect


class Surroundings:
    def __init__(self, population: Population) -> None:
        self.terrain = population.terrain
        self.walks = population.walks
        self._population = population
        self._table = population.table
        self._of_class = cache(
            lambda cls: np.array([issubclass(kind.cls, cls) for kind in population.rules.kinds])
        )

    def around(
        self, resident: Resident, radius: float | None, cls: type, count: int | None
    ) -> list[Any]:
        """Nearest first, and then by id."""
        centre, table = self._centre(resident), self._table
        radius = min(self._population.settings.view.reach, 1e9) if radius is None else radius
        self._check_reach(radius)
        space, layer = self._population.sight.space, self._layer(resident)
        rows = self._chosen(resident, space.within(centre, radius, layer=layer), cls)
        distances = ((table.positions[rows, :2] - centre) ** 2).sum(axis=1)
        return self._views_of(rows[np.lexsort((table.id[rows], distances))[:count]])

    def inside(self, resident: Resident, area: Rect, cls: type) -> list[Any]:
        """By id."""
        x, y = self._centre(resident)
        self._check_reach(float(np.abs(np.array(area) - (x, y, x, y)).max()), slack=1e-7)
        space, layer = self._population.sight.space, self._layer(resident)
        rows = self._chosen(resident, space.in_rectangle(area[:2], area[2:], layer=layer), cls)
        return self._views_of(rows[np.argsort(self._table.id[rows])])

    def near(self, resident: Resident, entity: int, cls: type) -> Any:
        """The entity if `around` would find it at full reach, or else None."""
        table, sight = self._table, self._population.sight
        row = table.last_row_of(entity)
        if not sight.holds(row) or not len(self._chosen(resident, np.array([row]), cls)):
            return None
        offset = table.positions[row, :2] - self._centre(resident)
        in_reach = np.hypot(*offset) <= self._population.settings.view.reach
        found = (
            in_reach and table.layer[row] == self._layer(resident) and sight.visibility_of(row).seen
        )
        return self.view_of(entity, table.snapshot(row)) if found else None

    def sees(self, resident: Resident, entity: int) -> bool:
        return type(entity) is int and entity in self._population.sight.seen_by(resident.row)

    def watched(self, resident: Resident) -> bool:
        return resident.row != OFF_MAP and bool(self._table.watched[resident.row])

    def view_of(self, entity: int, snapshot: Snapshot) -> Any:
        population = self._population
        return entity_view(
            population.rules.kinds[snapshot.kind],
            entity,
            lambda: unpack(b"\x92" + snapshot.state)[1],
            place=snapshot.position,
            velocity=snapshot.velocity,
            now=population.moment.now,
            game=population.game,
        )

    def _centre(self, resident: Resident) -> tuple[float, float]:
        population = self._population
        if resident.row != OFF_MAP:
            return population.table.leg(resident.row).at(population.moment.before)
        return resident.leg.at(population.moment.before)

    def _layer(self, resident: Resident) -> int:
        return self._population.focus.layer_of(resident)

    def _check_reach(self, reach: float, slack: float = 0.0) -> None:
        """`slack` is for rounding. The halo has room for it."""
        limit = self._population.settings.view.reach
        if not 0 <= reach <= limit + slack:
            raise ValueError(
                f"a query reaches from 0 to the world's leave radius, {limit:g}, not {reach:g}"
            )

    def _chosen(self, resident: Resident, rows: Ints, cls: type) -> Ints:
        table = self._table
        chosen: Ints = rows[self._of_class(cls)[table.kind[rows]] & (table.id[rows] != resident.id)]
        return chosen

    def _views_of(self, rows: Ints) -> list[Any]:
        ids, snapshot = self._table.id[rows].tolist(), self._table.snapshot
        return list(map(self.view_of, ids, map(snapshot, rows.tolist())))
