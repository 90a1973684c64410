"""Which of this region's entities each other region needs because they share a group.

The store knows which regions own members of a group, and links each two of them from a named
tick. Both then hold the same links on every tick, so each waits for exactly the batches that come.
"""

from collections import Counter, defaultdict

import numpy as np

from shard.arrays import Ints
from shard.messages.storage import GroupLink

_NO_ROWS: Ints = np.empty(0, np.int64)


class GroupLinks:
    def __init__(self) -> None:
        self._groups_of: dict[int, tuple[str, ...]] = {}
        self._members: defaultdict[str, set[int]] = defaultdict(set)
        self._linked: defaultdict[str, set[int]] = defaultdict(set)
        self._links: Counter[int] = Counter()
        self._shared: defaultdict[int, Counter[int]] = defaultdict(Counter)
        """By region: for each row, how many of its groups are linked to that region."""
        self._rows: dict[int, Ints] = {}

    @property
    def regions(self) -> set[int]:
        """The regions that share a group with this one."""
        return set(self._links)

    def rows_for(self, region: int) -> Ints:
        if region not in self._shared:
            return _NO_ROWS
        if region not in self._rows:
            self._rows[region] = np.fromiter(self._shared[region], np.int64)
        return self._rows[region]

    def set_member(self, row: int, groups: tuple[str, ...]) -> None:
        before = self._groups_of.pop(row, ())
        if groups:
            self._groups_of[row] = groups
        for group in set(before).symmetric_difference(groups):
            _toggle(self._members, group, row)
            for region in self._linked.get(group, ()):
                self._share(region, row, 1 if group in groups else -1)

    def follow(self, links: list[GroupLink], tick: int) -> list[int]:
        """Apply the changes that are due, in order, and return their numbers."""
        done = []
        for link in links:
            if link.tick > tick:
                break
            done.append(link.number)
            if link.linked != (link.region in self._linked.get(link.group, ())):
                step = 1 if link.linked else -1
                _toggle(self._linked, link.group, link.region)
                _count(self._links, link.region, step)
                for row in self._members.get(link.group, ()):
                    self._share(link.region, row, step)
        return done

    def _share(self, region: int, row: int, step: int) -> None:
        _count(self._shared[region], row, step)
        self._rows.pop(region, None)
        if not self._shared[region]:
            del self._shared[region]


def _toggle(sets: defaultdict[str, set[int]], group: str, member: int) -> None:
    sets[group] ^= {member}
    if not sets[group]:
        del sets[group]


def _count(counter: Counter[int], key: int, step: int) -> None:
    counter[key] += step
    if not counter[key]:
        del counter[key]
