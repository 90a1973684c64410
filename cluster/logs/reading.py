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


class Place(msgspec.Struct, frozen=True):
    """The end of a line."""

    offset: int = 0
    mark: int = 0
    """A checksum of the bytes before it, by which a rotation is noticed."""


class Selection(msgspec.Struct, frozen=True):
    last: int
    members: tuple[str, ...] = ()
    """Such as `region-2`, or `region` for every one. Empty for all."""
    level: str = LEVELS[0]

    def among(self, lines: list[str]) -> list[LogEntry]:
        levels, members = LEVELS[LEVELS.index(self.level) :], set(self.members)
        return [
            record
            for record in parse(lines)
            if record.level in levels
            if not members or members & {record.member, record.member.partition("-")[0]}
        ]


class Excerpt(msgspec.Struct):
    records: list[LogEntry]
    end: Place


class LogTail:
    def __init__(self, path: Path, place: Place | None = None) -> None:
        self._path = path
        self.place = place or Place()

    def new_lines(self) -> list[str]:
        missed: list[str] = []
        with _open(self._path) as file:
            if _place(file, self.place.offset) != self.place:
                with _open(older(self._path)) as rotated:
                    if _place(rotated, self.place.offset) == self.place:
                        missed = _lines(rotated, self.place.offset)[0]
                self.place = Place()
            lines, self.place = _lines(file, self.place.offset)
        return missed + lines


def older(path: Path) -> Path:
    return path.with_name(f"{path.name}.1")


def read(path: Path, selection: Selection, after: Place | None) -> Excerpt:
    """All that is selected after a place, or without one the last of it."""
    if after is not None:
        tail = LogTail(path, after)
        return Excerpt(selection.among(tail.new_lines()), tail.place)
    excerpt = _last(path, selection, selection.last)
    if missing := selection.last - len(excerpt.records):
        excerpt.records[:0] = _last(older(path), selection, missing).records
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
            records = selection.among(lines)
            if not start or (lines and len(records) >= count):
                return Excerpt(records[max(len(records) - count, 0) :], end)
            window *= 8


def _open(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except (FileNotFoundError, NotADirectoryError):
        return io.BytesIO()


def _lines(file: BinaryIO, start: int) -> tuple[list[str], Place]:
    before = min(start, _MARK_BYTES)
    file.seek(start - before)
    data = file.read()
    end = max(data.rfind(b"\n") + 1, before)
    place = Place(start - before + end, zlib.crc32(data[max(end - _MARK_BYTES, 0) : end]))
    return data[before:end].decode(errors="replace").split("\n")[:-1], place


def _place(file: BinaryIO, offset: int) -> Place:
    start = file.seek(max(offset - _MARK_BYTES, 0))
    return Place(offset, zlib.crc32(file.read(offset - start)))
