"""`Rooms`: named areas, and which of them sees which.

Invariant: room 0 is OUTSIDE, everything that no area covers, and the rooms that have an area follow
in the order given. Nothing changes after construction.
"""

import difflib
from collections.abc import Collection, Iterable
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shard.aoi.arguments import one_position
from shard.aoi.containers.arrays import Flags, Records
from shard.aoi.rooms import areas
from shard.aoi.rooms.floor_plan import OUTSIDE, Door, PlanError, Room, brief, whole_number
from shard.aoi.rooms.plan_checks import refuse_covered_rooms, refuse_stray_doors
from shard.aoi.rooms.room_file import RoomFile
from shard.aoi.rooms.sight_lines import Opening, through_doors

MAX_ROOMS = 4096
_FOR_KERNELS: Final = "C", "A", "W", "E"  # a plain array: contiguous, aligned and writable


class _Shutting(NamedTuple):
    """What a plan with doors that shut needs to work its sight out again."""

    openings: tuple[Opening, ...]
    max_doors: int
    places: tuple[int, ...]
    """Of those doors among `openings`."""


class Rooms:
    """A floor plan for `Space(rooms=...)`. A bad one raises `ValueError`, naming the value.

    A point belongs to the first room listed that covers it, edges included, or else to "outside".
    A room sees itself, the rooms in its `sees`, and those that a chain of at most `max_doors` doors
    leads to, provided that one straight line passes through the chain's spans in order.
    """

    names: tuple[str, ...]
    """By room number."""
    _sees: Flags  # by the watcher's room and the target's
    _shutting: "_Shutting | None" = None

    def __init__(
        self, rooms: Iterable[Room], doors: Iterable[Door] = (), max_doors: int = 1
    ) -> None:
        rooms, doors = _listed(rooms, Room), _listed(doors, Door)
        if len(rooms) > MAX_ROOMS:
            raise ValueError(f"{len(rooms):,} rooms are too many: the limit is {MAX_ROOMS:,}")
        max_doors = whole_number(max_doors, "max_doors")
        given = set()
        for index, room in enumerate(rooms):
            if room.name in given:
                raise PlanError(f"room {brief(room.name)} is given twice", "name", "room", index)
            given.add(room.name)
        self._index_rooms(rooms)
        numbers = {name: number for number, name in enumerate(self.names)}
        openings = []
        for index, door in enumerate(doors):
            one, other = (_number(numbers, name, "door", index, "between") for name in door.between)
            openings.append((one, other, door.span))
        refuse_covered_rooms(rooms)
        refuse_stray_doors(rooms, doors)
        self._sees = self._sight(openings, max_doors)
        if places := tuple(place for place, door in enumerate(doors) if door.shuts):
            self._shutting = _Shutting(tuple(openings), max_doors, places)

    @classmethod
    def parse(cls, text: str) -> "Rooms":
        """Read the TOML of a room file. An error names the line and the value."""
        file = RoomFile(text)
        try:
            return cls(*file.plan())
        except PlanError as error:
            raise file.with_line(error) from None

    def locate(self, positions: ArrayLike, layers: ArrayLike) -> NDArray[np.int32]:
        """The room number of each row of (x, y) or (x, y, z), each on its own layer."""
        points = np.require(positions, np.float64, _FOR_KERNELS)
        levels = np.require(layers, np.int64, _FOR_KERNELS)
        if points.shape[1:] not in ((2,), (3,)) or levels.shape != points.shape[:1]:
            raise ValueError(
                "positions must have shape (n, 2) or (n, 3) and layers (n,), "
                f"not {points.shape} and {levels.shape}"
            )
        numbers = np.empty(len(points), np.int32)
        areas.locate(self._areas, points, levels, numbers)
        return numbers

    def room_at(self, position: ArrayLike, layer: int = 0) -> str:
        """The name of the room that holds a position."""
        numbers = self.locate(one_position(position), [whole_number(layer, "layer")])
        return self.names[int(numbers[0])]

    def visible_from(self, name: str) -> list[str]:
        """The names of the rooms that a room sees, its own among them."""
        if name not in self.names:
            raise KeyError(name)
        return [self.names[number] for number in np.flatnonzero(self._sees[self.names.index(name)])]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rooms) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash(self._rooms)

    def __repr__(self) -> str:
        return f"<Rooms {brief(self.names)}>"

    def __getstate__(self) -> tuple[tuple[Room, ...], bytes, _Shutting | None]:
        """Holds no arrays: they may arrive read-only, and a kernel would compile anew for those."""
        return self._rooms, np.packbits(self._sees).tobytes(), self._shutting

    def __setstate__(self, state: tuple[tuple[Room, ...], bytes, _Shutting | None]) -> None:
        self._shutting = state[2]
        self._index_rooms(state[0])
        count = len(self.names)
        bits = np.unpackbits(np.frombuffer(state[1], np.uint8), count=count * count)
        self._sees = bits.astype(np.bool_).reshape(count, count)

    def _sight(self, openings: list[Opening], max_doors: int) -> Flags:
        numbers = {name: number for number, name in enumerate(self.names)}
        sees = through_doors(len(numbers), openings, max_doors)
        for index, room in enumerate(self._rooms):
            for name in room.sees:
                sees[numbers[room.name], _number(numbers, name, "room", index, "sees")] = True
        return np.require(sees, np.bool_, _FOR_KERNELS)

    def _index_rooms(self, rooms: tuple[Room, ...]) -> None:
        self._rooms = rooms
        inside = [room for room in rooms if room.name != OUTSIDE]
        self.names = (OUTSIDE, *(room.name for room in inside))
        layers = [areas.EVERY_LAYER if room.layer is None else room.layer for room in inside]
        self._areas = areas.lay_out([room.outline for room in inside], layers)


def sight_table(rooms: Rooms) -> Flags:
    """By the watcher's room number and the target's: whether the one sees the other.

    Do not change it. Rooms whose doors shut may have a new one after each `locate`.
    """
    return rooms._sees


def rooms_with_areas(rooms: Rooms) -> tuple[list[Room], Records]:
    """All but "outside", and an `areas.AREA` for each, which has its bounding box and its layer."""
    return [room for room in rooms._rooms if room.name != OUTSIDE], rooms._areas.areas


def doors_that_shut(rooms: Rooms) -> dict[int, areas.Point]:
    """By the door's place among all doors: the middle of its span."""
    openings, _, places = rooms._shutting or ((), 0, ())
    spans = {place: span for place in places if (span := openings[place][2])}
    return {place: ((a[0] + b[0]) / 2, (a[1] + b[1]) / 2) for place, (a, b) in spans.items()}


def sight_without(rooms: Rooms, shut: Collection[int]) -> Flags:
    """The `sight_table` while these of the `doors_that_shut` are shut."""
    if rooms._shutting is None or not shut:
        return rooms._sees
    openings, max_doors, _ = rooms._shutting
    still_open = [opening for place, opening in enumerate(openings) if place not in shut]
    return rooms._sight(still_open, max_doors)


def _listed(items: Iterable[Any], kind: type) -> tuple[Any, ...]:
    listed = tuple(items) if isinstance(items, Iterable) else None
    if listed is None or not all(isinstance(item, kind) for item in listed):
        raise ValueError(f"expected a list of {kind.__name__}, not {brief(items)}")
    return listed


def _number(numbers: dict[str, int], name: str, table: str, index: int, key: str) -> int:
    if name not in numbers:
        close = difflib.get_close_matches(name, numbers, 1)
        hint = f"; did you mean {close[0]!r}?" if close else ""
        raise PlanError(f"{key} names {brief(name)}, which is not a room{hint}", key, table, index)
    return numbers[name]
