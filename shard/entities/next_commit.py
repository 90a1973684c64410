"""Collects what the region's next commit has to store, and hands out entity ids."""

from itertools import takewhile

from shard.clock import GameTime
from shard.entities.owned import OwnedEntity
from shard.messages.storage import Commit, Record

WALK_SAVED_WITHIN = 0.9
"""Seconds from a change of course to the commit that stores it."""

ID_RESERVE = 1 << 19


class NextCommit:
    def __init__(self, region: int, epoch: int, ids: tuple[int, int], time: GameTime) -> None:
        self.draft = Commit(epoch, 0)
        """The commit so far. Entities are added to it by `close`."""
        self.stores_every_walk = False
        """For this commit only: no changed walk waits for a later one."""
        self._region = region
        self._time = time
        self._id_blocks = [range(*ids)]
        self._changed: dict[int, OwnedEntity] = {}
        self._walking: dict[int, tuple[float, OwnedEntity]] = {}

    def new_id(self) -> int:
        if not self._id_blocks[0]:
            if len(self._id_blocks) == 1:
                raise RuntimeError(f"over {ID_RESERVE} entities were spawned in one tick")
            del self._id_blocks[0]
        block = self._id_blocks[0]
        self._id_blocks[0] = block[1:]
        return block[0]

    def add_ids(self, ids: tuple[int, int]) -> None:
        self._id_blocks.append(range(*ids))

    def store(self, owned: OwnedEntity) -> None:
        self._changed[owned.id] = owned

    def store_walk(self, owned: OwnedEntity) -> None:
        """Store its walk alone, within `WALK_SAVED_WITHIN`."""
        self._walking.setdefault(owned.id, (self._time.now, owned))

    def store_last(self, record: Record) -> None:
        """Store an entity for the last time: it has a new owner, or none."""
        self._forget(record.id)
        self.draft.records.append(record)

    def delete(self, entity: int) -> None:
        self._forget(entity)
        self.draft.groups.pop(entity, None)
        self.draft.destroyed.append(entity)

    def close(self) -> Commit:
        commit, self.draft = self.draft, Commit(self.draft.epoch, 0)
        commit.tick = self._time.tick
        commit.want_ids = sum(map(len, self._id_blocks)) < ID_RESERVE
        for owned in self._changed.values():
            self._walk_saved(owned)
            commit.records.append(owned.to_record(self._region))
        self._changed.clear()
        latest = self._time.now - (0.0 if self.stores_every_walk else WALK_SAVED_WITHIN)
        self.stores_every_walk = False
        for _, owned in list(takewhile(lambda walk: walk[0] <= latest, self._walking.values())):
            self._walk_saved(owned)
            commit.walkers.append(owned.id)
            commit.legs.append(owned.pack_motion())
        return commit

    def _walk_saved(self, owned: OwnedEntity) -> None:
        self._walking.pop(owned.id, None)
        if owned.steered_by is not None:
            owned.steered_by.saved(owned.row)

    def _forget(self, entity: int) -> None:
        self._changed.pop(entity, None)
        self._walking.pop(entity, None)
