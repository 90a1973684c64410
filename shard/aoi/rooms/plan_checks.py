"""Refuses rooms and doors that are each well formed, but cannot be what was meant together."""

import math
from collections.abc import Sequence

import numpy as np

from shard.aoi.containers.arrays import Floats
from shard.aoi.rooms.areas import EVERY_LAYER
from shard.aoi.rooms.floor_plan import OUTSIDE, Door, PlanError, Room, brief
from shard.aoi.rooms.outlines import distance, edges_of, encloses

_THICKEST_WALL = 0.1  # of a room's longer side


def refuse_covered_rooms(rooms: Sequence[Room]) -> None:
    """A point is in the first room that covers it, so a room inside an earlier one holds none."""
    places = [index for index, room in enumerate(rooms) if room.name != OUTSIDE]
    inside = [rooms[index] for index in places]
    outlines = [edges_of(room.outline) for room in inside]
    x0, y0, x1, y1 = np.array([_bounds(edges) for edges in outlines]).reshape(-1, 4).T
    layers = np.array([EVERY_LAYER if room.layer is None else room.layer for room in inside])
    for i, room in enumerate(inside):
        around = (x0[:i] <= x0[i]) & (y0[:i] <= y0[i]) & (x1[:i] >= x1[i]) & (y1[:i] >= y1[i])
        around &= (layers[:i] == EVERY_LAYER) | (layers[:i] == layers[i])
        for earlier in np.flatnonzero(around):
            if encloses(outlines[earlier], outlines[i]):
                name, cover = brief(room.name), brief(inside[earlier].name)
                raise PlanError(
                    f"room {name} lies wholly inside {cover}, which is listed first, so nothing "
                    f"can be in it: list {name} before {cover}, or move it",
                    "rectangle" if room.polygon is None else "polygon",
                    "room",
                    places[i],
                )


def refuse_stray_doors(rooms: Sequence[Room], doors: Sequence[Door]) -> None:
    """A door's span must be near one of its rooms. "outside" is near everything, so is ignored."""
    by_name = {room.name: room for room in rooms if room.name != OUTSIDE}
    for index, door in enumerate(doors):
        names = [name for name in door.between if name in by_name]
        if door.span is not None and not any(_is_near(door.span, by_name[name]) for name in names):
            raise PlanError(
                f"span {brief([list(post) for post in door.span])} lies far from "
                f"{' and '.join(map(brief, names))}: give the door's posts in map coordinates",
                "span",
                "door",
                index,
            )


def _is_near(span: Sequence[Sequence[float]], room: Room) -> bool:
    edges = edges_of(room.outline)
    x0, y0, x1, y1 = _bounds(edges)
    slack = max(math.dist(*span), _THICKEST_WALL * max(x1 - x0, y1 - y0))
    return any(distance(edges, *post) <= slack for post in span)


def _bounds(edges: Floats) -> list[float]:
    return [*edges[:, :2].min(axis=0), *edges[:, :2].max(axis=0)]
