"""Groups, whose members see each other at any distance.

Invariant: a member that has a role in a group is on that group's rosters for the role's layer, as a
watcher, a target or both. The pairs returned so far, gains less losses, join each watcher to each
other target of the same rosters, and there are `pair_count` of them. A member whose roles may be
out of date is in `stale`.
"""

import reprlib
from array import array
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from shard.aoi.containers.arrays import Ids

Group = str | int


class GroupRole(NamedTuple):
    layer: int
    watches: bool
    seen: bool


def group_name(group: object) -> Group:
    if isinstance(group, str):
        return group
    if isinstance(group, int | np.integer) and not isinstance(group, bool):
        return int(group)
    raise ValueError(f"a group is named by a string or an integer, not {reprlib.repr(group)}")


class _Roster:
    """A set of ids that is also an array."""

    def __init__(self) -> None:
        self.ids = array("q")
        self._places: dict[int, int] = {}

    def add(self, id: int) -> None:
        self._places[id] = len(self.ids)
        self.ids.append(id)

    def discard(self, id: int) -> None:
        place = self._places.pop(id, None)
        if place is not None:
            last = self.ids.pop()
            if last != id:
                self.ids[place], self._places[last] = last, place


class _Pairs:
    """Rows of (watcher, target), gathered a roster at a time."""

    def __init__(self) -> None:
        self._watchers, self._targets = array("q"), array("q")

    def __len__(self) -> int:
        return len(self._watchers)

    def add(self, id: int, role: GroupRole, watchers: _Roster, targets: _Roster) -> None:
        member = array("q", [id])
        if role.watches:
            self._watchers += member * len(targets.ids)
            self._targets += targets.ids
        if role.seen:
            self._watchers += watchers.ids
            self._targets += member * len(watchers.ids)

    def rows(self) -> Ids:
        rows = np.empty((len(self), 2), np.int64)
        rows[:, 0], rows[:, 1] = self._watchers, self._targets
        return rows


class Groups:
    """Joins and leaves are only noted. An update calls `end_roles` and then `start_roles`."""

    def __init__(self) -> None:
        self.pair_count = 0
        self.stale: set[int] = set()
        self._joined: dict[int, dict[Group, None]] = {}  # in the order of joining
        self._roles: dict[int, dict[Group, GroupRole]] = {}
        self._rosters: dict[tuple[Group, int], tuple[_Roster, _Roster]] = {}
        self._removed: list[int] = []
        self._waiting: list[tuple[int, Group, GroupRole]] = []

    def of(self, id: int) -> list[Group]:
        return list(self._joined.get(id, ()))

    def join(self, id: int, group: Group) -> None:
        self._joined.setdefault(id, {})[group] = None
        self.stale.add(id)

    def leave(self, id: int, group: Group) -> None:
        if group in self._joined.get(id, ()):
            del self._joined[id][group]
            if not self._joined[id]:
                del self._joined[id]
            self.stale.add(id)

    def mark_stale(self, id: int) -> None:
        """Note that an entity's role may have changed."""
        if id in self._joined:
            self.stale.add(id)

    def remove(self, ids: list[int]) -> None:
        for id in ids:
            self._joined.pop(id, None)
        self.stale.difference_update(ids)
        self._removed += [id for id in ids if id in self._roles]

    def end_roles(self, roles: Mapping[int, GroupRole]) -> Ids:
        """End the roles that differ from those given for stale members. Returns the pairs lost."""
        lost = _Pairs()
        for id in self._removed:
            for group in list(self._roles.get(id, ())):
                self._end_role(id, group, lost)
        for id, role in roles.items():
            joined = self._joined.get(id, {})
            for group, held in list(self._roles.get(id, {}).items()):
                if held != role or group not in joined:
                    self._end_role(id, group, lost)
            kept = self._roles.get(id, {})
            self._waiting += [(id, group, role) for group in joined if group not in kept]
        self._removed.clear()
        self.stale.clear()
        self.pair_count -= len(lost)
        return lost.rows()

    def start_roles(self, room: int) -> Ids:
        """Start the new roles that fit in `room` more pairs, and return the pairs gained.

        A member with a role that does not fit stays stale.
        """
        gained = _Pairs()
        for id, group, role in self._waiting:
            rosters = self._rosters.get((group, role.layer)) or (_Roster(), _Roster())
            watchers, targets = rosters
            count = role.watches * len(targets.ids) + role.seen * len(watchers.ids)
            if count and len(gained) + count > room:
                self.stale.add(id)
            elif role.watches or role.seen:
                gained.add(id, role, watchers, targets)
                if role.watches:
                    watchers.add(id)
                if role.seen:
                    targets.add(id)
                self._rosters[group, role.layer] = rosters
                self._roles.setdefault(id, {})[group] = role
        self._waiting.clear()
        self.pair_count += len(gained)
        return gained.rows()

    @property
    def has_pending(self) -> bool:
        return bool(self.stale or self._removed)

    def _end_role(self, id: int, group: Group, lost: _Pairs) -> None:
        role = self._roles[id].pop(group)
        if not self._roles[id]:
            del self._roles[id]
        watchers, targets = self._rosters[group, role.layer]
        watchers.discard(id)
        targets.discard(id)
        lost.add(id, role, watchers, targets)
        if not watchers.ids and not targets.ids:
            del self._rosters[group, role.layer]
