"""The stored format: what both stores and a backup hold, its version, and how it is upgraded."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from cluster.store.errors import StoreError
from shard.messages.storage import Mail
from shard.region_map import RegionMap
from shard.settings import WorldSettings

TABLES = {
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
"""sqlite/schema.py says what each column means."""

Row = tuple[Any, ...]
Rows = Callable[[str], Iterable[Row]]
"""A whole world: each table's rows in the order of its key, with values as SQLite has them."""


class Migration(NamedTuple):
    """The statements that take each store from one format to the next."""

    sqlite: tuple[str, ...]
    postgres: tuple[str, ...]


MIGRATIONS: list[Migration] = []
"""The first leads from format 1 to 2. A new one needs changes to `TABLES` and both schemas, and a
new folder in tests/fixtures. All pending migrations run in one transaction."""


def current_format() -> int:
    return 1 + len(MIGRATIONS)


def migrations_from(version: int, place: object) -> list[Migration]:
    if version > current_format():
        raise StoreError(
            f"{place} has stored format {version} and this release reads up to "
            f"{current_format()}; upgrade worldshard"
        )
    if version < 1:
        raise damaged(place, f"there is no format {version}")
    return MIGRATIONS[version - 1 :]


def damaged(place: object, reason: object) -> StoreError:
    return StoreError(
        f"{place} is damaged or is no world's store ({reason}); "
        "restore a backup or change cluster.store"
    )


def check_tables(place: object, found: Mapping[str, Iterable[str]]) -> None:
    for table, columns in TABLES.items():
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
    if {row[2] for row in rows} != regions.covers().keys():
        raise damaged(place, "its regions are not those of its map")
    if name != settings.name:
        raise StoreError(
            f"{place} holds the world {name!r}, not {settings.name!r}; "
            "set world.name back or change cluster.store"
        )
    _, _, width, height = regions.area
    if (width, height) != (settings.width, settings.height):
        raise StoreError(
            f"{place} holds a map of {width:.15g} by {height:.15g}; "
            "set world.width and world.height back or change cluster.store"
        )


def new_world(settings: WorldSettings, shards: int) -> Rows:
    regions = RegionMap.even(settings.width, settings.height, shards)
    tables: dict[str, list[Row]] = {
        "world": [(settings.name, settings.tick_rate, 0.0, pack_map(regions), 1, 0, "", b"")],
        "regions": [(region, 0, None, 0, 0) for region in regions.bounds()],
    }
    return lambda table: tables.get(table, [])


def stored_handler(mail: Mail) -> str:
    """The column `handler`, which also holds why mail is returned, after a line break."""
    return mail.handler if mail.reason is None else f"{mail.handler}\n{mail.reason}"


def with_reason(mail: Mail) -> Mail:
    """Undo `stored_handler`, in place."""
    if mail.returned and "\n" in mail.handler:
        mail.handler, mail.reason = mail.handler.split("\n", 1)
    return mail


def pack_map(regions: RegionMap) -> bytes:
    return msgspec.msgpack.encode(regions)


def unpack_map(packed: bytes) -> RegionMap:
    return msgspec.msgpack.decode(packed, type=RegionMap)


def without_start_tick(packed: bytes) -> bytes:
    """The same map, but in effect from tick 0."""
    return pack_map(replace(unpack_map(packed), since=0))
