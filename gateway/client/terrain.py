"""The part of a terrain that a client has been sent."""

from gateway.protocol.messages import TerrainEntry
from shard.messages.walls import BLOCK


class KnownTerrain:
    """The walls around the player. It never changes: a frame that brings more makes a new one."""

    def __init__(self, entry: TerrainEntry, tick: int, earlier: "KnownTerrain | None") -> None:
        assert entry.cell is not None
        self.cell = entry.cell
        self.bounds = x0, y0, x1, y1 = entry.bounds
        """(x0, y0, x1, y1) of the whole terrain."""
        self._columns, self._rows = round((x1 - x0) / self.cell), round((y1 - y0) / self.cell)
        self.changed_at = tick
        column0, row0, column1, row1 = entry.window
        xs = [min(x0 + column * BLOCK * self.cell, x1) for column in (column0, column1)]
        ys = [min(y0 + row * BLOCK * self.cell, y1) for row in (row0, row1)]
        self.known = xs[0], ys[0], xs[1], ys[1]
        """(x0, y0, x1, y1) of the part that has been sent."""
        self._blocks: dict[tuple[int, int], bytes] = {
            (column, row): bits
            for (column, row), bits in (earlier._blocks.items() if earlier else ())
            if column0 <= column < column1 and row0 <= row < row1
        }
        self._blocks |= {(column, row): bits for column, row, bits in entry.blocks}

    def is_free(self, x: float, y: float) -> bool | None:
        """None for a point of the terrain that has not been sent. All outside it is blocked."""
        x0, y0, x1, y1 = self.bounds
        if not (x0 <= x < x1 and y0 <= y < y1):
            return False
        return self.is_cell_free(int((x - x0) / self.cell), int((y - y0) / self.cell))

    def is_cell_free(self, column: int, row: int) -> bool | None:
        if not (0 <= column < self._columns and 0 <= row < self._rows):
            return False
        if (bits := self._blocks.get((column // BLOCK, row // BLOCK))) is None:
            return None
        place = row % BLOCK * BLOCK + column % BLOCK
        return not bits[place >> 3] & 0x80 >> (place & 7)
