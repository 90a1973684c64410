"""A writer's connection to PostgreSQL, which runs each transaction as one call, and reconnects."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg
from psycopg import errors

from cluster.store.errors import LeaseLost, Outage
from cluster.store.format import Row
from cluster.store.interface import Calls, WriteConflict
from cluster.store.location import PostgresUrl
from cluster.store.postgres import connection, lease, procedure
from cluster.store.postgres.clocks import SharedClock
from cluster.store.postgres.connection import PostgresConnection, ServerSilent, connect, first_line
from cluster.store.postgres.tables import read_rows
from cluster.store.statements import STATEMENTS, Statement

NOT_OPENED = "the first writer has not opened the world"

RENEW_SECONDS = 0.5
"""How often a call may renew the lease. Other calls only read it, so writers share no lock."""

_CLOCK_PROBES = 4

_CALL = "CALL serve(%s, %s, %s::float8, %s::bigint[], %b, '', NULL, NULL)"

_BYTES_A_SECOND = 2 << 20
"""A call gets one more second for each so many bytes."""

_SETTINGS = {
    # Every search is by a key. A plan made while a table was small must still do when it is large.
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "enable_memoize": "off",
    "max_parallel_workers_per_gather": "0",
    # Ends a deadlock between writers, or a wait for one that has frozen in the server.
    "lock_timeout": "100ms",
}

_MET_A_WRITER = (
    *(errors.LockNotAvailable, errors.DeadlockDetected),
    *(errors.UniqueViolation, errors.ExclusionViolation),
)
_UNSTORABLE = psycopg.DataError, psycopg.IntegrityError, errors.ProgramLimitExceeded


class PostgresWriter:
    """`name` has the lease, unless this writer has joined the run that has it."""

    def __init__(
        self,
        url: PostgresUrl,
        schema: str,
        name: str,
        db: PostgresConnection,
        joined_run: str | None = None,
    ) -> None:
        self._url, self._schema, self._name, self._joined_run = url, schema, name, joined_run
        self.db, self._renewed_at = db, -math.inf
        self.clock = SharedClock(follows=joined_run is not None)
        self._silences = 0
        self._prepare()
        for _ in range(_CLOCK_PROBES):
            self.run({}, {})
        if not self.clock.start() and joined_run is not None:
            raise Outage(NOT_OPENED)

    def shared_time(self, now: float) -> float:
        return now + self.clock.offset

    def run(self, writes: Calls, reads: Calls) -> dict[Statement, list[Row]]:
        ints, data = procedure.arguments(writes, reads)
        with self._connected() as db:
            seconds = connection.SILENCE_SECONDS + len(data) / _BYTES_A_SECOND
            db.max_silence, now = seconds * 2**self._silences, self.clock.own_time()
            lead = self.clock.servers_lead if now - self._renewed_at > RENEW_SECONDS else None
            try:
                # Unprepared, because preparing would be a round trip of its own.
                values = self._name, self._joined_run, lead, ints, data
                [(answer, *clocks)] = db.execute(_CALL, values, prepare=False, binary=True)
            except _MET_A_WRITER:
                raise WriteConflict from None
            except _UNSTORABLE as error:
                raise ValueError(first_line(error)) from None
            except psycopg.Error as error:
                if error.sqlstate == procedure.CONFLICT:
                    raise WriteConflict(STATEMENTS[int(first_line(error))]) from None
                raise LeaseLost if error.sqlstate == procedure.LEASE_LOST else error from None
        self.clock.observe(now, *clocks)
        self._renewed_at = self._renewed_at if lead is None else now
        self._silences *= not writes
        return procedure.rows_in(answer, reads)

    def rows(self, table: str) -> Iterator[Row]:
        with self._connected() as db, db.transaction():
            return iter(list(read_rows(db, table)))

    def size(self) -> int:
        tables = "pg_class WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace"
        with self._connected() as db:
            return int(db.one(f"SELECT sum(pg_total_relation_size(oid)) FROM {tables}")[0])

    def close(self) -> None:
        with suppress(psycopg.Error):
            self.db.max_silence = 2.0
            lease.release(self.db, self._name)
        self.db.close()

    @contextmanager
    def _connected(self) -> Iterator[PostgresConnection]:
        try:
            if self.db.closed:
                self.db = connect(self._url, self._schema, self._name, writable=True)
                lease.end_connections(self.db, self._name)  # the old one may hold locks
                self._renewed_at = -math.inf
                self.clock.forget_server()
                self._prepare()
            yield self.db
        except psycopg.Error as error:
            self.db.close()
            if isinstance(error, ServerSilent):  # it may only need longer
                self._silences = min(self._silences + 1, 4)
            raise Outage(f"cannot use {self._url}: {first_line(error)}") from None

    def _prepare(self) -> None:
        self.db.configure(_SETTINGS)
        if self.db.one("SHOW synchronous_commit") == ("off",):
            self.db.configure({"synchronous_commit": "on"})
