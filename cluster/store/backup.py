"""A backup is a SQLite store with one more table, `seal`, which holds a digest of all its rows."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from pathlib import Path

import msgspec

from cluster.operating_system.files import atomic_file
from cluster.store.databases import Warn, database_at
from cluster.store.errors import StoreError
from cluster.store.format import TABLES, Row, Rows
from cluster.store.interface import log
from cluster.store.location import Location, parse_location
from cluster.store.sqlite.connection import transaction
from cluster.store.sqlite.file import SqliteFile, fill, world_in
from shard.settings import WorldSettings


def back_up(
    location: Location,
    settings: WorldSettings,
    path: Path,
    overwrite: bool,
    warn: Warn = log.warning,
) -> int:
    """Write a backup to `path`, and return the number of entities in it."""
    _check_not_the_store(location, path)
    if os.path.lexists(path) and not overwrite:
        raise StoreError(f"{path} exists; name another file or add --overwrite")
    if path.exists() and not path.is_file():
        raise StoreError(f"{path} is not a file; name one")
    with database_at(location, settings, warn).snapshot() as rows:
        if rows is None:
            raise StoreError(
                f"{parse_location(location)} holds no world {settings.name!r} yet, "
                "so there is nothing to back up"
            )
        try:
            with atomic_file(path, overwrite) as temporary:
                return _write(temporary, rows)
        except (OSError, sqlite3.OperationalError) as error:
            reason = getattr(error, "strerror", None) or error
            raise StoreError(f"cannot write {path}: {reason}; name another place") from None


def restore(location: Location, settings: WorldSettings, path: Path, overwrite: bool) -> int:
    """Return the number of entities. The caller ensures that the world is not running here."""
    _check_not_the_store(location, path)
    if not path.is_file():
        raise StoreError(f"{path} is not a file; name one that `worldshard backup` wrote")
    backup = SqliteFile(path, settings)
    try:
        with backup.reading():
            _check_seal(path)
    except StoreError as error:
        cause = str(error).rpartition("; ")[0]
        raise StoreError(f"{cause}; name a backup of this world that this release reads") from None
    with backup.reading() as db:
        if db is None:
            raise StoreError(f"{path} is empty; name a file that `worldshard backup` wrote")
        database_at(location, settings).replace(partial(_rows_without_run, world_in(db)), overwrite)
        return _entities(db)


def _write(temporary: Path, rows: Rows) -> int:
    with closing(sqlite3.connect(temporary, isolation_level=None)) as db, transaction(db):
        fill(db, rows)
        db.execute("CREATE TABLE seal (digest BLOB NOT NULL) STRICT")
        db.execute("INSERT INTO seal VALUES (?)", (_digest(db),))
        return _entities(db)


def _check_seal(path: Path) -> None:
    """A stopped world's own SQLite file has no seal, and is accepted without one."""
    try:
        with closing(sqlite3.connect(path)) as db:
            sealed = db.execute("SELECT 1 FROM sqlite_schema WHERE name = 'seal'").fetchone()
            if not sealed or db.execute("SELECT digest FROM seal").fetchall() == [(_digest(db),)]:
                return
    except sqlite3.DatabaseError:
        pass
    raise StoreError(f"{path} is damaged (it does not match its checksum); name another")


def _digest(db: sqlite3.Connection) -> bytes:
    """It reads whatever tables there are, so that it works for any stored format."""
    digest, encode = hashlib.sha256(), msgspec.msgpack.Encoder().encode
    tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name != 'seal' ORDER BY name"
    for (table,) in db.execute(tables).fetchall():
        digest.update(encode(table))
        quoted = table.replace('"', '""')
        for row in db.execute(f'SELECT * FROM "{quoted}" NOT INDEXED'):
            digest.update(encode(row))
    return digest.digest()


def _rows_without_run(rows: Rows, table: str) -> Iterable[Row]:
    if table != "world":
        return rows(table)
    run = TABLES["world"].index("run")
    return [(*row[:run], "", *row[run + 1 :]) for row in rows(table)]


def _entities(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT count(*) FROM entities").fetchone()[0])


def _check_not_the_store(location: Location, path: Path) -> None:
    store = parse_location(location)
    if isinstance(store, Path):
        own = [f"{store.resolve()}{end}" for end in ("", "-wal", "-shm", ".lock", ".run", ".key")]
        if os.path.realpath(path) in own:
            raise StoreError(f"{path} is one of the store's own files; name another")
