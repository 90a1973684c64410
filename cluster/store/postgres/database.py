"""Creates, checks, opens, reads and replaces a world's schema in a PostgreSQL database."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial

import psycopg

from cluster.store.errors import GONE, LeaseLost, Outage, StoreError
from cluster.store.format import (
    TABLES,
    Migration,
    Rows,
    check_identity,
    check_tables,
    current_format,
    migrations_from,
    new_world,
    without_start_tick,
)
from cluster.store.location import PostgresUrl, plain_name
from cluster.store.postgres import lease
from cluster.store.postgres.connection import PostgresConnection, connect, translated_errors
from cluster.store.postgres.store import PostgresStore
from cluster.store.postgres.tables import (
    drop_functions,
    install_functions,
    read_rows,
    script,
    write_rows,
)
from shard.settings import WorldSettings

_BULK_SECONDS = 600.0
"""The longest silence while a whole world is copied or migrated."""


class PostgresDatabase:
    def __init__(
        self, url: PostgresUrl, settings: WorldSettings, warn: Callable[[str], object]
    ) -> None:
        self._url = url
        self._warn = warn
        self._settings = settings
        self._schema = f"worldshard_{plain_name(settings.name)}"
        self._place = f"the schema {self._schema} of {url}"

    def open(self, shards: int, now: float, run: str, sync: bool) -> PostgresStore:
        holder = lease.new_holder()
        db = connect(self._url, self._schema, holder, writable=True)
        try:
            with translated_errors(self._url):
                if not shards and (not self._tables(db) or _is_blank(db)):
                    raise Outage(GONE)
                if not self._tables(db):
                    self._create(db)
                elif not self._pending_migrations(db):
                    self._check(db)
                with self._holding(db, holder, run):
                    self._migrate(db)
                    if _is_blank(db):
                        write_rows(db, new_world(self._settings, shards))
                    self._check(db)
                    install_functions(db)
                    _set_clock(db, self._settings.tick_rate, now, run)
                return PostgresStore(self._url, self._schema, holder, db)
        except BaseException:
            db.close()
            raise

    def await_release(self) -> None:
        with self._session(writable=True) as db:
            if "lease" in self._tables(db):
                lease.await_free(db, self._settings.name)

    @contextmanager
    def snapshot(self) -> Iterator[Rows | None]:
        with self._session(writable=False) as db:
            if db.is_standby:
                self._warn(_about_standby(db))
            if not self._tables(db):
                yield None
                return
            if due := self._pending_migrations(db):
                lease.await_free(db, self._settings.name)
            db.max_silence = _BULK_SECONDS
            with db.transaction(force_rollback=True):
                db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                if due:
                    self._migrate(db)
                self._check(db)
                yield None if _is_blank(db) else partial(read_rows, db)

    def replace(self, rows: Rows, overwrite: bool) -> None:
        holder = lease.new_holder()
        with self._session(holder, writable=True) as db:
            if not (tables := self._tables(db)):
                self._create(db)
            else:
                self._pending_migrations(db)
                lease.await_free(db, self._settings.name)
                if not overwrite and not ("world" in tables and _is_blank(db)):
                    raise StoreError(f"{self._place} holds a world; add --replace to discard that")
            with self._holding(db, holder, ""):
                db.max_silence = _BULK_SECONDS
                drop_functions(db)
                db.execute(f"DROP TABLE IF EXISTS {', '.join(TABLES)}")
                db.execute(script("tables"))
                db.execute("UPDATE format SET version = %s", (current_format(),))
                write_rows(db, rows)
                db.execute(f"ANALYZE {', '.join(TABLES)}")

    @contextmanager
    def _session(self, name: str = "worldshard", *, writable: bool) -> Iterator[PostgresConnection]:
        db = connect(self._url, self._schema, name, writable=writable)
        with closing(db), translated_errors(self._url):
            yield db

    @contextmanager
    def _holding(self, db: PostgresConnection, holder: str, run: str) -> Iterator[None]:
        """Take the lease and open a transaction. A successor can end this connection by name."""
        lease.take(db, self._settings.name, holder, run)
        with db.transaction():
            if db.one("SELECT holder FROM lease FOR UPDATE") != (holder,):
                raise LeaseLost
            yield

    def _tables(self, db: PostgresConnection) -> dict[str, list[str]]:
        columns = db.execute(
            """
            SELECT relname::text, array_agg(attname::text)
            FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
            WHERE relnamespace = to_regnamespace(%s) AND relkind = 'r'
                AND attnum > 0 AND NOT attisdropped
            GROUP BY relname
            """,
            (self._schema,),
        )
        return {table: names for table, names in columns}  # noqa: C416 - rows have any length

    def _create(self, db: PostgresConnection) -> None:
        """Create the schema in one message, so that a stalled client leaves no transaction open."""
        [exists] = db.one("SELECT to_regnamespace(%s) IS NOT NULL", self._schema)
        errors = psycopg.errors
        with suppress(errors.UniqueViolation, errors.DuplicateSchema, errors.DuplicateTable):
            db.execute(
                ("" if exists else f"CREATE SCHEMA {self._schema};")
                + f"{script('lease')}{script('tables')}"
                + f"INSERT INTO format VALUES ({current_format()})"
            )

    def _pending_migrations(self, db: PostgresConnection) -> list[Migration]:
        tables = self._tables(db)
        if "version" not in tables.get("format", ()):
            raise StoreError(f"{self._place} holds another program's tables; change world.name")
        versions = db.execute("SELECT version FROM format").fetchall()
        due = migrations_from(versions[0][0] if len(versions) == 1 else 0, self._place)
        if "lease" not in tables or db.one("SELECT count(*) FROM lease") != (1,):
            raise StoreError(f"{self._place} has a damaged lease; drop it and restore a backup")
        return due

    def _migrate(self, db: PostgresConnection) -> None:
        for migration in self._pending_migrations(db):
            db.max_silence = _BULK_SECONDS
            for statement in migration.postgres:
                db.execute(statement)
            db.execute("UPDATE format SET version = version + 1")

    def _check(self, db: PostgresConnection) -> None:
        check_tables(self._place, self._tables(db))
        if not _is_blank(db):
            check_identity(self._place, db.execute, self._settings)


def _about_standby(db: PostgresConnection) -> str:
    [replayed] = db.one(
        "SELECT date_trunc('second', pg_last_xact_replay_timestamp() AT TIME ZONE 'UTC')::text"
    )
    newest = f"its newest is from {replayed} UTC" if replayed else "it got none since it started"
    return (
        f"Warning: this was read from the standby {db.info.host}:{db.info.port}, which may lack "
        f"the latest commits ({newest}). For those, cluster.store must reach the primary."
    )


def _is_blank(db: PostgresConnection) -> bool:
    """Whether the tables exist but hold no world."""
    return db.one("SELECT EXISTS (SELECT FROM world) OR EXISTS (SELECT FROM regions)") == (False,)


def _set_clock(db: PostgresConnection, tick_rate: float, now: float, run: str) -> None:
    old_run, old_rate, regions = db.one("SELECT run, tick_rate, regions FROM world")
    if run and run == old_run:  # this machine's clock may be behind its predecessor's
        db.execute(
            "UPDATE world SET origin = "
            "least(origin, %s - (SELECT max(tick) FROM regions) / tick_rate)",
            (now,),
        )
        return
    scale = tick_rate / old_rate
    if scale != 1:
        db.execute("UPDATE regions SET tick = ceil(tick * %s)", (scale,))
        db.execute(
            "UPDATE entities SET arrives = ceil(arrives * %s) WHERE arrives IS NOT NULL", (scale,)
        )
        db.execute("UPDATE group_links SET tick = 0")
    [last_tick] = db.one("SELECT max(tick) FROM regions")
    db.execute(
        "UPDATE world SET tick_rate = %s, origin = %s, regions = %s, run = %s",
        (tick_rate, now - (last_tick + 1) / tick_rate, without_start_tick(regions), run),
    )
