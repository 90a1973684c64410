"""Creates, checks, opens, reads and replaces a world's SQLite file."""

import math
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from cluster.operating_system.files import atomic_file
from cluster.store.errors import GONE, Outage, StoreError
from cluster.store.format import (
    TABLES,
    Rows,
    as_of_today,
    check_identity,
    check_tables,
    current_format,
    damaged,
    for_new_run,
    new_world,
    shifted_edits,
    spooled,
    tables_of,
)
from cluster.store.sqlite.connection import SqliteConnection, rows_of, transaction
from cluster.store.sqlite.schema import APPLICATION_ID, SCHEMA
from shard.settings import WorldSettings

OLDEST_SQLITE = 3, 37
"""The first with STRICT tables."""

WAL_BYTES = 16 << 20
"""The log is cut back to this after a long reader or a large commit has made it grow."""


class SqliteFile:
    def __init__(self, path: Path | None, settings: WorldSettings) -> None:
        self._path = path
        self._settings = settings
        self._when_full = StoreError

    def open(self, shards: int, now: float, run: str, sync: bool) -> SqliteConnection:
        self._when_full = StoreError if shards else Outage  # a world that runs waits for room
        with self.reading(checked_for=run) as found:
            if found is None and not shards:
                raise Outage(GONE)
        with self._translated_errors():
            if self._path is not None:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):  # SQLite gives its log the same mode
                    self._path.touch(mode=0o600, exist_ok=False)
            db = _connect(self._path, sync)
            try:
                with transaction(db):
                    if _is_empty(db):
                        fill(db, new_world(self._settings, shards))
                    _migrate(db)
                    _set_clock(db, self._settings, now, run)
                    db.execute("DROP TABLE IF EXISTS seal")  # it was a backup
                    db.execute("UPDATE lease SET holder = holder + 1")
                    return SqliteConnection(db)
            except BaseException:
                db.close()
                raise

    def join(self, run: str) -> SqliteConnection:
        raise StoreError("SQLite has one writer; use PostgreSQL for more")

    def await_release(self) -> None:
        """There is nothing to wait for: the lock file says whether the world is running."""

    @contextmanager
    def snapshot(self) -> Iterator[Rows | None]:
        with self.reading() as db:
            yield None if db is None else world_in(db)

    def replace(self, rows: Rows, overwrite: bool) -> None:
        path = self._path
        assert path is not None
        with self._translated_errors():
            if self._is_taken(path) and not overwrite:
                raise StoreError(f"{path} holds a world; add --replace to discard that")
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_file(path, overwrite=True) as temporary:
                with (
                    closing(sqlite3.connect(temporary, isolation_level=None)) as db,
                    transaction(db),
                ):
                    fill(db, rows)
                _discard_wal(path)

    @contextmanager
    def reading(self, checked_for: str = "") -> Iterator[sqlite3.Connection | None]:
        """The checked world at one moment. The file is not changed.

        The check of every page is skipped if the run `checked_for` has opened the file before.
        """
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise StoreError(
                f"the store needs SQLite {'.'.join(map(str, OLDEST_SQLITE))} or later, and this "
                f"Python has {sqlite3.sqlite_version}; use a Python with a newer one, such as "
                "conda-forge's"
            )
        with self._translated_errors():
            if self._path is None or not self._path.exists():
                yield None
                return
            with closing(sqlite3.connect(self._path, isolation_level=None)) as db:
                db.execute("PRAGMA query_only = ON")
                db.execute("BEGIN")
                if _is_empty(db):
                    yield None
                    return
                self._check_application_id(db)
                self._check(db, checked_for)
                yield db

    def _check_application_id(self, db: sqlite3.Connection) -> None:
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise StoreError(f"{self._path} is another program's database; change cluster.store")

    def _check(self, db: sqlite3.Connection, checked_for: str) -> None:
        tables = tables_of(_version(db), self._path)
        columns = "SELECT name FROM pragma_table_info(?)"
        found = {table: [name for (name,) in db.execute(columns, (table,))] for table in tables}
        check_tables(
            self._path, _version(db), {table: names for table, names in found.items() if names}
        )
        if not _last_opened_by(db, checked_for):
            verdict = db.execute("PRAGMA quick_check(1)").fetchone()[0]
            if verdict != "ok":
                raise damaged(self._path, " ".join(verdict.split()))
        check_identity(self._path, db.execute, self._settings)

    def _is_taken(self, path: Path) -> bool:
        if not path.exists():
            return False
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path)) as db:
            if _is_empty(db):
                return False
            self._check_application_id(db)
        return True

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            problem = f"cannot use the store {self._path}: {error}"
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_BUSY:
                raise Outage(f"{problem}; end the process that is writing to it") from None
            if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                raise self._when_full(f"{problem}; make room on its disk") from None
            if code == sqlite3.SQLITE_ERROR:
                raise damaged(self._path, error) from None
            raise StoreError(f"{problem}; cluster.store must name a writable file") from None
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            raise damaged(self._path, error) from None


def world_in(db: sqlite3.Connection) -> Rows:
    return as_of_today(_version(db), partial(rows_of, db))


def _migrate(db: sqlite3.Connection) -> None:
    """Call it within a transaction."""
    if _version(db) < current_format():
        with spooled(world_in(db)) as rows:
            [(holder,)] = db.execute("SELECT holder FROM lease")
            for table in ("lease", *TABLES):
                db.execute(f"DROP TABLE IF EXISTS {table}")
            fill(db, rows)
            db.execute("UPDATE lease SET holder = ?", (holder,))


def fill(db: sqlite3.Connection, rows: Rows) -> None:
    """Make an empty database hold this world."""
    for statement in SCHEMA.split(";\n"):
        db.execute(statement)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {current_format()}")
    for table, columns in TABLES.items():
        marks = ", ".join("?" * len(columns))
        db.executemany(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", rows(table))


class _InMemory(sqlite3.Connection):
    """Nobody closes a test world, and from Python 3.13 an unclosed connection gives a warning."""

    def __del__(self) -> None:
        self.close()


def _connect(path: Path | None, sync: bool) -> sqlite3.Connection:
    db = sqlite3.connect(
        path or ":memory:",
        isolation_level=None,
        check_same_thread=False,
        factory=sqlite3.Connection if path else _InMemory,
    )
    # A commit then survives any crash of a process. Unsynced, a power cut may lose it as a whole.
    db.execute("PRAGMA journal_mode = WAL")
    db.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
    db.execute(f"PRAGMA fullfsync = {int(sync)}")
    db.execute(f"PRAGMA journal_size_limit = {WAL_BYTES}")
    db.execute("PRAGMA cache_size = -65536")
    db.execute("PRAGMA secure_delete = FAST")  # some builds write each freed page once more
    db.execute("PRAGMA temp_store = MEMORY")
    return db


def _discard_wal(path: Path) -> None:
    """A log that was left behind would be replayed into the file that takes this one's place."""
    if path.exists():
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    for suffix in ("-wal", "-shm", "-journal"):
        with suppress(FileNotFoundError):
            os.unlink(f"{path}{suffix}")


def _is_empty(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM sqlite_schema").fetchone() is None


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _last_opened_by(db: sqlite3.Connection, run: str) -> bool:
    return bool(run) and db.execute("SELECT run FROM world").fetchone() == (run,)


def _set_clock(db: sqlite3.Connection, settings: WorldSettings, now: float, run: str) -> None:
    """Legs and timers are stored in seconds, so a new tick rate changes only tick numbers."""
    tick_rate = settings.tick_rate
    if _last_opened_by(db, run):  # this process's clock may be behind its predecessor's
        db.execute(
            "UPDATE world SET changes = changes + 1, origin = "
            "min(origin, ? - (SELECT max(tick) FROM regions) / tick_rate)",
            (now,),
        )
        return
    [(old_rate, regions)] = db.execute("SELECT tick_rate, regions FROM world")
    scale = tick_rate / old_rate
    if scale != 1:
        db.create_function("rescaled", 1, lambda tick: math.ceil(tick * scale))
        [(shift,)] = db.execute("SELECT rescaled(max(tick)) - max(tick) FROM regions")
        db.create_function("shifted", 1, partial(shifted_edits, ticks=shift))
        db.execute("UPDATE walls SET edits = shifted(edits)")
        db.execute("UPDATE regions SET tick = rescaled(tick)")
        db.execute("UPDATE entities SET arrives = rescaled(arrives) WHERE arrives IS NOT NULL")
        db.execute("UPDATE group_links SET tick = 0")
    last_tick = db.execute("SELECT max(tick) FROM regions").fetchone()[0]
    db.execute(
        "UPDATE world SET tick_rate = ?, origin = ?, regions = ?, run = ?",
        (tick_rate, now - (last_tick + 1) / tick_rate, for_new_run(regions, settings), run),
    )
