"""Stored group memberships, and the links that follow from them.

Two regions are linked for a group while each owns a member. Each change is queued for both, with
the tick from which it holds, and is sent again until the region confirms it.
"""

import sqlite3
from collections.abc import Iterable

from shard.messages.storage import GroupLink


class Memberships:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def links_of(self, region: int) -> list[GroupLink]:
        rows = self._db.execute(
            "SELECT name, peer, linked, tick, number FROM group_links WHERE region = ? "
            "ORDER BY number",
            (region,),
        )
        return [GroupLink(name, peer, bool(linked), *rest) for name, peer, linked, *rest in rows]

    def followed(self, numbers: list[int]) -> None:
        self._db.executemany("DELETE FROM group_links WHERE number = ?", [(n,) for n in numbers])

    def queue_all_links(self, region: int) -> None:
        """Queue every link of a region whose new process knows of none."""
        self._db.execute("DELETE FROM group_links WHERE region = ?", (region,))
        self._db.execute(
            """
            INSERT INTO group_links (region, name, peer, linked, tick)
            SELECT DISTINCT ?1, name, region, 1, 0 FROM members
            WHERE region != ?1 AND name IN (SELECT name FROM members WHERE region = ?1)
            ORDER BY name, region
            """,
            (region,),
        )

    def place(
        self, entity: int, region: int | None, tick: int, groups: Iterable[str] | None = None
    ) -> None:
        """Record that `region` owns the entity after `tick`, and its new `groups` if given."""
        db = self._db
        before = dict(db.execute("SELECT name, region FROM members WHERE entity = ?", (entity,)))
        after = dict.fromkeys(before if groups is None else groups, region)
        for name, old_region in before.items():
            if name not in after or old_region != region:
                db.execute("DELETE FROM members WHERE entity = ? AND name = ?", (entity, name))
                self._link_if_alone(name, old_region, tick, linked=False)
        for name in after:
            if name not in before or before[name] != region:
                self._link_if_alone(name, region, tick, linked=True)
                db.execute("INSERT INTO members VALUES (?, ?, ?)", (entity, name, region))

    def _link_if_alone(self, name: str, region: int | None, tick: int, *, linked: bool) -> None:
        db = self._db
        others = "SELECT 1 FROM members WHERE name = ? AND region = ?"
        if region is None or db.execute(others, (name, region)).fetchone():
            return
        peers = db.execute(
            "SELECT DISTINCT region FROM members WHERE name = ? AND region IS NOT NULL ORDER BY 1",
            (name,),
        )
        ends = [end for (peer,) in peers for end in ((region, peer), (peer, region))]
        db.executemany(
            "INSERT INTO group_links (region, name, peer, linked, tick) VALUES (?, ?, ?, ?, ?)",
            [(to, name, peer, linked, tick + 1) for to, peer in ends],
        )
