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


class LogPosition(msgspec.Struct, frozen=True):
    """A position in a log, always at the end of a line."""

    offset: int = 0
    mark: int = 0
    """A checksum of the bytes before it, which shows whether the log has been rotated."""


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


class Excerpt(msgspec.Struct):
    records: list[LogEntry]
    end: LogPosition


class LogTail:
    def __init__(self, path: Path, position: LogPosition | None = None) -> None:
        self._path = path
        self.position = position or LogPosition()

    def new_lines(self) -> list[str]:
        missed: list[str] = []
        with _open(self._path) as file:
            if _position(file, self.position.offset) != self.position:
                with _open(rotated_path(self._path)) as rotated:
                    if _position(rotated, self.position.offset) == self.position:
                        missed = _lines(rotated, self.position.offset)[0]
                self.position = LogPosition()
            lines, self.position = _lines(file, self.position.offset)
        return missed + lines


def rotated_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.1")


def read(path: Path, selection: Selection, after: LogPosition | None) -> Excerpt:
    """The selected records after a position, or without a position the last of them."""
    if after is not None:
        tail = LogTail(path, after)
        return Excerpt(selection.filter(tail.new_lines()), tail.position)
    excerpt = _last(path, selection, selection.last)
    if missing := selection.last - len(excerpt.records):
        excerpt.records[:0] = _last(rotated_path(path), selection, missing).records
    return excerpt


def _last(path: Path, selection: Selection, count: int) -> Excerpt:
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
                return Excerpt(records[max(len(records) - count, 0) :], end)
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
    position = LogPosition(start - before + end, zlib.crc32(data[max(end - _MARK_BYTES, 0) : end]))
    return data[before:end].decode(errors="replace").split("\n")[:-1], position


def _position(file: BinaryIO, offset: int) -> LogPosition:
    start = file.seek(max(offset - _MARK_BYTES, 0))
    return LogPosition(offset, zlib.crc32(file.read(offset - start)))
