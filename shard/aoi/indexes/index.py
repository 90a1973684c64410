"""`Index`, the base class of the indexes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from shard.aoi.containers.arrays import Slots
from shard.aoi.entities import Entities
from shard.aoi.indexes.spatial_hash import Neighbourhoods, SpatialHash


class Index(ABC):
    def __init__(self, entities: Entities) -> None:
        self._entities = entities
        self.spatial_hash = SpatialHash(entities)  # the caller advances it, right after the index

    @abstractmethod
    def advance(self) -> Slots:
        """Catch up with the changed entities, and return crossings as rows of (watcher, target).

        Whenever a target has crossed the edge of a watcher's box, either the pair is returned or
        one of the two is reindexed. The index may reindex any changed entity, and then returns no
        pair with it. It may omit pairs on different layers and, for two entities with the same
        reach, the row that has the higher slot first. The caller may overwrite the rows.
        """

    def neighbourhoods(self, slots: Slots) -> Iterator[Neighbourhoods]:
        """For each slot, at least the entities of its layer that are in its box or it in theirs.

        A slot may be empty, or unchanged. Each batch is valid until the next one is asked for.
        """
        return self.spatial_hash.neighbourhoods(slots)
