"""Finds the candidates that have crossed the edge of a shape inside its box.

No index notices that, so when many have moved, every such watcher measures the members of its set
that are not stable.
With `entry_ticks` above 1, watchers take turns by slot: out of turn, only what is visible is.
"""

from typing import NamedTuple

import numpy as np

from shard.aoi.containers.memory import Floats, Records, Slots, prefetch
from shard.aoi.entities import UPROOTED
from shard.aoi.pairs.speed_bound import renew
from shard.aoi.visibility.geometry import CIRCLE, bits, fills_box
from shard.aoi.visibility.rules import CANDIDATE, PAIR_STATE_BITS, SEES, VISIBLE, Scene, judge
from shard.aoi.visibility.sets import Sets, expect_all, expect_end, start_of
from shard.compiled import in_place, inlined

_LOOKAHEAD = 4  # watchers between asking for a set and reading it


class Round(NamedTuple):
    stride: int  # between the slots that are looked at
    turns: int
    turn: int  # the slots that leave this remainder by `turns` look for entries
    skin: float  # the usual thickness of one that is renewed


@in_place
def find_stale(
    scene: Scene, sets: Sets, first: int, round: Round, skins: Floats, doubts: Slots, stale: Slots
) -> tuple[int, int]:
    """List (watcher, target) rows whose verdict is wrong, from slot `first` on.

    `doubts` and `stale` are longer than any set. Returns the next slot and the rows filled.
    """
    rows, count = scene.rows, 0
    for slot in range(first, len(rows), round.stride):
        watcher = rows[slot]
        if watcher.state & UPROOTED or watcher.reach < 0 or fills_box(watcher):
            continue
        header, start = sets.headers[slot], start_of(sets, slot)
        members = sets.pool[start : start + header.size]
        if count + len(members) >= len(stale):
            return slot, count
        if slot + _LOOKAHEAD * round.stride < len(rows):
            _expect_retest(sets, skins, slot + _LOOKAHEAD * round.stride)
        if skins[slot] < 0:
            skin = round.skin * (0.75 + (slot & 15) / 32)  # uneven, so that few run out together
            header.stable, skins[slot] = renew(scene, slot, members, skin)
        members = members[header.stable :]
        if round.turns > 1 and slot % round.turns != round.turn:
            members = doubts[: _select(members, SEES, doubts)]
        if watcher.shape == CIRCLE:
            members = doubts[: _doubt_circle(rows, slot, members, doubts)]
        for i in range(len(members)):
            member = members[i]
            if member & CANDIDATE:
                other = member >> PAIR_STATE_BITS
                stale[count, 0], stale[count, 1] = slot, other
                count += judge(scene, slot, other, member & SEES) != member & VISIBLE
    return len(rows), count


@inlined
def _expect_retest(sets: Sets, skins: Floats, slot: int) -> None:
    if skins[slot] < 0:
        expect_all(sets, slot)
    prefetch(sets.pool, start_of(sets, slot) + sets.headers[slot].stable)
    expect_end(sets, slot)


@inlined
def _select(members: Slots, bit: int, chosen: Slots) -> int:
    count = 0
    for i in range(len(members)):
        chosen[np.uint64(count)] = members[i]
        count += members[i] & bit != 0
    return count


@inlined
def _doubt_circle(rows: Records, slot: int, members: Slots, doubts: Slots) -> int:
    """Keep the members whose distance alone does not bear out their verdict."""
    watcher, count = rows[slot], 0
    x, y = watcher.x, watcher.y
    enter, leave = bits(watcher.radius * watcher.radius), bits(watcher.reach * watcher.reach)
    for i in range(len(members)):
        member = members[i]
        target, was = rows[member >> PAIR_STATE_BITS], member & SEES
        dx, dy = target.x - x, target.y - y
        squared, limit = bits(dx * dx + dy * dy), enter + was * (leave - enter)  # order as floats
        if (squared < limit) != was or squared == limit:  # on the edge, rounding may decide
            doubts[count] = member
            count += 1
    return count
