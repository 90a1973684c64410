"""Cameras, groups and fog, laid over the own views that `Ranges` keeps.

Invariant: the union, the groups' pairs and the fog are as of the last update; calls in between only
take notes. Until the first camera or group, and without fog, `Ranges` answers alone.
"""

from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike

from shard.aoi.containers.memory import Ids
from shard.aoi.extra_views.fog import Fog
from shard.aoi.extra_views.groups import Group, Groups, MemberTraits
from shard.aoi.extra_views.union import FRAMED, GROUPED, TARGET, WATCHER, Union
from shard.aoi.pairs.events import Changes, PileUpError
from shard.aoi.ranges import Ranges

_NO_IDS: Ids = np.empty(0, np.int64)
_NO_PAIRS: Ids = np.empty((0, 2), np.int64)


class ExtraViews:
    """Every id passed in is present, or was removed since the last update."""

    def __init__(self, ranges: Ranges, fog: bool) -> None:
        self._ranges = ranges
        self._foggy = self.in_use = fog
        self._union, self._fog, self.groups = Union(), Fog(), Groups()
        self._cameras: set[int] = set()
        self._had_cameras = False
        self._recruits: set[int] = set()  # whose team the fog may have wrong
        self._updating = False

    def note_added(self, ids: Ids) -> None:
        if self._foggy:
            self._recruits.update(ids.tolist())

    def note_changed(self, id: int) -> None:
        self.groups.review(id)
        if self._foggy:
            self._recruits.add(id)

    def note_removed(self, removed: Ids) -> None:
        if self.in_use:
            ids = removed.tolist()
            self._cameras.difference_update(ids)
            self._recruits.difference_update(ids)
            self.groups.remove(ids)

    def join(self, id: int, group: Group) -> None:
        self.in_use = True
        self.groups.join(id, group)

    def set_camera(self, id: int, centre: ArrayLike, half_size: ArrayLike) -> None:
        self._ranges.set_helper(id, centre, half_size, ignore_stealth=self._foggy)
        self.in_use = self._had_cameras = True
        if id not in self._cameras:
            self._cameras.add(int(id))
            self.groups.review(int(id))

    def clear_camera(self, id: int) -> None:
        self._ranges.clear_helper(id)
        self._cameras.discard(id)
        self.groups.review(int(id))

    def pairs(self, ids: Ids, side: int) -> Ids:
        """The union's rows with these ids on one side."""
        if side == WATCHER:
            own = self._ranges.visible_pairs(ids)
        else:
            own, _ = self._split(self._ranges.watcher_pairs(ids))
        if not self.in_use:
            return own
        if removed := self._ranges.removed:  # an id that is back has no part in its old pairs
            ids = ids[[id not in removed or id not in self._ranges for id in ids.tolist()]]
        extra = self._union.extra_pairs(ids, side)
        return np.concatenate([own, extra]) if len(extra) else own

    def update(self) -> Changes:
        if self._updating:
            raise RuntimeError("an earlier update was cut short, so this space must be rebuilt")
        self._updating = True
        try:
            changes = self._merged_update() if self.in_use else self._ranges.update()
        except PileUpError:
            self._updating = False
            raise
        self._updating = False
        return changes

    def _merged_update(self) -> Changes:
        ranges, groups, union = self._ranges, self.groups, self._union
        removed = np.sort(_array(ranges.removed)) if ranges.removed else _NO_IDS
        ungrouped = groups.retire(self._stale_roles()) if groups.unsettled else _NO_PAIRS
        piled_up = False
        try:
            changes = ranges.update(reserved_pairs=groups.pair_count)
        except PileUpError as error:
            changes, piled_up = error.changes, True
        (entered, framed), (left, unframed) = map(self._split, changes)
        own = Changes(entered, left)
        union.forget(removed)
        union.lose(ungrouped, GROUPED)
        union.lose(unframed, FRAMED)
        union.gain(groups.admit(ranges.max_pairs - ranges.pair_count - groups.pair_count), GROUPED)
        union.gain(framed, FRAMED)
        if self._foggy:
            self._relight(own, removed)
        changes = union.merge(own, removed, ranges.visible_pairs, self._fog.lighting, self._foggy)
        if piled_up or groups.unsettled:
            raise PileUpError(ranges.max_pairs, changes)
        return changes

    def _stale_roles(self) -> dict[int, MemberTraits]:
        ids = sorted(self.groups.stale)
        traits = self._ranges.traits(np.array(ids, np.int64))
        columns = traits.layer.tolist(), traits.has_view.tolist(), traits.seen.tolist()
        return {
            id: MemberTraits(layer, has_view or id in self._cameras, seen)
            for id, layer, has_view, seen in zip(ids, *columns, strict=True)
        }

    def _split(self, pairs: Ids) -> tuple[Ids, Ids]:
        """The rows of own views, and those of cameras with the owner as the watcher."""
        if not self._had_cameras or not len(pairs):
            return pairs, _NO_PAIRS
        by_camera = pairs[:, WATCHER] < 0
        framed = pairs.compress(by_camera, axis=0)
        framed[:, WATCHER] ^= -1
        return pairs.compress(~by_camera, axis=0), framed

    def _relight(self, own: Changes, removed: Ids) -> None:
        fog, ranges = self._fog, self._ranges
        fog.follow(own)
        if gone := set(removed.tolist()) - self._recruits:
            fog.discharge(_array(gone))
        if self._recruits:
            ids = _array(self._recruits)
            self._recruits.clear()
            self._union.touch(
                fog.enlist(ids, ranges.traits(ids).team, ranges.visible_pairs), WATCHER
            )
        self._union.touch(fog.take_flickered(), TARGET)


def _array(ids: Collection[int]) -> Ids:
    return np.fromiter(ids, np.int64, len(ids))
