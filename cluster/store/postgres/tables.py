"""Installs the procedure, and reads and writes whole tables in the form that a backup has."""

from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import msgspec

from cluster.store.format import TABLES, Row, Rows, order_of
from cluster.store.postgres import procedure
from cluster.store.postgres.connection import PostgresConnection
from cluster.store.postgres.text import escaped, original


def script(name: str) -> str:
    return files(__package__).joinpath("sql", f"{name}.sql").read_text("utf-8")


def drop_functions(db: PostgresConnection) -> None:
    [old] = db.one(
        "SELECT string_agg(oid::regprocedure::text, ', ') FROM pg_proc "
        "WHERE pronamespace = current_schema()::regnamespace"
    )
    if old:
        db.execute(f"DROP ROUTINE {old}")


def install_procedure(db: PostgresConnection) -> None:
    """It belongs to the release, and not to the stored format."""
    drop_functions(db)
    db.execute(procedure.definition())


def read_rows(db: PostgresConnection, table: str, columns: tuple[str, ...] = ()) -> Iterator[Row]:
    """Call this within a transaction."""
    listed = ", ".join(columns or TABLES[table])
    with db.cursor(f"rows_of_{table}", binary=True) as cursor:
        cursor.execute(f"SELECT {listed} FROM {table} ORDER BY {order_of(table)}")
        while rows := cursor.fetchmany(5000):
            yield from (tuple(map(_portable, row)) for row in rows)


def write_rows(db: PostgresConnection, rows: Rows) -> None:
    """Fill empty tables. Call this within a transaction."""
    for table, columns in TABLES.items():
        with db.cursor().copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN") as copy:
            for row in rows(table):
                copy.write_row([escaped(value) if type(value) is str else value for value in row])
        if columns[0] == "number":
            db.execute(
                f"SELECT setval(pg_get_serial_sequence('{table}', 'number'), max(number)) "
                f"FROM {table}"
            )


def _portable(value: Any) -> Any:
    """Format 1 had arrays and booleans."""
    if isinstance(value, list):
        return msgspec.msgpack.encode(value) if value else b""
    if isinstance(value, bool):
        return int(value)
    return original(value) if isinstance(value, str) else value
