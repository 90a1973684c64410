"""Reads a room file."""

import os
import reprlib
from pathlib import Path

from cluster.config.source import Source, read_text
from cluster.errors import UserError, printable
from shard.aoi import Rooms
from shard.aoi.rooms.floor_plan import OUTSIDE, PlanError, brief
from shard.aoi.rooms.room_file import RoomFile


def load_rooms(
    path: str | os.PathLike[str], *, map_size: tuple[float, float] | None = None
) -> Rooms:
    """The rooms in a TOML file. Any fault is a `ValueError` naming the file, line and value.

    With `map_size`, the (width, height) of a map that starts at (0, 0), a room wholly off the map
    is a fault too.
    """
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"expected the path of a room file, not {reprlib.repr(path)}")
    path = Path(path)
    try:
        text = read_text(path, "room file")
        Source(str(path), text).parse()  # its syntax errors name the line and the key
        rooms = Rooms.parse(text)
        if map_size is not None:
            _refuse_rooms_off_the_map(RoomFile(text), *map_size)
        return rooms
    except UserError as error:
        raise ValueError(printable(str(error))) from None
    except ValueError as error:
        separator = "," if str(error).startswith("line ") else ":"
        raise ValueError(f"{path}{separator} {error}") from None


def _refuse_rooms_off_the_map(file: RoomFile, width: float, height: float) -> None:
    for index, room in enumerate(file.plan()[0]):
        if room.name == OUTSIDE:
            continue
        xs, ys = zip(*room.outline, strict=True)
        if max(xs) <= 0 or max(ys) <= 0 or min(xs) >= width or min(ys) >= height:
            key = "rectangle" if room.polygon is None else "polygon"
            problem = (
                f"room {brief(room.name)} with {key} {brief(getattr(room, key))} lies off the map, "
                f"which runs from (0, 0) to ({width:.10g}, {height:.10g})"
            )
            raise file.with_line(PlanError(problem, key, "room", index))
