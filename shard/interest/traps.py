"""Traps: circles around entities, and who stands in each or has passed through.

Most traps notice only a few kinds of entity, such as players. So they are not in the area of
interest, which would keep track of every neighbour. On each tick the entities that some trap
notices are sorted into cells, and each trap looks at the cells under it. It keeps only a digest of
whom it found, to tell when that has changed. One that is not inside, but near enough to have been
since the last tick, is tested along its path and the trap's.
"""

import math
from collections.abc import Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from shard.aoi.containers.id_table import hash32
from shard.aoi.rooms.rooms import Rooms, sight_table
from shard.aoi.visibility.geometry import ROUND_UP, cell_of
from shard.arrays import Flags, Floats, Ints, Records, padded
from shard.clock import GameTime
from shard.compiled import inlined, inlined_subroutine, kernel
from shard.entities.layers import Layers
from shard.entities.owned import NO_LEG
from shard.entities.table import FREE, Table
from shard.entities.updates import Updates
from shard.hashing import mixed
from shard.interest.tick_paths import JUMPED, Paths, TickPaths, first_touch, is_within
from shard.maps import MAIN, Maps, MapSettings
from shard.messages.border import Removal

TRAP = np.dtype(
    [
        ("radius", "f8"),
        ("digest", "u8"),  # of the ids inside it, or UNREAD
        ("number", "i8"),
        ("row", "i4"),  # of its entity, or -1 for a free place
        ("filter", "i4"),
    ],
    align=True,
)
UNREAD = 0

_TARGET = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "walked")),
        *((name, "i4") for name in ("row", "column", "line", "layer", "kind", "room")),
    ],
    align=True,
)

_TOUCH = np.dtype(
    [
        ("time", "f8"),  # at which the target was first inside, in this tick
        ("distance", "f8"),  # squared, at that time
        ("places", "f8", 8),  # as `first_touch` gives them
        ("row", "i8"),  # of the target
        ("trap", "i8"),  # its place among the traps that are returned
        ("passed", "?"),  # the target is no longer inside
    ],
    align=True,
)


class TrapReading(NamedTuple):
    row: int
    number: int
    touched: list[int]
    """The ids that have been inside in this tick: the earliest first, and then the nearest."""
    gone: list[int]
    """Those of them that no longer are."""


class _Cells(NamedTuple):
    """The targets of bucket b are `targets[starts[b] : starts[b + 1]]`."""

    targets: Records
    starts: Ints
    scale: float
    """Cells per unit."""
    longest: float
    """The longest path of any target."""


class Traps:
    def __init__(self, table: Table, layers: Layers, rooms: Rooms | None, paths: TickPaths) -> None:
        self._table, self._layers, self._rooms, self._paths = table, layers, rooms, paths
        self._traps: Records = np.empty(0, TRAP)
        self._places: dict[int, tuple[int, ...]] = {}
        """By an entity's row: where its traps are in `_traps`."""
        self._free: list[int] = []
        self._cell_width: float | None = None
        self._filters: Ints = np.empty(0, np.int64)
        self._has_unread = False

    @property
    def _room_sees(self) -> Flags:
        return np.ones((1, 1), np.bool_) if self._rooms is None else sight_table(self._rooms)

    def numbers(self, row: int) -> list[int]:
        return [self._traps.item(place)[2] for place in self._places.get(row, ())]

    def circles(self) -> tuple[Ints, Floats]:
        """For each trap: its entity's row, and its radius."""
        used = self._traps["row"] >= 0
        return self._traps["row"][used], self._traps["radius"][used]

    def add(self, row: int, number: int, radius: float, kinds_filter: int) -> None:
        if not self._free:
            old = len(self._traps)
            self._traps = padded(self._traps, old + 1, (0, UNREAD, 0, -1, 0))
            self._free += range(len(self._traps) - 1, old - 1, -1)
        place = self._free.pop()
        self._traps[place] = radius, UNREAD, number, row, kinds_filter
        self._places[row] = (*self._places.get(row, ()), place)
        self._cell_width, self._has_unread = None, True

    def keep_only(self, row: int, numbers: set[int]) -> None:
        for place in self._places.pop(row, ()):
            if self._traps["number"][place] in numbers:
                self._places[row] = (*self._places.get(row, ()), place)
            else:
                self._traps["row"][place], self._cell_width = -1, None
                self._free.append(place)

    def changed(self, passes: Flags, *, has_anything_changed: bool) -> Iterator[TrapReading]:
        """Read each trap that is new, has other ids inside, or has been passed through.

        `passes` says by filter and kind whether a trap notices an entity.
        """
        has_anything_changed |= self._paths.has_corners
        if not (self._places and (has_anything_changed or self._has_unread)):
            return
        table, traps, self._has_unread = self._table, self._traps, False
        if self._cell_width is None:
            used = traps[traps["row"] >= 0]
            radii = np.minimum(used["radius"], 1e9)
            self._cell_width = max(4 * math.sqrt(np.mean(radii**2)), 1e-3)
            self._filters = np.flatnonzero(np.bincount(used["filter"]))
        noticed = np.any(passes[self._filters], axis=0).take(table.kind) & ~table.unseen
        rows = np.flatnonzero(noticed & (table.role != FREE))
        rooms = np.empty(0, np.int32)
        if self._rooms is not None:
            rooms = self._rooms.locate(table.positions, table.layer)
        scene = table.id, table.kind, table.positions, table.layer, rooms
        paths = self._paths.trace()
        scale = 1 / max(self._cell_width, 2 * float(paths.lengths.max()))
        places, differs, touches = _find(traps, rows, scene, paths, passes, self._room_sees, scale)
        if not len(places):
            return
        if self._rooms is not None and touches["passed"].any():
            touches = touches[self._in_sight(self._rooms, touches, traps["row"][places])]
        ids = table.id[touches["row"]]
        order = np.lexsort((ids, touches["distance"], touches["time"], touches["trap"]))
        ends = np.bincount(touches["trap"], minlength=len(places)).cumsum().tolist()
        ranked, passed = ids[order].tolist(), touches["passed"][order].tolist()
        for place, is_new, start, end in zip(
            places.tolist(), differs.tolist(), [0, *ends], ends, strict=False
        ):
            touched = ranked[start:end]
            gone = [*compress(touched, passed[start:end])]
            if is_new or gone:
                _, _, number, row, _ = traps.item(place)
                yield TrapReading(row, number, touched, gone)

    def _in_sight(self, rooms: Rooms, touches: Records, owners: Ints) -> Flags:
        """A pass counts if the two rooms saw each other as it began, or at its closest."""
        table, in_sight = self._table, ~touches["passed"]
        passing = touches[touches["passed"]]
        rows = np.tile(np.column_stack((owners[passing["trap"]], passing["row"])), 2).ravel()
        points = np.column_stack((passing["places"].reshape(-1, 2), table.positions[rows, 2]))
        pairs = rooms.locate(points, table.layer[rows]).reshape(-1, 2, 2)
        in_sight[touches["passed"]] = self._room_sees[pairs[..., 0], pairs[..., 1]].any(axis=1)
        return np.asarray(in_sight)

    def covers(self, row: int, number: int, removal: Removal) -> bool:
        """Whether an entity was inside this trap as it ended."""
        place = self._places[row][self.numbers(row).index(number)]
        own, layer, end = self._table.positions[row], self._table.layer[row], removal.position
        last = removal.visibility
        if self._layers.number(last.zone, last.layer) != layer or not last.seen:
            return False
        rooms = (0, 0) if self._rooms is None else self._rooms.locate([own, end], [layer, layer])
        is_inside = math.dist(own[:2], end[:2]) <= self._traps["radius"][place]
        return bool(is_inside and self._room_sees[rooms[0], rooms[1]])


def warm_up() -> None:
    table = Table()
    paths = TickPaths(table, Updates(), GameTime(1.0, 0), 1.0)
    traps = Traps(table, Layers(table, Maps([MapSettings(MAIN.map, 1, 1)])), None, paths)
    traps.add(table.add(1, FREE, NO_LEG, 0.0), 1, 1.0, 0)
    list(traps.changed(np.ones((1, 1), np.bool_), has_anything_changed=True))


@kernel
def _find(
    traps: Records,
    rows: Ints,
    scene: tuple[Ints, Ints, Floats, Ints, Any],
    paths: Paths,
    passes: Flags,
    room_sees: Flags,
    scale: float,
) -> tuple[Ints, Flags, Records]:
    """Return the traps that have something to report, which have other ids inside, and _TOUCHes."""
    ids, _, positions, layers, rooms = scene
    cells = _sorted_into_cells(rows, scene, paths.lengths, scale)
    places, differs = np.empty(len(traps), np.int64), np.empty(len(traps), np.bool_)
    near, touches = np.empty(len(rows), np.int64), np.empty(len(rows), _TOUCH)
    scratch = np.zeros(8)
    changed = end = 0
    for place in range(len(traps)):
        trap, row = traps[place], traps[place].row
        if row < 0:
            continue
        owner = row, layers[row], rooms[row] if len(rooms) else 0
        centre = positions[row, 0], positions[row, 1], paths.lengths[row]
        found = _look_under(cells, trap, centre, owner, passes, near)
        digest, count, was_passed = np.uint64(1), 0, False
        for at in range(found):
            target = cells.targets[near[at]]
            is_inside = is_within(target.x - centre[0], target.y - centre[1], trap.radius)
            if is_inside and room_sees[owner[2], target.room]:
                digest += mixed(ids[target.row], 1) << np.uint64(1)  # odd, so never UNREAD
                near[count], count = target.row, count + 1
            elif (
                min(centre[2], target.walked) != JUMPED
                and centre[2] + target.walked > 0
                and first_touch(paths, row, target.row, trap.radius, scratch) < math.inf
            ):
                near[count], count, was_passed = ~target.row, count + 1, True
        if digest != trap.digest or was_passed:
            if end + count > len(touches):
                touches = np.concatenate((touches, touches))
            for at in range(count):
                touches[end + at].trap = changed
                _describe(touches[end + at], paths, row, near[at], trap.radius, scratch)
            places[changed], differs[changed] = place, digest != trap.digest
            trap.digest, end, changed = digest, end + count, changed + 1
    return places[:changed], differs[:changed], touches[:end]


@inlined_subroutine
def _describe(touch: Any, paths: Paths, row: int, found: int, radius: float, at: Floats) -> None:
    """`found` is the target's row, or the complement of that if it has passed."""
    other = max(found, ~found)
    touch.row, touch.passed, touch.time = other, found < 0, paths.now
    at[0], at[1] = paths.ends[row, 0], paths.ends[row, 1]
    at[2], at[3] = paths.ends[other, 0], paths.ends[other, 1]
    if min(paths.lengths[row], paths.lengths[other]) != JUMPED:
        touch.time = min(first_touch(paths, row, other, radius, at), paths.now)
    touch.distance = (at[2] - at[0]) ** 2 + (at[3] - at[1]) ** 2
    for part in range(8):
        touch.places[part] = at[part]


@inlined
def _sorted_into_cells(
    rows: Ints, scene: tuple[Ints, Ints, Floats, Ints, Any], lengths: Floats, scale: float
) -> _Cells:
    _, kinds, positions, layers, rooms = scene
    size = 64
    while size < 4 * len(rows):
        size *= 2
    longest = 0.0
    for row in rows:
        longest = max(longest, lengths[row])
    cells = _Cells(np.empty(len(rows), _TARGET), np.zeros(size + 1, np.int64), scale, longest)
    for row in rows:
        column, line = cell_of(positions[row, 0], scale), cell_of(positions[row, 1], scale)
        cells.starts[_bucket(size, column, line, layers[row])] += 1
    for bucket in range(size):
        cells.starts[bucket + 1] += cells.starts[bucket]
    for row in rows:
        x, y = positions[row, 0], positions[row, 1]
        column, line = cell_of(x, scale), cell_of(y, scale)
        bucket = _bucket(size, column, line, layers[row])
        cells.starts[bucket] -= 1
        target = cells.targets[cells.starts[bucket]]
        target.x, target.y, target.column, target.line = x, y, column, line
        target.row, target.layer, target.kind = row, layers[row], kinds[row]
        target.walked = lengths[row]
        target.room = rooms[row] if len(rooms) else 0
    return cells


@inlined_subroutine
def _look_under(
    cells: _Cells,
    trap: Any,
    centre: tuple[float, float, float],
    owner: tuple[int, int, int],
    passes: Flags,
    near: Ints,
) -> int:
    """Put the places of the targets that may have touched a trap into `near`, and count them."""
    (x, y, walked), scale, count = centre, cells.scale, 0
    reach = (trap.radius + max(walked, 0.0) + cells.longest) * ROUND_UP
    left, right = cell_of(x - reach, scale), cell_of(x + reach, scale)
    low, high = cell_of(y - reach, scale), cell_of(y + reach, scale)
    if (right - left + 1) * (high - low + 1) > len(cells.targets):
        for at in range(len(cells.targets)):
            near[count] = at
            count += _may_touch(trap, centre, owner, passes, cells.targets[at])
        return count
    for line in range(low, high + 1):
        for column in range(left, right + 1):
            bucket = _bucket(len(cells.starts) - 1, column, line, owner[1])
            for at in range(cells.starts[bucket], cells.starts[bucket + 1]):
                target = cells.targets[at]
                in_cell = target.column == column and target.line == line
                if in_cell and _may_touch(trap, centre, owner, passes, target):
                    near[count] = at
                    count += 1
    return count


@inlined_subroutine
def _may_touch(
    trap: Any,
    centre: tuple[float, float, float],
    owner: tuple[int, int, int],
    passes: Flags,
    target: Any,
) -> bool:
    reach = (trap.radius + max(centre[2], 0.0) + max(target.walked, 0.0)) * ROUND_UP
    dx, dy = target.x - centre[0], target.y - centre[1]
    if dx * dx + dy * dy > reach * reach:
        return False
    is_other = target.layer == owner[1] and target.row != owner[0]
    return bool(is_other and passes[trap.filter, target.kind])


@inlined
def _bucket(size: int, column: int, line: int, layer: int) -> int:
    return (hash32((layer << 32) + line) + column) & (size - 1)
