"""Lets `shape_crossings.py` skip pairs that cannot have changed at the fastest walker's speed.

A member of a watcher's set is *stable* if its distance confirms its verdict with a margin, which is
called the watcher's *skin*, as in a Verlet list. Stable members stand at the front of the set. Each
update reduces every skin by the most that a distance can have changed, and a watcher whose skin is
used up sorts its members anew. The speed is measured, so this is exact however entities move.

Invariant: while `skins[slot] >= 0`, no distance to a stable member of that slot can carry it over
the edge of the shape by changing `skins[slot]` or less.
"""

import numpy as np

from shard.aoi.containers.arrays import Floats, Records, Slots
from shard.aoi.entities import REINDEX
from shard.aoi.visibility.geometry import CIRCLE, bits, in_shape, pick
from shard.aoi.visibility.rules import PAIR_STATE_BITS, SEES, Scene
from shard.aoi.visibility.sets import Sets, extent
from shard.compiled import in_place, inlined

NO_SKIN = -1.0
_THICKEST = 0.3  # of the reach: a skin beyond this leaves too few members stable
_UNDERFLOW = 1e-150  # lengths below this may vanish when squared


@in_place
def longest_step(rows: Records, heights: Floats, old_heights: Floats, changed: Slots) -> float:
    """An upper bound on how far any of these entities walked."""
    longest = 0
    for i in range(len(changed)):
        entity = rows[changed[i]]
        if not entity.state & REINDEX:
            dx, dy = entity.x - entity.old_x, entity.y - entity.old_y
            dz = heights[changed[i]] - old_heights[changed[i]]
            longest = max(longest, bits(dx * dx + dy * dy + dz * dz))  # these sort like floats
    return float(np.sqrt(np.int64(longest).view(np.float64))) + _UNDERFLOW


@in_place
def clear_skins(sets: Sets, skins: Floats, slots: Slots) -> None:
    """Use up the skins of these entities and of everyone in their sets."""
    for i in range(len(slots)):
        skins[slots[i]] = NO_SKIN
        for at in extent(sets, slots[i]):
            skins[sets.pool[at] >> PAIR_STATE_BITS] = NO_SKIN


@inlined
def renew_skin(scene: Scene, slot: int, members: Slots, skin: float) -> tuple[int, float]:
    """Bring the stable members to the front. Returns their count and the skin that they have."""
    watcher = scene.rows[slot]
    if not 0 < skin <= _THICKEST * watcher.reach:
        return 0, NO_SKIN
    rounding = (watcher.reach + scene.traits[slot].second_leave) * 2.0**-30 + _UNDERFLOW
    if watcher.shape == CIRCLE:
        return _partition_circle(scene.rows, slot, members, skin + rounding), skin
    return _partition_shape(scene, slot, members, skin + rounding), skin


@inlined
def _partition_circle(rows: Records, slot: int, members: Slots, margin: float) -> int:
    watcher, count = rows[slot], 0
    x, y = watcher.x, watcher.y
    inner = pick(watcher.reach > margin, watcher.reach - margin, 0.0)
    inside, outside = bits(inner * inner), bits((watcher.radius + margin) ** 2)
    for i in range(len(members)):
        member = members[i]
        target, was = rows[member >> PAIR_STATE_BITS], member & SEES
        dx, dy = target.x - x, target.y - y
        members[i], members[np.uint64(count)] = members[np.uint64(count)], member
        count += (bits(dx * dx + dy * dy) < outside + was * (inside - outside)) == was
    return count


@inlined
def _partition_shape(scene: Scene, slot: int, members: Slots, margin: float) -> int:
    """Judge each member as if it were `margin` nearer to the edge along every axis."""
    watcher, traits, count = scene.rows[slot], scene.traits[slot], 0
    for i in range(len(members)):
        member = members[i]
        other, was = member >> PAIR_STATE_BITS, member & SEES != 0
        shift = pick(was, margin, -margin)
        dx = _shifted(scene.rows[other].x - watcher.x, shift)
        dy = _shifted(scene.rows[other].y - watcher.y, shift)
        dz = _shifted(scene.heights[other] - scene.heights[slot], shift)
        first = pick(was, traits.first_leave, watcher.radius)
        second = pick(was, traits.second_leave, traits.second_radius)
        members[i], members[np.uint64(count)] = members[np.uint64(count)], member
        count += in_shape(watcher.shape, dx, dy, dz, first, second) == was
    return count


@inlined
def _shifted(offset: float, shift: float) -> float:
    distance = abs(offset) + shift
    return pick(distance > 0, distance, 0.0)
