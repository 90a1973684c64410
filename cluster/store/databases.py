"""Picks the kind of database for a location, and opens or reads the world in it."""

from collections.abc import Callable, Iterator
from itertools import starmap
from pathlib import Path

from cluster.store.format import Rows, with_reason
from cluster.store.interface import Database, Store, log
from cluster.store.location import Location, parse_location
from cluster.store.sqlite.file import SqliteFile
from shard.messages.storage import Mail, Record
from shard.settings import WorldSettings

Warn = Callable[[str], object]
"""Called with a warning for the user if the data that is read may be out of date."""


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
    """Create or open a world, in memory if `location` is None, and start its clock.

    World time goes on from the last commit. Opening it again for the same `run` leaves the clock
    as it is. A process that had it open is fenced. With `sync`, SQLite flushes each commit.
    If `shards` is 0 the world must exist already, and `Outage` is raised if it does not.
    """
    return database_at(location, settings).open(shards, now, run, sync)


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
    return [with_reason(Mail(*columns)) for _number, _owner, *columns in rows("mail")]
