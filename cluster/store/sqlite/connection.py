"""Runs the store's statements on SQLite, once for each row of parameters."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path

from cluster.store.errors import LeaseLost, Outage
from cluster.store.format import TABLES, Row, order_of
from cluster.store.interface import Calls, WriteConflict
from cluster.store.statements import STATEMENTS, Statement


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def rows_of(db: sqlite3.Connection, table: str, columns: tuple[str, ...] = ()) -> Iterator[Row]:
    listed = ", ".join(columns or TABLES[table])
    return db.execute(f"SELECT {listed} FROM {table} ORDER BY {order_of(table)}")


def _text_of(statement: Statement) -> str:
    places = {name: place for place, (name, _) in enumerate(statement.parameters, 1)}
    text = re.sub(r"\[.*?\]", "", statement.text)
    # Any failure rolls the transaction back, so SQLite need not be able to undo one statement.
    text = re.sub(r"^(INSERT|UPDATE) ", r"\1 OR FAIL ", text)
    return re.sub(r":(\w+)", lambda found: f"?{places[found[1]]}", text)


_TEXTS = {statement: _text_of(statement) for statement in STATEMENTS}


class SqliteConnection:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        [self._holder] = db.execute("SELECT holder FROM lease")

    def run(self, writes: Calls, reads: Calls) -> dict[Statement, list[Row]]:
        try:
            with transaction(self.db):
                if self.db.execute("SELECT holder FROM lease").fetchone() != self._holder:
                    raise LeaseLost
                for statement in sorted(writes, key=attrgetter("number")):
                    self._write(statement, writes)
                return {query: self._read(query, reads) for query in reads}
        except (OverflowError, sqlite3.IntegrityError, sqlite3.DataError) as error:
            raise ValueError(str(error)) from None
        except sqlite3.DatabaseError as error:
            raise Outage(f"the store cannot write: {error}") from None

    def shared_time(self, now: float) -> float:
        return now

    def rows(self, table: str) -> Iterator[Row]:
        return rows_of(self.db, table)

    def size(self) -> int:
        [(_, _, file)] = self.db.execute("SELECT * FROM pragma_database_list WHERE name = 'main'")
        parts = (Path(file + suffix) for suffix in ("", "-wal") if file)
        return sum(part.stat().st_size for part in parts if part.exists())

    def close(self) -> None:
        self.db.close()

    def _write(self, statement: Statement, calls: Calls) -> None:
        if statement.is_query:
            count = len(self._read(statement, calls))
        else:
            count = self.db.executemany(_TEXTS[statement], calls[statement]).rowcount
        if statement.expects and count != len(calls[statement]) * (statement.expects == "one"):
            raise WriteConflict(statement)

    def _read(self, query: Statement, calls: Calls) -> list[Row]:
        execute, text = self.db.cursor().execute, _TEXTS[query]
        return [row for parameters in calls[query] for row in execute(text, parameters)]
