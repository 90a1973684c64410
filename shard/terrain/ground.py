"""The arrays in which the kernels keep a terrain.

The grid is cut into square *chunks*. An *area* is a set of free cells that are connected within one
chunk. Where two areas touch across the side of a chunk, some pairs of touching cells are their
*portals*. Areas that portals join, directly or not, are one *component*.

Each chunk has SLOTS rows of its own in `areas` and in `portals`. So a changed cell outdates only
the rows of its chunk and of the four beside it, and the component numbers of the areas that it
joins or cuts off.

A cell is an index into the grid padded to whole chunks and ringed by one cell of wall.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shard.arrays import Bytes, Flags, Ints, Records

CHUNK = 32
"""The side of a chunk, in cells."""

SLOTS = 2 * CHUNK
"""Every other cell on a chunk's four sides can be a portal."""

SMALL = 256 * 256
"""A terrain of up to this many cells is searched without a corridor, so it needs no costs."""

STRAIGHT, DIAGONAL = 12, 17
"""The costs of a step."""

WALL, ENCLOSED, FIRST_LABEL = 0, 1, 2
"""A cell's label. The areas that touch no side of their chunk are all labelled ENCLOSED."""

AREA = np.dtype(
    [
        ("component", "i4"),
        ("size", "i2"),  # in cells
        ("costs", "i2"),  # where its portals' square table starts among its chunk's costs
        ("first", "i1"),  # the slot of its first portal
        ("count", "i1"),  # of portals
    ],
    align=True,
)

PORTAL = np.dtype(
    [
        ("cell", "i4"),
        ("twin", "i4"),  # the row of the same portal in the area across the side
        ("cost", "i4"),  # during a search: of the way to the goal, or 0 if none is known
        ("label", "i1"),
        ("exit", "?"),  # during a search: that way leaves this area here
        ("settled", "?"),  # during a search: no way costs less
        ("taken", "?"),  # during a search: that way is in the corridor
    ],
    align=True,
)

CHUNK_STATE = np.dtype(
    [
        ("chosen", "i8"),  # during a search: a bit for each label that is in the corridor
        ("costs", "i4"),  # where its areas' tables start in `Ground.costs`
        ("measured", "?"),  # those tables are filled in
    ],
    align=True,
)


class Grid(NamedTuple):
    """All that straight lines need."""

    blocked: Flags
    cell: float
    x: float
    y: float


class Cells(NamedTuple):
    """What a search from cell to cell needs."""

    labels: Bytes
    marks: Bytes
    queues: Ints
    """A row for the cells reached by a straight step, and one for a diagonal step."""
    queued: Ints
    """How much of each row is in use."""
    steps: Ints
    """What a step adds to a cell, counter-clockwise from +x."""
    width: int
    """Of the padded grid."""


class Ground(NamedTuple):
    """A search leaves its notes in these arrays and then removes them, so only one runs at once."""

    blocked: Flags
    cell: float
    x: float
    y: float
    near: int
    """A way of up to this cost is sought among all cells, so it is the shortest on the grid. What
    remains of such a way is another, so planning again never goes back to a corridor."""
    cells: Cells
    chunks: Records
    areas: Records
    portals: Records
    costs: NDArray[np.int16]
    """Of the ways, within an area, between each two of its portals."""
    notes: Ints
    """Room for a search's heap, for the portals that it reached, and for the chunks it chose."""
    work: Ints
    """One number, to which each search adds a count of its work, in about microseconds."""
