"""Reads a log that is being written and rotated. Reading never starts within a line."""

import io
import os
import zlib
from pathlib import Path
from typing import BinaryIO

import msgspec

from cluster.logs.records import INDENT, LEVELS, LogEntry, parse

_MARK_BYTES = 256
_FIRST_WINDOW = 1 << 17


LogPosition = tuple[int, int]
"""The offset of a line's end, and a checksum of the bytes before it, which shows a rotation."""


class Selection(msgspec.Struct, frozen=True):
    last: int
    members: tuple[str, ...] = ()
    """Such as `region-2`, or `region` for every region. Empty selects all members."""
    level: str = LEVELS[0]

    def filter(self, lines: list[str]) -> list[LogEntry]:
        levels, members = LEVELS[LEVELS.index(self.level) :], set(self.members)
        return [
            record
            for record in parse(lines)
            if record.level in levels
            if not members or members & {record.member, record.member.partition("-")[0]}
        ]


def new_lines(path: Path, after: LogPosition) -> tuple[list[str], LogPosition]:
    """The lines after a position, and the position after them. A log starts at (0, 0)."""
    offset, missed = after[0], []
    with _open(path) as file:
        if _position(file, offset) != after:
            with _open(rotated_path(path)) as rotated:
                if _position(rotated, offset) == after:
                    missed = _lines(rotated, offset)[0]
            offset = 0
        lines, end = _lines(file, offset)
    return missed + lines, end


def rotated_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.1")


def read(
    path: Path, selection: Selection, after: LogPosition | None
) -> tuple[list[LogEntry], LogPosition]:
    """The selected records after a position, or without a position the last of them."""
    if after is not None:
        lines, end = new_lines(path, after)
        return selection.filter(lines), end
    records, end = _last(path, selection, selection.last)
    if missing := selection.last - len(records):
        records[:0] = _last(rotated_path(path), selection, missing)[0]
    return records, end


def _last(path: Path, selection: Selection, count: int) -> tuple[list[LogEntry], LogPosition]:
    with _open(path) as file:
        size, window = file.seek(0, os.SEEK_END), _FIRST_WINDOW
        while True:
            start = max(size - window, 0)
            lines, end = _lines(file, start)
            if start:
                whole = (n for n, line in enumerate(lines) if n and not line.startswith(INDENT))
                lines = lines[next(whole, len(lines)) :]
            records = selection.filter(lines)
            if not start or (lines and len(records) >= count):
                return records[max(len(records) - count, 0) :], end
            window *= 8


def _open(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except (FileNotFoundError, NotADirectoryError):
        return io.BytesIO()


def _lines(file: BinaryIO, start: int) -> tuple[list[str], LogPosition]:
    before = min(start, _MARK_BYTES)
    file.seek(start - before)
    data = file.read()
    end = max(data.rfind(b"\n") + 1, before)
    position = start - before + end, zlib.crc32(data[max(end - _MARK_BYTES, 0) : end])
    return data[before:end].decode(errors="replace").split("\n")[:-1], position


def _position(file: BinaryIO, offset: int) -> LogPosition:
    start = file.seek(max(offset - _MARK_BYTES, 0))
    return offset, zlib.crc32(file.read(offset - start))
