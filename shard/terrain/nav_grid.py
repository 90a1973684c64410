"""The arrays in which the kernels keep a terrain.

The grid is cut into square *chunks*. An *area* is a set of free cells that are connected within one
chunk. Where two areas touch across the side of a chunk, some pairs of touching cells are their
*portals*. Areas that portals join, directly or not, are one *component*.

Chunks are grouped into square *sectors*. A *patch* is a set of areas that are connected within one
sector, and its *exits* are its portals that lead out of the sector. Patches hold the numbers of the
components, so that cutting a large component in two renumbers few things.

Each chunk has SLOTS rows of its own in `areas`, `portals` and `patches`. So a changed cell outdates
only the rows of its chunk and of the four beside it, the costs in and beside those, the patches of
their sectors, and the component numbers of the patches that it joins or cuts off.

A cell is an index into the grid padded to whole chunks and ringed by one cell of wall.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shard.arrays import Bytes, Flags, Ints, Records

MAX_SIDE = 4096
"""The most cells on a side of a terrain."""

CHUNK = 32
"""The side of a chunk, in cells."""

SECTOR = 16
"""The side of a sector, in chunks."""

SLOTS = 2 * CHUNK
"""The most portals in a chunk: every other cell on its four sides."""

SMALL = 256 * 256
"""A terrain of up to this many cells is searched without a corridor, so it needs no costs."""

STRAIGHT, DIAGONAL = 12, 17
"""The costs of a step."""

WALL, ENCLOSED, FIRST_LABEL = 0, 1, 2
"""A cell's label. The areas that touch no side of their chunk are all labelled ENCLOSED."""

AREA = np.dtype(
    [
        ("patch", "i4"),  # the row of its patch's first area, or 0 for an area that is ENCLOSED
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
        ("cost", "i4"),  # during a search: of the path to the goal, or 0 if none is known
        ("label", "i1"),
        ("exit", "?"),  # during a search: that path leaves this area here
        ("settled", "?"),  # during a search: no path costs less
        ("taken", "?"),  # during a search: that path is in the corridor
    ],
    align=True,
)

NO_EXIT = -1

PATCH = np.dtype(
    [
        ("component", "i4"),
        ("first_exit", "i4"),  # a row of `portals`, or NO_EXIT
        ("next_exit", "i4"),  # for the portal that has this row: the exit after it in its patch
        ("members", "i4"),  # for the component that has this number: how many patches it has
    ]
)

CHUNK_STATE = np.dtype(
    [
        ("allowed", "i8"),  # during a search: a bit for each label that is in the corridor
        ("costs", "i4"),  # where its areas' tables start in `NavGrid.costs`
        ("measured", "?"),  # those tables are filled in
    ],
    align=True,
)


class Grid(NamedTuple):
    """The part of a terrain that straight lines need."""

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
    """The width of the padded grid."""


class NavGrid(NamedTuple):
    """The arrays of path searches. A search writes to them, so only one may run at a time."""

    blocked: Flags
    cell: float
    x: float
    y: float
    exact_limit: int
    """A path of up to this cost is sought among all cells, so it is the shortest on the grid. The
    rest of such a path costs less still, so planning again never goes back to a corridor."""
    cells: Cells
    chunks: Records
    areas: Records
    portals: Records
    patches: Records
    costs: NDArray[np.int16]
    """The cost of the path, within an area, between each two of its portals."""
    scratch: Ints
    """Room for a search's heap, for the portals that it reached, and for the chunks it chose."""
    work: Ints
    """One number, to which each search adds a count of its work, in about microseconds."""
