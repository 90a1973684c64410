"""The store on SQLite. A batch is one transaction, in which each request has a savepoint."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cluster.store import limits
from cluster.store.dropped_mail import DroppedMail
from cluster.store.errors import LeaseLost, Outage
from cluster.store.fencing import (
    LiveRegions,
    fenced_by_rollback,
    log_rollback,
    not_owned,
    taken_over,
    unstorable,
)
from cluster.store.format import TABLES, Row, unpack_map
from cluster.store.interface import Store, StoreRequest
from cluster.store.sqlite.accounts import Accounts
from cluster.store.sqlite.groups import Memberships
from cluster.store.sqlite.inboxes import Inboxes
from cluster.store.sqlite.layout import Layout
from cluster.store.sqlite.names import Names
from cluster.store.sqlite.rollback import contradicts, start_generation, stored_generation
from shard.machine import Message
from shard.messages.map_changes import AskMap, CurrentMap, SetGoal, SetMap
from shard.messages.players import Locate, Located, LoginRequest
from shard.messages.storage import (
    Arrival,
    Commit,
    Committed,
    DeliveryFailure,
    Fenced,
    Open,
    Opened,
    Purpose,
    Record,
    generation_of,
)
from shard.region_map import RegionMap

_RECORDS = """
    SELECT id, owner, hop, coalesce(session, 0), leg, state, arrives
    FROM entities LEFT JOIN accounts ON entity = id
"""

_WRITE = """
    INSERT INTO entities (id, owner, home, arrives, hop, leg, state) VALUES (?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (id) DO UPDATE SET
        owner = excluded.owner, home = excluded.home, arrives = excluded.arrives,
        hop = excluded.hop, leg = excluded.leg, state = excluded.state
    WHERE owner = excluded.home
"""

_WRITE_STAYING = """
    INSERT INTO entities (id, owner, home, arrives, hop, leg, state) VALUES (?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (id) DO UPDATE SET leg = excluded.leg, state = excluded.state
    WHERE owner = excluded.home
"""
"""For an entity that keeps its owner. It leaves the index on owners untouched."""


class _NotOwned(Exception):
    pass


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def rows_of(db: sqlite3.Connection, table: str) -> Iterator[Row]:
    key = "entity, name" if table == "members" else "1"
    return db.execute(f"SELECT {', '.join(TABLES[table])} FROM {table} ORDER BY {key}")


class SqliteStore(Store):
    db: sqlite3.Connection
    _origin: float
    _tick_rate: float

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        [(self._holder,)] = db.execute("SELECT holder FROM lease")
        self.dropped = DroppedMail()
        self._names = Names(db, [])
        self.inboxes = Inboxes(db, self._names)
        self._groups = Memberships(db)
        self._accounts = Accounts(db, self.inboxes, self._groups, self._names)
        self._layout = Layout(db, self.inboxes, self._groups)
        self._read_world()

    def close(self) -> None:
        self.db.close()

    def size(self) -> int:
        [(_, _, file)] = self.db.execute("SELECT * FROM pragma_database_list WHERE name = 'main'")
        parts = (Path(file + suffix) for suffix in ("", "-wal") if file)
        return sum(part.stat().st_size for part in parts if part.exists())

    def world_time(self, now: float) -> float:
        return now - self._origin

    def rows(self, table: str) -> Iterator[Row]:
        return rows_of(self.db, table)

    def serve(self, requests: Sequence[StoreRequest], now: float) -> list[Message | None]:
        regions, origin = self.regions, self._origin
        dropped = self.inboxes.dropped = []
        try:
            with transaction(self.db):
                if self.db.execute("SELECT holder FROM lease").fetchone() != (self._holder,):
                    raise LeaseLost
                answers = [self._live.fence(r) or self._serve_atomically(r, now) for r in requests]
        except sqlite3.DatabaseError as error:
            self._use_map(regions)
            self._origin = origin
            raise Outage(f"the store cannot write: {error}") from None
        if dropped:
            events = sum(mail.purpose == Purpose.EVENT for mail in dropped)
            self.dropped.add(len(dropped) - events, events, dropped, now)
        return answers

    def arrivals(self, region: int, limit: int = -1) -> list[Arrival]:
        rows = self.db.execute(
            f"{_RECORDS} WHERE owner = ? AND arrives IS NOT NULL ORDER BY arrives, id LIMIT ?",
            (region, limit),
        )
        return [Arrival(Record(*row[:-1]), row[-1]) for row in rows]

    def _read_world(self) -> None:
        self._origin, self._tick_rate, regions = self.db.execute(
            "SELECT origin, tick_rate, regions FROM world"
        ).fetchone()
        self._use_map(unpack_map(regions))

    def _use_map(self, regions: RegionMap) -> None:
        self.regions, self._live = regions, LiveRegions(regions)
        self._names.regions = sorted(regions.bounds())

    def _serve_atomically(self, request: StoreRequest, now: float) -> Message | None:
        dropped = len(self.inboxes.dropped)
        self.db.execute("SAVEPOINT request")
        try:
            answer = self._answer(*request, now)
        except (
            _NotOwned,
            OverflowError,
            ValueError,
            sqlite3.IntegrityError,
            sqlite3.DataError,
        ) as error:
            self.db.execute("ROLLBACK TO request")
            del self.inboxes.dropped[dropped:]
            if isinstance(error, _NotOwned) and isinstance(request.message, Commit):
                answer = not_owned(request.region, request.message)
            else:
                answer = unstorable(request, error)
        self.db.execute("RELEASE request")
        return answer

    def _answer(self, region: int, message: Message, now: float) -> Message | None:
        tick = int(self.world_time(now) * self._tick_rate)
        match message:
            case Commit():
                return self._commit(region, message, now)
            case Open():
                return self._open(region, message.nonce, now)
            case LoginRequest():
                return self._accounts.login(message, tick)
            case Locate():
                return Located([self._accounts.locate(claim) for claim in message.claims])
            case SetMap():
                self._use_map(self._layout.change(self.regions, message.regions, tick))
            case SetGoal():
                self.db.execute("UPDATE world SET goal = ?", (message.goal,))
            case AskMap():
                pass
            case _:
                return None
        [(goal,)] = self.db.execute("SELECT goal FROM world")
        settled = self._layout.is_settled(self.regions)
        return CurrentMap(self.regions, settled, goal, stored_generation(self.db))

    def _open(self, region: int, nonce: bytes, now: float) -> Opened:
        db = self.db
        raised = db.execute(
            "UPDATE regions SET epoch = epoch + 1, nonce = ?1 WHERE id = ?2 AND nonce IS NOT ?1",
            (nonce, region),
        )
        if raised.rowcount:
            self._groups.queue_all_links(region)
        [(epoch, tick)] = db.execute("SELECT epoch, tick FROM regions WHERE id = ?", (region,))
        rows = db.execute(f"{_RECORDS} WHERE owner = ? AND arrives IS NULL ORDER BY id", (region,))
        entities = [Record(*row[:-1]) for row in rows]
        [(populated,)] = db.execute("SELECT populated FROM world")
        populate = not populated and region == min(self.regions.bounds())
        time = self.world_time(now)
        return Opened(nonce, epoch, time, tick, self.regions, entities, self._ids(), populate)

    def _commit(self, region: int, commit: Commit, now: float) -> Committed | Fenced:
        db = self.db
        row = db.execute(
            "SELECT epoch, nonce, tick FROM regions WHERE id = ?", (region,)
        ).fetchone()
        if row is None or self._live.proves_loss(commit) or contradicts(db, commit, *row):
            return self._fence_all(region, commit, now)
        epoch, _, tick = row
        if generation_of(commit.epoch) < generation_of(epoch):
            return fenced_by_rollback(region, commit)
        if commit.epoch != epoch:
            return taken_over(region, commit)
        if commit.tick > tick:
            db.execute(
                "UPDATE regions SET tick = ?, settled = ? WHERE id = ?",
                (commit.tick, commit.map_version * commit.settled, region),
            )
            self._apply(region, commit)
        arrivals = self.arrivals(region, limits.ARRIVALS_PER_COMMIT)
        ids = self._ids() if commit.want_ids else None
        mail = self.inboxes.of_region(region, commit.hold_mail_for)
        links = self._groups.links_of(region)
        regions = None if commit.map_version == self.regions.version else self.regions
        time = self.world_time(now)
        return Committed(epoch, commit.tick, time, arrivals, mail, ids, links, regions)

    def _fence_all(self, region: int, commit: Commit, now: float) -> Fenced:
        generation = generation_of(commit.epoch) + 1
        if generation > stored_generation(self.db):
            self._read_world()
            behind = commit.tick - int(self.world_time(now) * self._tick_rate)
            start_generation(self.db, generation, max(behind, 0))
            self._read_world()
            log_rollback(generation)
        return fenced_by_rollback(region, commit)

    def _apply(self, region: int, commit: Commit) -> None:
        self._write_owned(
            "UPDATE entities SET arrives = NULL WHERE id = ? AND owner = ?",
            [(entity, region) for entity in commit.adopted],
        )
        self._write_owned(
            "UPDATE entities SET leg = ? WHERE id = ? AND owner = ?",
            [(leg, id_, region) for id_, leg in zip(commit.walkers, commit.legs, strict=True)],
        )
        if self.inboxes.consume(commit.consumed, region) != len(set(commit.consumed)):
            raise _NotOwned  # it was sent in a commit that the database has lost
        self._groups.followed(commit.followed)
        rows = []
        for record in commit.records:
            arrives = None if record.owner in (region, None) else commit.tick
            rows.append(
                (record.id, record.owner, region, arrives, record.hop, record.leg, record.state)
            )
        self._write_owned(_WRITE_STAYING, [row for row in rows if row[1] == region])
        self._write_owned(_WRITE, [row for row in rows if row[1] != region])
        for record in commit.records:
            if record.owner != region or record.id in commit.groups:
                self._groups.place(
                    record.id, record.owner, commit.tick, commit.groups.get(record.id)
                )
            if record.owner is None:
                self._accounts.logged_out(record, commit.tick)
            elif record.owner != region:
                self.inboxes.follow(record.id, record.owner)
        for entity in commit.destroyed:
            # One that was spawned in this same tick has no row.
            deleted = self.db.execute(
                "DELETE FROM entities WHERE id = ? RETURNING owner", (entity,)
            )
            if any(owner != region for (owner,) in deleted.fetchall()):
                raise _NotOwned
            self._names.forget(entity)
            self._groups.place(entity, None, commit.tick, ())
        for entity in commit.destroyed:
            self.inboxes.turn_back(entity, DeliveryFailure.GONE)
        self.inboxes.post(self.inboxes.addressed(commit.sent, commit.services, commit.tick))
        if commit.populated:
            self.db.execute("UPDATE world SET populated = 1")

    def _write_owned(self, statement: str, rows: Sequence[tuple[object, ...]]) -> None:
        if rows and self.db.executemany(statement, rows).rowcount != len(rows):
            raise _NotOwned

    def _ids(self) -> tuple[int, int]:
        [(end,)] = self.db.execute(
            "UPDATE world SET next_id = next_id + ? RETURNING next_id", (limits.ID_BLOCK,)
        )
        return end - limits.ID_BLOCK, end
