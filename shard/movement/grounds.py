"""Groups rows by the walls that they walk among, so that each group is one call of a kernel."""

from collections.abc import Callable, Iterator

import numpy as np

from shard.arrays import Flags, Ints
from shard.entities.layers import Layers
from shard.maps import MapSettings
from shard.terrain import Terrain


def by_ground(
    row_layers: Ints, layers: Layers, terrain_of: Callable[[int], Terrain | None]
) -> Iterator[tuple[Terrain | None, MapSettings, Flags]]:
    """Each terrain with its map and its rows, in the order of their first rows.

    The instances of a map share its terrain until they change it.
    """
    distinct, firsts, places = np.unique(row_layers, return_index=True, return_inverse=True)
    grounds: dict[tuple[Terrain | None, str], int] = {}
    number_of = np.empty(len(distinct), np.int64)
    for place in np.argsort(firsts).tolist():
        layer = distinct.item(place)
        key = terrain_of(layer), layers.key(layer)[0].map
        number_of[place] = grounds.setdefault(key, len(grounds))
    numbers = number_of[places]
    for (terrain, map_name), number in grounds.items():
        yield terrain, layers.maps[map_name], numbers == number
