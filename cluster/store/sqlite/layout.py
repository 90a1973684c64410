"""The stored region map, and the regions that come and go with it."""

import sqlite3

import msgspec
from msgspec.structs import replace

from cluster.store.limits import NOTICE_TICKS
from cluster.store.sqlite.groups import Memberships
from cluster.store.sqlite.inboxes import Inboxes
from cluster.store.sqlite.rollback import stored_generation
from shard.messages.storage import EPOCHS_PER_GENERATION
from shard.region_map import RegionMap


class Layout:
    def __init__(self, db: sqlite3.Connection, inboxes: Inboxes, groups: Memberships) -> None:
        self._db = db
        self._inboxes = inboxes
        self._groups = groups

    def is_settled(self, current: RegionMap) -> bool:
        unsettled = "SELECT 1 FROM regions WHERE settled != ?"
        return self._db.execute(unsettled, (current.version,)).fetchone() is None

    def change(self, current: RegionMap, wanted: RegionMap, tick: int) -> RegionMap:
        """Store `wanted` if it may follow `current`. Return the map that is then stored."""
        if wanted.version != current.version + 1 or not self.is_settled(current):
            return current
        new = replace(wanted, previous=current.root, since=tick + NOTICE_TICKS)
        self._db.execute("UPDATE world SET regions = ?", (msgspec.msgpack.encode(new),))
        before, after = current.covers().keys(), new.covers().keys()
        epoch = stored_generation(self._db) * EPOCHS_PER_GENERATION
        for region in sorted(after - before):
            self._db.execute("INSERT INTO regions VALUES (?, ?, NULL, ?, 0)", (region, epoch, tick))
        for region in sorted(before - after):
            self._retire(region, min(new.bounds()), tick)
        return new

    def _retire(self, region: int, successor: int, tick: int) -> None:
        """Hand over what the region still owns, which is off the map: mostly services."""
        left = self._db.execute(
            "UPDATE entities SET owner = ?, arrives = ?, hop = hop + 1 WHERE owner = ? "
            "RETURNING id",
            (successor, tick, region),
        )
        for (entity,) in sorted(left.fetchall()):
            self._inboxes.follow(entity, successor)
            self._groups.place(entity, successor, tick)
        self._db.execute("DELETE FROM group_links WHERE region = ?", (region,))
        self._db.execute("DELETE FROM regions WHERE id = ?", (region,))
