"""Turns the store's statements into one stored procedure, so that a transaction is one call.

The server has the whole call before it takes a lock, and commits before it answers. So a writer
that stalls, or whose connection does, holds no lock.

In a call, `ints` lists each statement's number, its count of rows and then their parameters. Any
parameter but an int is a start and a length in `data`. The procedure answers with a msgpack array
of rows for each read. Its other arguments check and renew the lease, and compare clocks.
"""

import re
from itertools import accumulate
from operator import attrgetter

from msgspec import json, msgpack

from cluster.store.format import Row
from cluster.store.interface import Calls
from cluster.store.postgres.text import escaped, original
from cluster.store.statements import STATEMENTS, Statement

CONFLICT, LEASE_LOST = "WS001", "WS002"
"""The SQLSTATEs that it raises. The message of the first is the statement's number."""

HOLDER_LATE_SECONDS = 2.0
"""If the lease has not been renewed for this long, any writer of its run renews it."""

_COMMIT = -1

_DECODED = {
    "blob": "{}",
    "text": "convert_from({}, 'UTF8')",
    "real": "convert_from({}, 'UTF8')::float8",
}
_ENCODED = {
    "int": r"'\xd3'::bytea || int8send({0}::bigint)",
    "real": r"'\xcb'::bytea || float8send({0})",
    "blob": r"'\xc6'::bytea || int4send(length({0})) || {0}",
    "text": r"'\xdb'::bytea || int4send(octet_length({0})) || convert_to({0}, 'UTF8')",
}


def definition() -> str:
    steps = "\n".join(f"WHEN {s.number} THEN {_step(s)}" for s in STATEMENTS)
    return rf"""
    CREATE PROCEDURE serve(
        process text, joined_run text, renewed_lead float8, ints bigint[], data bytea,
        INOUT answer bytea, INOUT called_at float8, INOUT stored_lead float8)
    LANGUAGE plpgsql AS $$
    DECLARE
        cursor_at int := 1;
        step bigint;
        times int;
        counted bigint;
        packed bytea;
    BEGIN
        called_at := date_part('epoch', statement_timestamp());
        SELECT clock_lead INTO stored_lead FROM lease WHERE holder = process OR run = joined_run;
        IF NOT FOUND THEN
            RAISE SQLSTATE '{LEASE_LOST}';
        ELSIF renewed_lead IS NOT NULL THEN
            UPDATE lease SET batches = batches + 1, clock_lead = renewed_lead,
                renewed = CASE WHEN run <> '' THEN now() END
            WHERE ctid = (
                SELECT ctid FROM lease WHERE holder = process
                    OR run = joined_run AND renewed < now() - interval '{HOLDER_LATE_SECONDS} s'
                FOR UPDATE SKIP LOCKED);
        END IF;
        WHILE cursor_at < cardinality(ints) LOOP
            step := ints[cursor_at];
            times := ints[cursor_at + 1];
            cursor_at := cursor_at + 2;
            CASE step WHEN {_COMMIT} THEN COMMIT;
            {steps}
            END CASE;
        END LOOP;
    END $$"""


def arguments(writes: Calls, reads: Calls) -> tuple[str, bytes]:
    ints: list[int | None] = []
    data = bytearray()
    for statement in sorted(writes, key=attrgetter("number")):
        _add(statement, writes, ints, data)
    ints += _COMMIT, 0
    for query in sorted(reads, key=attrgetter("number")):
        _add(query, reads, ints, data)
    return f"{{{json.encode(ints)[1:-1].decode()}}}", bytes(data)


def rows_in(answer: bytes, reads: Calls) -> dict[Statement, list[Row]]:
    found = _decode(b"\xdc" + len(reads).to_bytes(2) + answer)
    results = dict(zip(sorted(reads, key=attrgetter("number")), found, strict=True))
    for query, rows in results.items():
        if any(kind == "text" for _, kind in query.results):
            rows[:] = (tuple(original(v) if type(v) is str else v for v in row) for row in rows)
    return results


_decode = msgpack.Decoder(list[list[tuple]]).decode  # type: ignore[type-arg]


def _add(statement: Statement, calls: Calls, ints: list[int | None], data: bytearray) -> None:
    rows = calls[statement]
    ints += statement.number, len(rows)
    for (_, kind), values in zip(statement.parameters, zip(*rows, strict=True), strict=False):
        if kind == "int":
            ints += values
            continue
        if kind != "blob":
            values = tuple(escaped(str(value)).encode() for value in values)
        lengths = list(map(len, values))
        ints += accumulate(lengths[:-1], initial=len(data) + 1)
        ints += lengths
        data += b"".join(values)


def _step(statement: Statement) -> str:
    """`ints` has the parameters column by column, and `given` counts the rows."""
    values, columns = {}, 0
    for name, kind in statement.parameters:
        value, length = (f"ints[given.i + {columns + k} * times]" for k in (0, 1))
        part = f"substring(data FROM {value}::int FOR {length}::int)"
        values[name] = value if kind == "int" else _DECODED[kind].format(part)
        columns += 1 if kind == "int" else 2
    given = "generate_series(cursor_at, cursor_at + times - 1) AS given(i)"
    text = re.sub(r"\[(.*?)\]", lambda found: found[1].replace("given", given), statement.text)
    # A join on ANY can only search an index. On "=", a table that was once small may be scanned.
    text = re.sub(r"== (:\w+)", r"= ANY(ARRAY[\1])", text)
    text = re.sub(r"(?<!:):(\w+)", lambda found: values[found[1]], text)
    rows = f"{given}, LATERAL (SELECT * FROM ({text}) AS each_row OFFSET 0) AS found_rows"
    if statement.results:
        names = [f"c{place}" for place in range(len(statement.results))]
        parts = (
            rf"coalesce({_ENCODED[kind].format(name)}, '\xc0')"
            for name, (_, kind) in zip(names, statement.results, strict=True)
        )
        row = rf"'\x{0x90 + len(names):x}'::bytea || {' || '.join(parts)}"
        step = rf"""
            SELECT count(*), string_agg({row}, '') INTO counted, packed
            FROM {rows}({", ".join(names)});
            packed := '\xdd'::bytea || int4send(counted::int) || coalesce(packed, '');
            answer := answer || packed;"""
    elif statement.is_query:
        step = f"SELECT count(*) INTO counted FROM {rows};"
    else:
        step = f"{text}; GET DIAGNOSTICS counted = ROW_COUNT;"
    if statement.expects:
        step += f"""
            IF counted <> {"times" if statement.expects == "one" else 0} THEN
                RAISE SQLSTATE '{CONFLICT}' USING MESSAGE = '{statement.number}';
            END IF;"""
    return f"{step} cursor_at := cursor_at + {columns} * times;"
