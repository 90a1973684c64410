"""Opens and checks a store of either kind."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from itertools import starmap
from pathlib import Path
from typing import Protocol

from cluster.store.format import Rows, with_reason
from cluster.store.interface import Store, log
from cluster.store.location import Location, parse_location
from cluster.store.sqlite.file import SqliteFile
from shard.messages.storage import Mail, Record
from shard.settings import WorldSettings

Warn = Callable[[str], object]
"""Is given a sentence for the user when what is read may be out of date."""


class Database(Protocol):
    """The place where one world is kept, or is to be. Each call may raise `StoreError`."""

    def open(self, shards: int, now: float, run: str, sync: bool) -> Store: ...

    def check(self) -> None:
        """Raise if what is there is not this world. It changes no data."""

    def await_release(self) -> None:
        """Raise if the database can tell that the world runs."""

    def snapshot(self) -> AbstractContextManager[Rows | None]:
        """The world at one moment, or None if there is none. It holds no writer up."""

    def replace(self, rows: Rows, overwrite: bool) -> None:
        """Store this world, whole or not at all."""


def database_at(
    location: Location | None, settings: WorldSettings, warn: Warn = log.warning
) -> Database:
    place = None if location is None else parse_location(location)
    if place is None or isinstance(place, Path):
        return SqliteFile(place, settings)
    from cluster.store.postgres.database import PostgresDatabase  # psycopg is slow to import

    return PostgresDatabase(place, settings, warn)


def open_store(
    location: Location | None,
    settings: WorldSettings,
    shards: int,
    now: float,
    run: str = "",
    *,
    sync: bool = False,
) -> Store:
    """Create or open a world, in memory if `location` is None, and set its clock going.

    World time goes on from the last commit. Opening it again for the same `run` leaves the clock
    as it is. Whoever had it open is fenced. With `sync`, SQLite flushes each commit to the disk.
    With no `shards`, the world must be there, and it is an `Outage` if it is not.
    """
    return database_at(location, settings).open(shards, now, run, sync)


def check_store(location: Location, settings: WorldSettings) -> None:
    database_at(location, settings).check()


def await_release(location: Location, settings: WorldSettings) -> None:
    """Raise if the world runs on another machine, and wait for the lease of one that has died."""
    database_at(location, settings).await_release()


def stored_entities(
    location: Location, settings: WorldSettings, warn: Warn = log.warning
) -> Iterator[Record] | None:
    """Every entity, or None if the world is not populated yet."""
    with database_at(location, settings, warn).snapshot() as rows:
        if rows is None or not any(populated for *_, populated, _run, _goal in rows("world")):
            return None
        return entities_in(rows)


def stored_mail(
    location: Location, settings: WorldSettings, warn: Warn = log.warning
) -> list[Mail]:
    with database_at(location, settings, warn).snapshot() as rows:
        return [] if rows is None else mail_in(rows)


def entities_in(rows: Rows) -> Iterator[Record]:
    found = [
        (entity, owner, hop, 0, leg, state)
        for entity, owner, _home, _arrives, hop, leg, state in rows("entities")
        if state
    ]
    return starmap(Record, found)


def mail_in(rows: Rows) -> list[Mail]:
    return [with_reason(Mail(*letter)) for _number, _owner, *letter in rows("mail")]
