"""Fog of war: which targets are lit for which team.

Invariant: `teams` maps (id, 0) to the non-zero team that an id is counted under. `lights` maps
(team, target) to the number of ids counted under that team that either are the target or see it
with their own view. An id that is removed and added again stays counted as it was until `enlist`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shard.aoi.containers.memory import Ids
from shard.aoi.containers.pair_table import (
    PairTable,
    add,
    batches,
    empty_table,
    value_of,
    with_room,
)
from shard.aoi.pairs.events import Changes
from shard.compiled import in_place, inlined


class Lighting(NamedTuple):
    teams: PairTable
    lights: PairTable


class Fog:
    def __init__(self) -> None:
        self.lighting = Lighting(empty_table(), empty_table())
        self._flickered: list[Ids] = []

    def follow(self, own: Changes) -> None:
        """Count what entered and left the entities' own views."""
        self._count(own.entered, 1)
        self._count(own.left, -1)

    def enlist(self, ids: Ids, teams: Ids, own_pairs: Callable[[Ids], Ids]) -> Ids:
        """Count distinct, present ids under these teams. Returns the ids that this changes."""
        changing = teams != self._teams(ids)
        ids, teams = ids.compress(changing), teams.compress(changing)
        if len(ids):
            pairs = np.concatenate([own_pairs(ids), ids.repeat(2).reshape(-1, 2)])
            self._count(pairs, -1)
            self._assign(ids, teams)
            self._count(pairs, 1)
        return ids

    def discharge(self, ids: Ids) -> None:
        """Stop counting distinct ids that are gone, and so see nothing."""
        self._count(ids.repeat(2).reshape(-1, 2), -1)
        self._assign(ids, np.zeros(len(ids), np.int64))

    def take_flickered(self) -> Ids:
        """The targets that a team began or ceased to light since the last call."""
        flickered, self._flickered = self._flickered, []
        return np.unique(np.concatenate(flickered)) if flickered else np.empty(0, np.int64)

    def _teams(self, ids: Ids) -> Ids:
        teams = np.empty(len(ids), np.int64)
        _read_teams(self.lighting.teams, ids, teams)
        return teams

    def _assign(self, ids: Ids, teams: Ids) -> None:
        self.lighting = Lighting(with_room(self.lighting.teams, len(ids)), self.lighting.lights)
        _write_teams(self.lighting.teams, ids, teams)

    def _count(self, pairs: Ids, amount: int) -> None:
        for batch in batches(pairs):
            teams, lights = self.lighting
            self.lighting = Lighting(teams, with_room(lights, len(batch) * (amount > 0)))
            targets = np.empty(len(batch), np.int64)
            if count := _count(self.lighting, batch, amount, targets):
                self._flickered.append(targets[:count])


@inlined
def is_lit(lighting: Lighting, watcher: int, target: int) -> bool:
    return value_of(lighting.lights, value_of(lighting.teams, watcher, 0), target) > 0


@in_place
def _read_teams(table: PairTable, ids: Ids, teams: Ids) -> None:
    for i in range(len(ids)):
        teams[i] = value_of(table, ids[i], 0)


@in_place
def _write_teams(table: PairTable, ids: Ids, teams: Ids) -> None:
    for i in range(len(ids)):
        add(table, ids[i], 0, teams[i] - value_of(table, ids[i], 0))


@in_place
def _count(lighting: Lighting, pairs: Ids, amount: int, flickered: Ids) -> int:
    count = 0
    for i in range(len(pairs)):
        team = value_of(lighting.teams, pairs[i, 0], 0)
        if team and add(lighting.lights, team, pairs[i, 1], amount):
            flickered[count] = pairs[i, 1]
            count += 1
    return count
