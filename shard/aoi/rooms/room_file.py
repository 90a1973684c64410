"""The TOML of a room file: its tables, and the line that a bad value stands on."""

import re
import tomllib
from collections.abc import Collection
from dataclasses import fields
from typing import Any

from shard.aoi.rooms.floor_plan import Door, PlanError, Room, brief

_HEADER = re.compile(r"""\s*\[\[?\s*["']?([A-Za-z_][\w-]*)[^\],]*\]\]?\s*(#|$)""")
_ASSIGNMENT = re.compile(r"""\s*["']?([^=#"']+?)["']?\s*=""")


class RoomFile:
    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise ValueError(f"expected the text of a room file, not {brief(text)}")
        self._text = re.sub(r"\r+\n|\r", "\n", text.lstrip("\ufeff"))

    def plan(self) -> tuple[list[Room], list[Door], int]:
        """The arguments of `Rooms`."""
        try:
            top = _checked_keys(tomllib.loads(self._text), ("max_doors", "room", "door"))
        except tomllib.TOMLDecodeError as error:
            raise ValueError(f"this is not TOML: {error}") from None
        except RecursionError:
            raise ValueError("a value is nested too deeply") from None
        rooms, doors = _parts(top, "room", Room), _parts(top, "door", Door)
        if not rooms:
            raise ValueError("there is no room; start each with [[room]]")
        return rooms, doors, top.get("max_doors", 1)

    def with_line(self, error: PlanError) -> ValueError:
        """The error, prefixed with the line of its key or, failing that, of its table."""
        lines = self._lines()
        places = [
            (error.table, error.index, _normal_key(error.key)),
            (error.table, error.index, ""),
            (_normal_key(error.key), 0, ""),
            ("", 0, error.table),
        ]
        line = next((lines[place] for place in places if place in lines), None)
        return ValueError(f"line {line}: {error}" if line else str(error))

    def _lines(self) -> dict[tuple[str, int, str], int]:
        """The line of each (table, its index, key), and with no key that of the header."""
        lines: dict[tuple[str, int, str], int] = {}
        counts: dict[str, int] = {}
        table = ""
        for number, line in enumerate(self._text.split("\n"), start=1):
            if header := _HEADER.match(line):
                table = _normal_key(header[1])
                counts[table] = counts.get(table, -1) + 1
                lines[table, counts[table], ""] = number
            elif assignment := _ASSIGNMENT.match(line):
                lines[table, counts.get(table, 0), _normal_key(assignment[1])] = number
        return lines


def _parts(top: dict[str, Any], table: str, kind: type) -> list[Any]:
    entries = top.get(table, [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise PlanError(f"start each {table} with [[{table}]], in double brackets", table)
    keys = [field.name for field in fields(kind)]
    parts = []
    for index, entry in enumerate(entries):
        try:
            values = _checked_keys(entry, keys)
            if keys[0] not in values:
                raise PlanError(f"this {table} lacks its {keys[0]!r} key")
            parts.append(kind(**values))
        except PlanError as error:
            raise PlanError(str(error), error.key, table, index) from None
    return parts


def _checked_keys(table: dict[str, Any], keys: Collection[str]) -> dict[str, Any]:
    """`table` with its keys spelled the usual way."""
    values = {}
    for key, value in table.items():
        if _normal_key(key) not in keys:
            top = _normal_key(key) == "max_doors"
            fix = "move it above the first table" if top else f"choose from {', '.join(keys)}"
            raise PlanError(f"unknown key {brief(key)}: {fix}", key)
        if _normal_key(key) in values:
            raise PlanError(f"{brief(key)} is given in two spellings; keep one", key)
        values[_normal_key(key)] = value
    return values


def _normal_key(key: str) -> str:
    return key.strip().lower().replace("-", "_").replace(" ", "_")
