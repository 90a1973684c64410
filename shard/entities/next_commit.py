"""Collects what the region's next commit has to store, and hands out entity ids."""

from collections.abc import Iterable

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
        self._packed_walks: dict[int, bytes] = {}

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
        if owned.id not in self._walking:
            self._walking[owned.id] = self._time.now, owned

    def store_packed_walks(self, walks: Iterable[tuple[int, bytes]]) -> None:
        """Store these in this commit, by entity, unless it stores more of them."""
        self._packed_walks.update(walks)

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
        changed, walking, region = [*self._changed.values()], self._walking, self._region
        for entity in walking.keys() & self._changed.keys():
            del walking[entity]
        self._changed.clear()
        latest = self._time.now - (0.0 if self.stores_every_walk else WALK_SAVED_WITHIN)
        self.stores_every_walk, walkers = False, []
        for since, owned in walking.values():
            if since > latest:
                break
            walkers.append(owned)
        for owned in walkers:
            del walking[owned.id]
        for owned in changed + walkers:
            if owned.steered_by is not None:
                owned.steered_by.saved(owned.row)
        commit.records += [owned.to_record(region) for owned in changed]
        commit.walkers = [owned.id for owned in walkers]
        commit.legs = [owned.pack_motion() for owned in walkers]
        if packed := self._packed_walks:
            for entity in packed.keys() & {*commit.walkers, *[r.id for r in commit.records]}:
                del packed[entity]
            commit.walkers += packed
            commit.legs += packed.values()
            packed.clear()
        return commit

    def _forget(self, entity: int) -> None:
        self._changed.pop(entity, None)
        self._walking.pop(entity, None)
