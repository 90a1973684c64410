"""Where each row has stood on the last few ticks, so that a command can be judged as of then.

A row's *trail* goes wherever the entity does: with a handoff, and to each region that starts to
mirror it. So every region that has an entity has the same trail for it.

Invariant: a trail has the positions of the ticks from SINCE to RECORDED, or the newest of them that
fit, each at its number modulo the number of slots. It starts over when the entity appears,
teleports or changes how it hides, so nothing is known of it from before that.
"""

import math
import zlib
from collections.abc import Collection, Mapping

import numpy as np
from msgspec import msgpack

from shard.arrays import Bytes, Flags, Floats, Ints, padded, unpacked
from shard.clock import GameTime
from shard.compiled import brief, in_place, inlined_subroutine
from shard.entities.owned import OwnedEntity
from shard.entities.parts import Adoption, EntityPart
from shard.entities.table import FREE, GHOST, OWNED, Table
from shard.region_map import NOWHERE, Rect
from shard.settings import WorldSettings
from shard.views import PLAIN, Visibility

ID, SINCE, RECORDED, HIDING, SLOTS = range(5)
"""The columns of a trail. From SLOTS on, each slot has an x and a y."""

_NEVER = -1


def _hiding_digest(visibility: Visibility) -> int:
    traits = visibility.zone, visibility.layer, visibility.seen, visibility.stealth
    return zlib.crc32(msgpack.encode(traits))


_IN_THE_OPEN = _hiding_digest(PLAIN)


class History(EntityPart):
    """With a `max_rewind` of 0 it keeps nothing."""

    def __init__(self, table: Table, settings: WorldSettings, time: GameTime) -> None:
        self._table, self._time, self._reach = table, time, settings.rewind_reach
        self.ticks = settings.max_rewind * settings.tick_rate
        """How far back it reaches."""
        self.newest = time.tick
        """The tick that it has last recorded."""
        self.trails: Floats = np.empty((0, SLOTS + 2 * (math.ceil(self.ticks) + 1)))
        self._hiding: Ints = np.empty(0, np.int64)

    def start_over(self, rows: Collection[int]) -> None:
        if self.ticks and rows:
            self._fit()
            self.trails[[*rows], RECORDED] = _NEVER

    def record(self, visibilities: Mapping[int, Visibility]) -> None:
        """Call it once every row is where it is on this tick, with the changed `visibilities`."""
        table, self.newest = self._table, self._time.tick
        if self.ticks:
            self._fit()
            for row, visibility in visibilities.items():
                self._hiding[row] = _hiding_digest(visibility) ^ _IN_THE_OPEN
            columns = table.id, table.role, table.positions, table.visibility, self._hiding
            _record(self.trails, columns, self.newest)

    def position_at(self, row: int, tick: float) -> tuple[float, float] | None:
        x, y, is_known = position_at(self.trails, row, tick)
        return (x, y) if is_known else None

    def lately_in(self, points: Floats, area: Rect) -> Ints:
        """The owned rows outside `area` that a rewind may put in it. `points` are on the plane."""
        self._fit()
        table, chosen = self._table, np.zeros(len(self._table.id), np.bool_)
        columns = table.id, table.role, table.positions, points
        _lately_in(self.trails, columns, np.array(area, np.float64), self._reach, chosen)
        return np.flatnonzero(chosen)

    def pack_rows(self, rows: Ints) -> bytes:
        self._fit()
        trails, ids = self.trails[rows], self._table.id[rows]
        trails[trails[:, ID] != ids, RECORDED] = _NEVER
        trails[:, ID] = ids
        return trails.tobytes()

    def unpack_ghosts(self, packed: bytes) -> None:
        table = self._table
        for trail in self._unpacked(packed):
            row = table.row_of.get(int(trail[ID]))
            if row is not None and table.role[row] == GHOST:
                self.trails[row] = trail

    def pack(self, owned: OwnedEntity) -> bytes:
        return self.trails[owned.row].tobytes() if self.ticks else b""

    def unpack(self, owned: OwnedEntity, packed: bytes) -> None:
        for trail in self._unpacked(packed):
            self.trails[owned.row] = trail

    def place(self, owned: OwnedEntity, adoption: Adoption) -> None:
        """Clients have been drawing one that is recovered, so it counts as having stood there."""
        if self.ticks and adoption.last_run is not None:
            self._fit()
            trail = self.trails[owned.row]
            trail[:SLOTS] = owned.id, 0, self._time.tick - 1, _NEVER
            trail[SLOTS::2], trail[SLOTS + 1 :: 2] = self._table.positions[owned.row, :2]

    def _unpacked(self, packed: bytes) -> Floats:
        """Nothing, if they are from a region with another limit."""
        self._fit()
        numbers, width = unpacked(packed, np.float64), self.trails.shape[1]
        fits = self.ticks and len(numbers) % width == 0
        return numbers.reshape(-1, width) if fits else self.trails[:0]

    def _fit(self) -> None:
        if len(self.trails) < (rows := len(self._table.id)):
            self.trails = padded(self.trails, rows, _NEVER)
            self._hiding = padded(self._hiding, rows)


def warm_up() -> None:
    history = History(Table(), WorldSettings(), GameTime(1.0, 0))
    history.record({})
    history.lately_in(np.empty((0, 3)), NOWHERE)
    position_at(np.full((1, SLOTS + 2), float(_NEVER)), 0, 0.0)


@inlined_subroutine
def _column(trails: Floats, tick: int) -> int:
    slots: int = (trails.shape[1] - SLOTS) // 2
    return SLOTS + 2 * (tick % slots)


@brief
def position_at(trails: Floats, row: int, tick: float) -> tuple[float, float, bool]:
    """Between two ticks it is on the line between their positions, as clients draw it."""
    if not trails[row, SINCE] <= tick <= trails[row, RECORDED]:
        return 0.0, 0.0, False
    first, second = _column(trails, math.floor(tick)), _column(trails, math.ceil(tick))
    x, y, share = trails[row, first], trails[row, first + 1], tick - math.floor(tick)
    return x + (trails[row, second] - x) * share, y + (trails[row, second + 1] - y) * share, True


@in_place
def _record(trails: Floats, table: tuple[Ints, Bytes, Floats, Ints, Ints], tick: int) -> None:
    ids, roles, positions, visibilities, hidings = table
    slots = (trails.shape[1] - SLOTS) // 2
    column = _column(trails, tick)
    for row in range(len(ids)):
        if roles[row] == FREE:
            trails[row, RECORDED] = _NEVER
            continue
        x, y, last = positions[row, 0], positions[row, 1], int(trails[row, RECORDED])
        hiding = hidings[row] if visibilities[row] else 0
        hides_anew = trails[row, HIDING] != hiding and trails[row, HIDING] != _NEVER
        if last == _NEVER or trails[row, ID] != ids[row] or hides_anew:
            trails[row, ID], trails[row, SINCE] = ids[row], tick
        elif last < tick - 1:  # the region has skipped ticks
            at = _column(trails, last)
            from_x, from_y = trails[row, at], trails[row, at + 1]
            for skipped in range(max(last + 1, tick - slots + 1), tick):
                at, share = _column(trails, skipped), (skipped - last) / (tick - last)
                trails[row, at] = from_x + (x - from_x) * share
                trails[row, at + 1] = from_y + (y - from_y) * share
        trails[row, RECORDED], trails[row, HIDING] = tick, hiding
        trails[row, column], trails[row, column + 1] = x, y


@in_place
def _lately_in(
    trails: Floats,
    table: tuple[Ints, Bytes, Floats, Floats],
    area: Floats,
    reach: float,
    chosen: Flags,
) -> None:
    ids, roles, positions, points = table
    slots = (trails.shape[1] - SLOTS) // 2
    for row in range(len(ids)):
        x, y = points[row, 0], points[row, 1]
        outside = max(area[0] - x, area[1] - y, x - area[2], y - area[3])
        if 0 < outside <= reach and roles[row] == OWNED and trails[row, ID] == ids[row]:
            last = int(trails[row, RECORDED])
            for tick in range(max(int(trails[row, SINCE]), last - slots + 1, 0), last + 1):
                at = _column(trails, tick)
                dx, dy = (
                    trails[row, at] - positions[row, 0],
                    trails[row, at + 1] - positions[row, 1],
                )
                chosen[row] |= max(abs(dx), abs(dy)) >= outside
