"""Finds the entities behind the names that mail can be sent to: players, services and groups."""

import sqlite3

from shard.messages.players import EXACTLY, GUEST_PREFIX, TOKEN_PREFIX


class Names:
    def __init__(self, db: sqlite3.Connection, regions: list[int]) -> None:
        self._db = db
        self.regions = regions
        """The regions that take new entities."""

    def player(self, address: str) -> int | None:
        """A token's account comes before a guest's, so that no guest can take its mail."""
        either = (prefix + address.removeprefix(":") for prefix in (TOKEN_PREFIX, GUEST_PREFIX))
        for account in [address[1:]] if address.startswith(EXACTLY) else either:
            for (entity,) in self._db.execute(
                "SELECT id FROM accounts JOIN entities ON id = entity "
                "WHERE name = ? AND length(state) > 0",
                (account,),
            ):
                return int(entity)
        return None

    def members(self, group: str) -> list[int]:
        """The group's members that are on the map."""
        members = "SELECT entity FROM members WHERE name = ? AND region IS NOT NULL"
        rows = self._db.execute(f"{members} ORDER BY region, entity", (group,))
        return [entity for (entity,) in rows]

    def existing_service(self, address: str) -> int | None:
        for (entity,) in self._db.execute("SELECT entity FROM services WHERE name = ?", (address,)):
            return int(entity)
        return None

    def service(self, address: str, state: bytes, tick: int) -> int:
        """Return the service's id. A new service is created with `state`, in some region."""
        if (existing := self.existing_service(address)) is not None:
            return existing
        db, (entity, home) = self._db, self.new_entity()
        db.execute(
            "UPDATE entities SET owner = ?, arrives = ?, state = ? WHERE id = ?",
            (home, tick, state, entity),
        )
        db.execute("INSERT INTO services VALUES (?, ?)", (address, entity))
        return entity

    def new_entity(self) -> tuple[int, int]:
        """An entity with no state and no owner yet, and the region that is to get it."""
        db = self._db
        [(entity,)] = db.execute("UPDATE world SET next_id = next_id + 1 RETURNING next_id - 1")
        home = self.home_for(entity)
        db.execute("INSERT INTO entities VALUES (?, NULL, ?, NULL, 0, x'', x'')", (entity, home))
        return entity, home

    def home_for(self, entity: int, last: int | None = None) -> int:
        if last is not None and last in self.regions:
            return last
        return self.regions[entity % len(self.regions)]

    def forget(self, entity: int) -> None:
        self._db.execute("DELETE FROM accounts WHERE entity = ?", (entity,))
        self._db.execute("DELETE FROM services WHERE entity = ?", (entity,))
