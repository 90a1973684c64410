"""Group memberships, and the links that follow from them.

Two regions are linked for a group while each owns a member. Each change is queued for both, with
the tick from which it holds, and is sent again until the region confirms it. Changes to one group
take turns, by a version that it shares with the other groups of its bucket.
"""

from collections import Counter
from collections.abc import Iterable
from zlib import crc32

from cluster.store import statements as sql
from cluster.store.logic.plan import Plan

BUCKETS = 4096


class Memberships:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._moves: dict[int, tuple[int | None, int, Iterable[str] | None]] = {}

    def place(
        self, entity: int, region: int | None, tick: int, groups: Iterable[str] | None = None
    ) -> None:
        """After `tick`, `region` owns the entity, whose groups change if `groups` is given."""
        if groups is None and entity in self._moves:
            groups = self._moves[entity][2]
        self._moves[entity] = region, tick, groups

    def write(self) -> None:
        """Call it once, when the plan has placed everyone."""
        plan = self._plan
        plan.want(sql.GROUPS_OF, self._moves)
        changes: list[tuple[str, int | None, int, int]] = []
        for entity, (region, tick, groups) in self._moves.items():
            before = plan.read(sql.GROUPS_OF, entity)
            names = dict.fromkeys((name for name, _ in before) if groups is None else groups)
            after = [(name, region) for name in names]
            if before or after:
                plan.write(sql.LEAVE_GROUPS, entity)
                plan.writes[sql.JOIN_GROUP] += [(entity, *member) for member in after]
            changes += [(name, old, tick, -1) for name, old in before if (name, old) not in after]
            changes += [(*member, tick, 1) for member in after if member not in before]
        counts = self._members_by_region(name for name, *_ in changes)
        for name, region, tick, step in changes:
            if region is not None:
                counts[name][region] += step
                if counts[name][region] == max(step, 0):  # its first member, or its last
                    for peer in sorted((+counts[name]).keys() - {region}):
                        plan.write(sql.ADD_LINK, region, name, peer, int(step > 0), tick + 1)
                        plan.write(sql.ADD_LINK, peer, name, region, int(step > 0), tick + 1)

    def queue_all_links(self, region: int) -> None:
        """Queue every link of a region whose new process knows of none."""
        plan = self._plan
        plan.want(sql.GROUPS_IN, [region])
        plan.writes[sql.DELETE_LINK] += [link[-1:] for link in plan.read(sql.LINKS, region)]
        names = (name for (name,) in plan.read(sql.GROUPS_IN, region))
        for name, counts in self._members_by_region(names).items():
            for peer in sorted(counts.keys() - {region}):
                plan.write(sql.ADD_LINK, region, name, peer, 1, 0)

    def _members_by_region(self, groups: Iterable[str]) -> dict[str, Counter[int]]:
        """The plan fails if another changes one of these groups before it is committed."""
        plan, names = self._plan, dict.fromkeys(groups)
        buckets = sorted({crc32(name.encode()) % BUCKETS for name in names})
        plan.want(sql.GROUP_VERSION, buckets)
        plan.want(sql.GROUP_REGIONS, names)
        for bucket in buckets:
            [(version,)] = plan.read(sql.GROUP_VERSION, bucket) or [(0,)]
            plan.write(sql.CHANGE_GROUPS, bucket, version)
        return {name: Counter(dict(plan.read(sql.GROUP_REGIONS, name))) for name in names}
