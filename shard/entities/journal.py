"""Step 2: what the next commit has to store."""

from itertools import takewhile

from shard.entities.resident import Resident
from shard.messages.storage import Commit, Mail, Record

WALK_SAVED_WITHIN = 0.9
"""Seconds from a change of course to the commit that stores it."""

ID_RESERVE = 1 << 19


class Journal:
    def __init__(self, region: int, epoch: int, ids: tuple[int, int]) -> None:
        self._region = region
        self._epoch = epoch
        self._id_blocks = [range(*ids)]
        self._changed: dict[int, Resident] = {}
        self._walking: dict[int, tuple[float, Resident]] = {}
        self._walks_delayed = False
        self.commit = Commit(epoch, 0)
        """The commit in the making."""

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

    def changed(self, resident: Resident) -> None:
        self._changed[resident.id] = resident

    def walked(self, resident: Resident, now: float) -> None:
        self._walking.setdefault(resident.id, (now, resident))

    def delayed_walks(self) -> None:
        """Store every walk in this commit. As stored, they would run on through an outage."""
        self._walks_delayed = True

    def regrouped(self, resident: Resident) -> None:
        self.commit.groups[resident.id] = resident.groups

    def sent(self, mail: Mail) -> None:
        self.commit.sent.append(mail)

    def destroyed(self, entity: int) -> None:
        self._forget(entity)
        self.commit.groups.pop(entity, None)
        self.commit.destroyed.append(entity)

    def gave_up(self, record: Record) -> None:
        """Store an entity for the last time: it has a new owner, or none."""
        self._forget(record.id)
        self.commit.records.append(record)

    def close(self, tick: int, now: float, *, save_every_walk: bool) -> Commit:
        commit, self.commit = self.commit, Commit(self._epoch, 0)
        commit.tick = tick
        commit.want_ids = sum(map(len, self._id_blocks)) < ID_RESERVE
        for resident in self._changed.values():
            self._walk_saved(resident)
            commit.records.append(resident.to_record(self._region))
        self._changed.clear()
        latest = now if save_every_walk or self._walks_delayed else now - WALK_SAVED_WITHIN
        self._walks_delayed = False
        for _, resident in list(takewhile(lambda walk: walk[0] <= latest, self._walking.values())):
            self._walk_saved(resident)
            commit.walkers.append(resident.id)
            commit.legs.append(resident.pack_motion())
        return commit

    def _walk_saved(self, resident: Resident) -> None:
        self._walking.pop(resident.id, None)
        if resident.steered_by is not None:
            resident.steered_by.saved(resident.row)

    def _forget(self, entity: int) -> None:
        self._changed.pop(entity, None)
        self._walking.pop(entity, None)
