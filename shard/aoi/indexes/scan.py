"""The index that keeps nothing: whatever changed is checked against everyone on its layer."""

from collections.abc import Iterator

import numpy as np

from shard.aoi.containers.arrays import Slots
from shard.aoi.indexes.index import Index
from shard.aoi.indexes.spatial_hash import Neighbourhoods

_BATCH_PAIRS = 1 << 16


class Scan(Index):
    def advance(self) -> Slots:
        self._entities.reindex(self._entities.changed)
        return np.empty((0, 2), np.uint32)

    def neighbourhoods(self, slots: Slots) -> Iterator[Neighbourhoods]:
        layers, present = self._entities.rows["layer"], self._entities.present()
        present, slots = present[np.argsort(layers[present])], slots[np.argsort(layers[slots])]
        names, starts = np.unique(layers[slots], return_index=True)
        firsts = np.searchsorted(layers[present], names, "left")
        ends = np.searchsorted(layers[present], names, "right")
        for group, first, end in zip(np.split(slots, starts[1:]), firsts, ends, strict=True):
            yield from _against(group, present[first:end])


def _against(slots: Slots, everyone: Slots) -> Iterator[Neighbourhoods]:
    step = min(len(slots), _BATCH_PAIRS // (len(everyone) + 1)) or 1
    others = np.tile(everyone, step)
    bounds = np.arange(step + 1, dtype=np.int64) * len(everyone)
    for start in range(0, len(slots), step):
        yield Neighbourhoods(slots[start : start + step], bounds, others)
