"""The stored format: what both stores and a backup hold, its version, and how it is upgraded."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from cluster.store.errors import StoreError
from cluster.store.journal import Overlay, unpack_entry
from shard.messages.storage import Mail
from shard.messages.walls import BlockEdit
from shard.region_map import RegionMap
from shard.settings import WorldSettings

Tables = Mapping[str, tuple[str, ...]]
Row = tuple[Any, ...]
Rows = Callable[[str], Iterable[Row]]
"""A whole world: each table's rows in the order of its key, with values as SQLite has them."""

_FORMAT_1: Tables = {
    "world": ("name", "tick_rate", "origin", "regions", "next_id", "populated", "run", "goal"),
    "regions": ("id", "epoch", "nonce", "tick", "settled"),
    "entities": ("id", "owner", "home", "arrives", "hop", "leg", "state"),
    "accounts": ("entity", "name", "session", "ticket", "secret", "nonces"),
    "services": ("entity", "name"),
    "mail": (
        *("number", "owner", "sender", "target", "handler", "arguments"),
        *("purpose", "sequel", "name", "returned"),
    ),
    "members": ("entity", "name", "region"),
    "group_links": ("number", "region", "name", "peer", "linked", "tick"),
}

TABLES: Tables = {
    **_FORMAT_1,
    "world": (*_FORMAT_1["world"], "changes"),
    "journal": ("region", "number", "entry"),
    "mail": ("number", "owner", "target", "priority", "body"),
    "group_versions": ("bucket", "version"),
    "tasks": ("number", "name", "due", "failures", "losses", "started_by", "body"),
    "table_rows": ("table_id", "key", "version", "value"),
    "dropped_tables": ("id", "first_key"),
    "receipts": ("key", "fingerprint", "expires", "outcome"),
    "walls": ("key", "instance", "version", "edits"),
}
"""sqlite/schema.py says what each column means."""

pack_mail = msgspec.msgpack.Encoder().encode
unpack_mail = msgspec.msgpack.Decoder(Mail).decode


def _from_format_1(rows: Rows) -> Rows:
    def mail() -> Iterator[Row]:
        for number, owner, *columns, returned in rows("mail"):
            mail = Mail(*columns)
            mail.returned = bool(returned)
            if returned and "\n" in mail.handler:
                mail.handler, mail.reason = mail.handler.split("\n", 1)
            yield number, owner, mail.target, 0, pack_mail(mail)

    def upgraded(table: str) -> Iterable[Row]:
        if table == "world":
            return [(*row, 0) for row in rows(table)]
        return mail() if table == "mail" else rows(table) if table in _FORMAT_1 else []

    return upgraded


class Migration(NamedTuple):
    tables: Tables
    """Those of the older format."""
    upgrade: Callable[[Rows], Rows]
    """Gives the same world in the next."""


MIGRATIONS = [Migration(_FORMAT_1, _from_format_1)]
"""The first leads from format 1 to 2. A new one needs changes to `TABLES` and both schemas, and a
new folder in tests/fixtures. A store runs all that are pending in one transaction."""


def current_format() -> int:
    return 1 + len(MIGRATIONS)


def tables_of(version: int, place: object) -> Tables:
    if version > current_format():
        raise StoreError(
            f"{place} has stored format {version} and this release reads up to "
            f"{current_format()}; upgrade worldshard"
        )
    if version < 1:
        raise damaged(place, f"there is no format {version}")
    return TABLES if version == current_format() else MIGRATIONS[version - 1].tables


def as_of_today(version: int, read: Callable[[str, tuple[str, ...]], Iterable[Row]]) -> Rows:
    """A stored world in the current format, with no journal. `read` gives a table's columns."""
    tables = tables_of(version, "the store")

    def stored(table: str) -> Iterable[Row]:
        return read(table, tables[table])

    rows: Rows = stored
    for migration in MIGRATIONS[version - 1 :]:
        rows = migration.upgrade(rows)
    return with_journals_applied(rows)


def with_journals_applied(rows: Rows) -> Rows:
    """The same world, with each journal's changes in the rows of entities and mail."""

    @cache
    def overlays() -> dict[int, Overlay]:
        by_region: defaultdict[int, Overlay] = defaultdict(Overlay)
        for region, _, entry in rows("journal"):
            try:
                by_region[region].apply(unpack_entry(entry))
            except msgspec.DecodeError as error:
                raise damaged(f"the journal of region {region}", error) from None
        return by_region

    def entities(by_region: dict[int, Overlay]) -> Iterator[Row]:
        for entity, owner, home, arrives, hop, leg, state in rows("entities"):
            if overlay := by_region.get(owner):
                leg, state = overlay.legs.get(entity, leg), overlay.states.get(entity, state)
            yield entity, owner, home, arrives, hop, leg, state

    def mail(by_region: dict[int, Overlay]) -> Iterator[Row]:
        """An inbox goes first, with the priority that it would have had on its owner's arrival."""
        inboxes = [(r, m) for r, overlay in by_region.items() for m in overlay.inbox.values()]
        targets = {waiting.target for _, waiting in inboxes}
        hops = {row[0]: row[4] for row in rows("entities") if row[0] in targets} if targets else {}
        for number, (region, waiting) in enumerate(inboxes, 1):
            priority = -2 * hops.get(waiting.target, 0) - 1
            yield number, region, waiting.target, priority, pack_mail(replace(waiting, number=0))
        for number, *columns in rows("mail"):
            yield len(inboxes) + number, *columns

    def applied(table: str) -> Iterable[Row]:
        if table in ("entities", "mail"):
            return (entities if table == "entities" else mail)(overlays())
        return [] if table == "journal" else rows(table)

    return applied


@contextmanager
def spooled(rows: Rows) -> Iterator[Rows]:
    """A copy in a temporary file, so that the tables that it came from can be dropped."""
    with closing(sqlite3.connect("")) as copy:
        for table, columns in TABLES.items():
            copy.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
            marks = ", ".join("?" * len(columns))
            copy.executemany(f"INSERT INTO {table} VALUES ({marks})", rows(table))
        yield lambda table: copy.execute(f"SELECT * FROM {table} ORDER BY rowid")


def order_of(table: str) -> str:
    """The columns of a table's key, by their places."""
    return "1, 2" if table in ("members", "journal", "table_rows") else "1"


def damaged(place: object, reason: object) -> StoreError:
    return StoreError(
        f"{place} is damaged or is no world's store ({reason}); "
        "restore a backup or change cluster.store"
    )


def check_tables(place: object, version: int, found: Mapping[str, Iterable[str]]) -> None:
    for table, columns in tables_of(version, place).items():
        if set(found.get(table, ())) != set(columns):
            state = "has other columns" if table in found else "is missing"
            raise damaged(place, f"the table {table} {state}")


def check_identity(place: object, query: Rows, settings: WorldSettings) -> None:
    """Raise unless the stored world matches these settings. `query` runs a statement."""
    try:
        rows = list(query("SELECT name, world.regions, id FROM world, regions"))
        [(name, packed)] = {row[:2] for row in rows}
        regions = unpack_map(packed)
    except (ValueError, msgspec.DecodeError):
        raise damaged(place, "its region map cannot be read") from None
    if {row[2] for row in rows} != regions.covers.keys():
        raise damaged(place, "its regions are not those of its map")
    if name != settings.name:
        raise StoreError(
            f"{place} holds the world {name!r}, not {settings.name!r}; "
            "set world.name back or change cluster.store"
        )
    width, height = regions.main_size or regions.area[2:]
    if (width, height) != (settings.width, settings.height):
        raise StoreError(
            f"{place} holds a map of {width:.15g} by {height:.15g}, and the size of the map main "
            "cannot change; set world.width and world.height back, and add a [maps.NAME] for "
            "more room, or change cluster.store"
        )


def new_world(settings: WorldSettings, shards: int) -> Rows:
    regions = _with_maps(RegionMap.even(*settings.maps.plane_size, shards), settings)
    tables: dict[str, list[Row]] = {
        "world": [(settings.name, settings.tick_rate, 0.0, pack_map(regions), 1, 0, "", b"", 0)],
        "regions": [(region, 0, None, 0, 0) for region in regions.bounds],
    }
    return lambda table: tables.get(table, [])


def pack_map(regions: RegionMap) -> bytes:
    return msgspec.msgpack.encode(regions)


def unpack_map(packed: bytes) -> RegionMap:
    return msgspec.msgpack.decode(packed, type=RegionMap)


def shifted_edits(packed: bytes, ticks: int) -> bytes:
    """A block's stored edits of walls, for a world whose ticks have been renumbered by so many."""
    edits = msgspec.msgpack.decode(packed, type=list[BlockEdit])
    return msgspec.msgpack.encode([edit._replace(tick=edit.tick + ticks) for edit in edits])


def for_new_run(packed: bytes, settings: WorldSettings) -> bytes:
    """The same regions, in effect from tick 0 and on the plane of today's maps."""
    return pack_map(replace(_with_maps(unpack_map(packed), settings), since=0))


def _with_maps(regions: RegionMap, settings: WorldSettings) -> RegionMap:
    plane, main = settings.maps.plane_size, (float(settings.width), float(settings.height))
    return replace(regions.resized(*plane), main_size=None if plane == main else main)
