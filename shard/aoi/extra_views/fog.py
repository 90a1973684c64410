"""Fog of war: which targets each team sees.

Invariant: `teams` maps (id, 0) to the non-zero team that an id is counted under. `viewers` maps
(team, target) to the number of ids counted under that team that either are the target or see it
with their own view. An id that is removed and added again stays counted as it was until
`set_teams`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shard.aoi.containers import pair_table
from shard.aoi.containers.arrays import Ids
from shard.aoi.containers.pair_table import PairTable, add, batches, value_of, with_room
from shard.aoi.pairs.events import Changes
from shard.compiled import in_place, inlined


class TeamVision(NamedTuple):
    teams: PairTable
    viewers: PairTable


class Fog:
    def __init__(self) -> None:
        self.vision = TeamVision(pair_table.empty_table(), pair_table.empty_table())
        self._changed: list[Ids] = []

    def count_changes(self, own: Changes) -> None:
        """Count what entered and left the entities' own views."""
        self._count(own.entered, 1)
        self._count(own.left, -1)

    def set_teams(self, ids: Ids, teams: Ids, own_pairs: Callable[[Ids], Ids]) -> Ids:
        """Count distinct, present ids under these teams. Returns the ids that this changes."""
        before = np.empty(len(ids), np.int64)
        _read_teams(self.vision.teams, ids, before)
        changing = teams != before
        ids, teams = ids.compress(changing), teams.compress(changing)
        if len(ids):
            pairs = np.concatenate([own_pairs(ids), ids.repeat(2).reshape(-1, 2)])
            self._count(pairs, -1)
            self._assign(ids, teams)
            self._count(pairs, 1)
        return ids

    def remove(self, ids: Ids) -> None:
        """Stop counting distinct ids that are gone, and so see nothing."""
        self._count(ids.repeat(2).reshape(-1, 2), -1)
        self._assign(ids, np.zeros(len(ids), np.int64))

    def take_changed(self) -> Ids:
        """The targets that some team began or ceased to see since the last call."""
        changed, self._changed = self._changed, []
        return np.unique(np.concatenate(changed)) if changed else np.empty(0, np.int64)

    def _assign(self, ids: Ids, teams: Ids) -> None:
        self.vision = TeamVision(with_room(self.vision.teams, len(ids)), self.vision.viewers)
        _write_teams(self.vision.teams, ids, teams)

    def _count(self, pairs: Ids, amount: int) -> None:
        for batch in batches(pairs):
            teams, viewers = self.vision
            self.vision = TeamVision(teams, with_room(viewers, len(batch) * (amount > 0)))
            targets = np.empty(len(batch), np.int64)
            if count := _count(self.vision, batch, amount, targets):
                self._changed.append(targets[:count])


@inlined
def team_sees(vision: TeamVision, watcher: int, target: int) -> bool:
    return value_of(vision.viewers, value_of(vision.teams, watcher, 0), target) > 0


@in_place
def _read_teams(table: PairTable, ids: Ids, teams: Ids) -> None:
    for i in range(len(ids)):
        teams[i] = value_of(table, ids[i], 0)


@in_place
def _write_teams(table: PairTable, ids: Ids, teams: Ids) -> None:
    for i in range(len(ids)):
        add(table, ids[i], 0, teams[i] - value_of(table, ids[i], 0))


@in_place
def _count(vision: TeamVision, pairs: Ids, amount: int, changed: Ids) -> int:
    count = 0
    for i in range(len(pairs)):
        team = value_of(vision.teams, pairs[i, 0], 0)
        if team and add(vision.viewers, team, pairs[i, 1], amount):
            changed[count] = pairs[i, 1]
            count += 1
    return count
