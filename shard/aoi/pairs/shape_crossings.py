"""Finds the candidates that have crossed the edge of a view's shape inside its box.

An index sees only boxes. So when many entities have moved, each watcher whose view is smaller than
its box measures the members of its set that are not stable (see `speed_bound.py`). With
`entry_ticks` above 1, watchers take turns by slot, and out of turn measure only what they see.
"""

from typing import NamedTuple

import numpy as np

from shard.aoi.containers.arrays import Floats, Records, Slots
from shard.aoi.containers.intrinsics import prefetch
from shard.aoi.entities import REINDEX
from shard.aoi.pairs.speed_bound import renew_skin
from shard.aoi.visibility.geometry import CIRCLE, bits, fills_box
from shard.aoi.visibility.rules import CANDIDATE, PAIR_STATE_BITS, SEES, VISIBLE, Scene, judge
from shard.aoi.visibility.sets import Sets, prefetch_all, prefetch_end, start_of
from shard.compiled import in_place, inlined

_LOOKAHEAD = 4  # how many watchers ahead to prefetch


class TurnPlan(NamedTuple):
    stride: int  # between the slots that are looked at
    turns: int
    turn: int  # the slots that leave this remainder by `turns` look for entries
    skin: float  # the usual thickness of a new skin


@in_place
def find_shape_crossings(
    scene: Scene,
    sets: Sets,
    first: int,
    plan: TurnPlan,
    skins: Floats,
    unsure: Slots,
    stale: Slots,
) -> tuple[int, int]:
    """List (watcher, target) rows whose verdict is wrong, from slot `first` on.

    `unsure` and `stale` are longer than any set. Returns the next slot and the rows filled.
    """
    rows, count = scene.rows, 0
    for slot in range(first, len(rows), plan.stride):
        watcher = rows[slot]
        if watcher.state & REINDEX or watcher.reach < 0 or fills_box(watcher):
            continue
        header, start = sets.headers[slot], start_of(sets, slot)
        members = sets.pool[start : start + header.size]
        if count + len(members) >= len(stale):
            return slot, count
        if slot + _LOOKAHEAD * plan.stride < len(rows):
            _prefetch_unstable(sets, skins, slot + _LOOKAHEAD * plan.stride)
        if skins[slot] < 0:
            skin = plan.skin * (0.75 + (slot & 15) / 32)  # uneven, so that few run out together
            header.stable, skins[slot] = renew_skin(scene, slot, members, skin)
        members = members[header.stable :]
        if plan.turns > 1 and slot % plan.turns != plan.turn:
            members = unsure[: _select(members, SEES, unsure)]
        if watcher.shape == CIRCLE:
            members = unsure[: _select_unsure(rows, slot, members, unsure)]
        for i in range(len(members)):
            member = members[i]
            if member & CANDIDATE:
                other = member >> PAIR_STATE_BITS
                stale[count, 0], stale[count, 1] = slot, other
                count += judge(scene, slot, other, member & SEES) != member & VISIBLE
    return len(rows), count


@inlined
def _prefetch_unstable(sets: Sets, skins: Floats, slot: int) -> None:
    if skins[slot] < 0:
        prefetch_all(sets, slot)
    prefetch(sets.pool, start_of(sets, slot) + sets.headers[slot].stable)
    prefetch_end(sets, slot)


@inlined
def _select(members: Slots, bit: int, chosen: Slots) -> int:
    count = 0
    for i in range(len(members)):
        chosen[np.uint64(count)] = members[i]
        count += members[i] & bit != 0
    return count


@inlined
def _select_unsure(rows: Records, slot: int, members: Slots, unsure: Slots) -> int:
    """Keep the members whose distance alone does not confirm their verdict."""
    watcher, count = rows[slot], 0
    x, y = watcher.x, watcher.y
    enter, leave = bits(watcher.radius * watcher.radius), bits(watcher.reach * watcher.reach)
    for i in range(len(members)):
        member = members[i]
        target, was = rows[member >> PAIR_STATE_BITS], member & SEES
        dx, dy = target.x - x, target.y - y
        squared, limit = bits(dx * dx + dy * dy), enter + was * (leave - enter)  # sort like floats
        if (squared < limit) != was or squared == limit:  # on the edge, rounding may decide
            unsure[count] = member
            count += 1
    return count
