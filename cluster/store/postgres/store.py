"""The store on PostgreSQL. A batch is one statement, and so one round trip and one transaction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import psycopg
from msgspec.structs import replace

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
from cluster.store.format import Row, unpack_map
from cluster.store.interface import Store, StoreRequest
from cluster.store.location import PostgresUrl
from cluster.store.postgres import connection, lease, wire
from cluster.store.postgres.connection import PostgresConnection, ServerSilent, connect, first_line
from cluster.store.postgres.tables import read_rows
from shard.machine import Message
from shard.messages.map_changes import CurrentMap, SetMap
from shard.messages.storage import (
    EPOCHS_PER_GENERATION,
    NO_MEMBERS,
    Arrival,
    Commit,
    Committed,
    DeliveryFailure,
    Open,
    Opened,
)
from shard.region_map import RegionMap

BATCH_BYTES = 32 << 20

_BYTES_A_SECOND = 2 << 20
"""A batch's timeout grows by one second for this many bytes."""

_PLANS = {
    # Every search is by a key. A plan made while a table was small must still do when it is large.
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "enable_memoize": "off",
    "max_parallel_workers_per_gather": "0",
}


class PostgresStore(Store):
    db: PostgresConnection
    _origin: float
    _tick_rate: float

    def __init__(self, url: PostgresUrl, schema: str, holder: str, db: PostgresConnection) -> None:
        """`holder` has the lease."""
        self._url, self._schema, self._holder = url, schema, holder
        self._silences = 0
        self.dropped = DroppedMail()
        self._prepare(db)
        self.db = db

    def close(self) -> None:
        with suppress(psycopg.Error):
            self.db.max_silence = 2.0
            lease.release(self.db, self._holder)
        self.db.close()

    def size(self) -> int:
        tables = "pg_class WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace"
        with self._connected() as db:
            return int(db.one(f"SELECT sum(pg_total_relation_size(oid)) FROM {tables}")[0])

    def world_time(self, now: float) -> float:
        return now - self._origin

    def arrivals(self, region: int) -> list[Arrival]:
        with self._connected() as db:
            return wire.read_arrivals(
                db.one("SELECT arrivals::text FROM arrivals_of(%s, NULL)", region)[0]
            )

    def rows(self, table: str) -> Iterator[Row]:
        with self._connected() as db, db.transaction():
            return iter(list(read_rows(db, table)))

    def serve(self, requests: Sequence[StoreRequest], now: float) -> list[Message | None]:
        answers: list[Message | None] = []
        with self._connected() as db:
            while True:
                answers += self._round_trip(db, requests[len(answers) :], now)
                if len(answers) == len(requests):
                    return answers

    def _round_trip(
        self, db: PostgresConnection, requests: Sequence[StoreRequest], now: float
    ) -> list[Message | None]:
        """Answer all requests, or those up to a change of the map, on which the rest depend."""
        tick = int(self.world_time(now) * self._tick_rate)
        answers: list[Message | None] = []
        lines: dict[int, bytes] = {}
        regions, size = self.regions, 0
        for index, request in enumerate(requests):
            region, message = request
            answers.append(self._live.fence(request))
            if answers[index] is not None:
                continue
            if isinstance(message, SetMap) and message.regions.version == regions.version + 1:
                since = tick + limits.NOTICE_TICKS
                regions = replace(message.regions, previous=regions.root, since=since)
                lines[index] = wire.map_change_line(self.regions, regions, tick)
                break
            try:
                lines[index] = wire.request_line(region, message, self._live, tick)
            except ValueError as error:
                answers[index] = unstorable(request, error)
            else:
                size += len(lines[index])
                if size > BATCH_BYTES:
                    break
        db.max_silence = (connection.SILENCE_SECONDS + size / _BYTES_A_SECOND) * 2**self._silences
        outcomes = self._call(db, b"\n".join(lines.values()), now)
        for index, outcome in zip(lines, outcomes, strict=True):
            if isinstance(outcome, wire.MapState) and outcome.changed:
                self._use_map(regions)
            elif isinstance(outcome, wire.RolledBack) and outcome.new_generation:
                log_rollback(outcome.new_generation)
                [self._origin] = db.one("SELECT origin FROM world")
            answers[index] = self._answer(requests[index], outcome, self.world_time(now))
        return answers

    def _call(self, db: PostgresConnection, lines: bytes, now: float) -> list[wire.Outcome]:
        # Unprepared, because preparing would be a round trip of its own.
        values = self._holder, self._homes, lines.decode()
        [(text,)] = db.execute("SELECT serve(%s, %s, %s)", values, prepare=False).fetchall()
        if text is None:
            raise LeaseLost
        served = wire.read_served(text)
        self.dropped.add(*served.dropped, now)
        if lines:
            self._silences = 0
        return served.outcomes

    def _answer(self, request: StoreRequest, outcome: wire.Outcome, time: float) -> Message | None:
        region, regions = request.region, self.regions
        match request.message, outcome:
            case Commit() as commit, wire.Stored(ids, arrivals, mail, links):
                news = None if commit.map_version == regions.version else regions
                return Committed(commit.epoch, commit.tick, time, arrivals, mail, ids, links, news)
            case Commit() as commit, wire.TakenOver():
                return taken_over(region, commit)
            case Commit() as commit, wire.RolledBack():
                return fenced_by_rollback(region, commit)
            case Commit() as commit, wire.NotOwned():
                return not_owned(region, commit)
            case Open(nonce), wire.Loaded(epoch, last_tick, ids, populated, entities):
                populate = not populated and region == min(regions.bounds())
                return Opened(nonce, epoch, time, last_tick, regions, entities, ids, populate)
            case _, wire.MapState(_, settled, goal, generation):
                return CurrentMap(regions, settled, goal, generation)
            case _, wire.Unstorable(reason):
                return unstorable(request, reason)
        return outcome

    @contextmanager
    def _connected(self) -> Iterator[PostgresConnection]:
        try:
            if self.db.closed:
                self.db = connect(self._url, self._schema, self._holder, writable=True)
                self._reclaim(self.db)
                self._prepare(self.db)
            yield self.db
        except psycopg.Error as error:
            self.db.close()
            if isinstance(error, ServerSilent):  # it may only need longer
                self._silences = min(self._silences + 1, 4)
            raise Outage(f"cannot use {self._url}: {first_line(error)}") from None

    def _reclaim(self, db: PostgresConnection) -> None:
        """Lock the lease's row, after which nothing sent on the old connection can take effect."""
        lease.end_connections(db, self._holder)
        held = db.execute("SELECT FROM lease WHERE holder = %s FOR UPDATE", (self._holder,))
        if not held.rowcount:
            db.close()
            raise LeaseLost

    def _prepare(self, db: PostgresConnection) -> None:
        constants = {**vars(limits), **DeliveryFailure.__members__}
        constants |= {"NO_MEMBERS": NO_MEMBERS, "EPOCHS_PER_GENERATION": EPOCHS_PER_GENERATION}
        ours = {f"worldshard.{n.lower()}": v for n, v in constants.items() if n.isupper()}
        db.configure(_PLANS | ours)
        if db.one("SHOW synchronous_commit") == ("off",):
            db.configure({"synchronous_commit": "on"})
        self._origin, self._tick_rate, packed = db.one(
            "SELECT origin, tick_rate, regions FROM world"
        )
        self._use_map(unpack_map(packed))

    def _use_map(self, regions: RegionMap) -> None:
        self.regions, self._live = regions, LiveRegions(regions)
        self._homes = "{" + ",".join(map(str, sorted(regions.bounds()))) + "}"
