"""The plan of an area that an inspector looks at: its walls as they are now, and its rooms."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from shard.aoi.rooms.areas import EVERY_LAYER
from shard.aoi.rooms.floor_plan import Room
from shard.aoi.rooms.rooms import Rooms, rooms_with_areas
from shard.messages.survey import Area, Plan
from shard.messages.walls import BLOCK
from shard.movement.walls import Walls, cell_size
from shard.schema.encoding import pack
from shard.terrain import Terrain
from shard.terrain.changing import cells_in

MAX_SQUARES = 512
"""Along each side of a picture. A larger area is drawn with several cells to a square."""

MAX_ROOMS, MAX_CORNERS = 1000, 8000

BLOCK_WORK = BLOCK * BLOCK
"""Work is counted in cells that are read."""
EDIT_WORK = 8 * BLOCK_WORK


class WallPicture:
    """The walls of an area in squares, each 0 if free, 3 if blocked, and 1 or 2 if partly so.

    It is drawn in strips that are one block high, so that no tick has to read a whole terrain.
    """

    def __init__(self, walls: Walls, terrain: Terrain, area: Area) -> None:
        self._walls, self._terrain, self._key = walls, terrain, (area.zone, area.layer)
        column0, row0, column1, row1 = cells_in(terrain, area.bounds[:2], area.bounds[2:])
        is_empty = column0 >= column1 or row0 >= row1
        self._columns = range(0) if is_empty else range(column0 // BLOCK, -(-column1 // BLOCK))
        self._rows = range(0) if is_empty else range(row0 // BLOCK, -(-row1 // BLOCK))
        self._step = 1
        """The side of a square, in cells."""
        while BLOCK * max(len(self._columns), len(self._rows)) > MAX_SQUARES * self._step:
            self._step *= 2
        cells = self._step**2
        self._levels = np.digitize(range(cells + 1), (1, max(cells // 2, 1), cells))
        """A square's value, by how many of its cells are blocked."""
        side = BLOCK // self._step
        self._strips = np.zeros((len(self._rows), side, len(self._columns) * side // 4), np.uint8)
        """Four squares to a byte."""
        self._stale = dict.fromkeys(self._rows)
        """The rows of blocks that are to be drawn, in that order."""
        self._undrawn = len(self._rows)

    @property
    def is_whole(self) -> bool:
        return self._undrawn <= 0

    def note_edits(self) -> None:
        """Call it on every tick."""
        for block in self._walls.changed.get(self._key, ()):
            if block.row in self._rows and block.column in self._columns:
                self._stale[block.row] = None

    def draw(self, work: int) -> int:
        """Draw stale strips until that much work is done, and return what is left of it."""
        step = self._step
        while self._stale and work > 0:
            del self._stale[row := next(iter(self._stale))]
            cells, edits = self._walls.strip(self._key, row, self._columns)
            lines = cells.view(np.uint8).reshape(BLOCK // step, step, -1).sum(1, dtype=np.uint8)
            blocked = sum(lines[:, offset::step] for offset in range(step))
            fours = self._levels.take(blocked).reshape(len(lines), -1, 4)
            packed = fours[..., 0] << 6 | fours[..., 1] << 4 | fours[..., 2] << 2 | fours[..., 3]
            self._strips[row - self._rows.start] = packed
            self._undrawn -= 1
            work -= cells.size + (16 + edits) * EDIT_WORK
        return work

    def item(self) -> tuple[object, ...]:
        """As "Inspecting" in docs/reference/protocol.md defines it."""
        bounds, cell = self._terrain.bounds, cell_size(self._terrain)
        x = bounds[0] + self._columns.start * BLOCK * cell
        y = bounds[1] + self._rows.start * BLOCK * cell
        columns, rows = (len(each) * BLOCK // self._step for each in (self._columns, self._rows))
        return cell, bounds, self._step, x, y, columns, rows, self._strips.tobytes()


class PlanDrawer:
    def __init__(
        self, walls: Walls, terrain: Terrain | None, rooms: Rooms | None, area: Area
    ) -> None:
        self.picture = None if terrain is None else WallPicture(walls, terrain, area)
        listed, self._room_count = _rooms_in(rooms, area) if rooms else ([], 0)
        self._rooms = pack(listed)

    def plan(self) -> Plan | None:
        """None until all of it has been drawn once."""
        if self.picture and not self.picture.is_whole:
            return None
        walls = pack(self.picture and self.picture.item())
        digest = blake2b(walls + self._rooms, digest_size=8).digest()
        return Plan(digest, walls, self._rooms, self._room_count)


def _rooms_in(rooms: Rooms, area: Area) -> tuple[list[tuple[str, object]], int]:
    """The names and corners of the largest rooms that may touch an area, and how many may."""
    plan, boxes = rooms_with_areas(rooms)
    x0, y0, x1, y1 = area.bounds
    touches = (boxes["x0"] <= x1) & (boxes["x1"] >= x0) & (boxes["y0"] <= y1) & (boxes["y1"] >= y0)
    places = np.flatnonzero(touches & np.isin(boxes["layer"], (EVERY_LAYER, area.layer)))
    sizes = ((boxes["x1"] - boxes["x0"]) * (boxes["y1"] - boxes["y0"]))[places]
    listed: list[tuple[str, object]] = []
    corners_left = MAX_CORNERS
    for place in places[np.argsort(-sizes, kind="stable")[:MAX_ROOMS]].tolist():
        if len(corners := _corners(plan[place])) <= corners_left:
            listed.append((plan[place].name, corners))
            corners_left -= len(corners)
    return listed, len(places)


def _corners(room: Room) -> Sequence[Sequence[float]]:
    if room.rectangle is None:
        return room.polygon or ()
    x0, y0, x1, y1 = room.rectangle
    return (x0, y0), (x1, y0), (x1, y1), (x0, y1)
