"""Numbers each layer of each zone, since kernels keep entities apart by one integer.

The numbers mean something only in this region. With one map, each is the game's own layer.
"""

import numpy as np

from shard.arrays import Flags, Floats, Ints, padded
from shard.entities.owned import OwnedEntity
from shard.entities.table import FREE, Table
from shard.maps import MAIN, Maps, Zone


class Layers:
    def __init__(self, table: Table, maps: Maps) -> None:
        self.maps = maps
        self.has_one_map = len(maps) == 1
        self._table = table
        self._places = {name: place for place, name in enumerate(maps)}
        self._numbers: dict[tuple[Zone, int], int] = {}
        self._keys: dict[int, tuple[Zone, int]] = {}
        self._free: list[int] = []
        self._sweep_at = 64
        # By number:
        self.map_place: Ints = np.empty(0, np.int64)
        """Its map's place among the maps."""
        self.game_layer: Ints = np.empty(0, np.int64)
        self._is_instance: Flags = np.empty(0, np.bool_)
        self._origin: Floats = np.empty((0, 2))
        self._size: Floats = np.empty((0, 2))
        self._add(MAIN, 0)

    def number(self, zone: Zone, layer: int) -> int:
        if self.has_one_map:
            return layer
        number = self._numbers.get((zone, layer))
        return self._add(zone, layer) if number is None else number

    def is_numbered(self, zone: Zone, layer: int) -> bool:
        """It is if any row is on it."""
        return self.has_one_map or (zone, layer) in self._numbers

    def of(self, owned: OwnedEntity) -> int:
        layer: int = owned.props.get("layer", 0)
        return layer if self.has_one_map else self.number(owned.zone, layer)

    def key(self, number: int) -> tuple[Zone, int]:
        """The inverse of `number`."""
        return (MAIN, number) if self.has_one_map else self._keys[number]

    def are_instances(self, numbers: Ints) -> Flags:
        return np.zeros(len(numbers), np.bool_) if self.has_one_map else self._is_instance[numbers]

    def in_instances(self, rows: Ints) -> Flags:
        return self.are_instances(self._table.layer[rows])

    def on_plane(self) -> Floats:
        """Each row's position on the plane that regions divide, with a third column to ignore."""
        table = self._table
        if self.has_one_map:
            return table.positions
        points = np.where(self._is_instance.take(table.layer)[:, None], 0.0, table.positions)
        points[:, :2] += self._origin.take(table.layer, axis=0)
        return points

    def areas_on_plane(self, areas: Floats, numbers: Ints) -> Floats:
        """For rows of (x0, y0, x1, y1) on seamless maps: the part of each that is on its map."""
        if self.has_one_map:
            return areas
        sizes, origins = (np.tile(column[numbers], 2) for column in (self._size, self._origin))
        on_plane: Floats = np.clip(areas, 0.0, sizes) + origins
        return on_plane

    def end_tick(self) -> None:
        """Free the numbers that no row has, once there may be many."""
        if len(self._keys) >= self._sweep_at:
            used = np.unique(self._table.layer[self._table.role != FREE]).tolist()
            for number in sorted(self._keys.keys() - {0, *used}):
                del self._numbers[self._keys.pop(number)]
                self._free.append(number)
            self._sweep_at = 2 * len(self._keys) + 64

    def _add(self, zone: Zone, layer: int) -> int:
        number = self._free.pop() if self._free else len(self._keys)
        self._numbers[zone, layer], self._keys[number] = number, (zone, layer)
        if number == len(self.map_place):
            for name in ("map_place", "game_layer", "_is_instance", "_origin", "_size"):
                setattr(self, name, padded(getattr(self, name), 2 * number + 8))
        self.map_place[number], self.game_layer[number] = self._places.get(zone.map, 0), layer
        self._is_instance[number] = zone.instance is not None
        self._origin[number] = self.maps.on_plane(zone, 0.0, 0.0)
        size = self.maps.get(zone.map)
        self._size[number] = (size.width, size.height) if size else 0.0
        return number
