"""Turns all that a process logs or prints into records, each appended by a single write."""

import contextlib
import faulthandler
import io
import logging
import os
import shutil
import sys
import traceback
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cluster.config import WorldConfig
from cluster.logs.reading import rotated_path
from cluster.logs.records import LEVELS, LogEntry

MAX_LOG_BYTES = 64 * 1024 * 1024

_LONGEST_PRINT = 64 * 1024
"""A printed line is logged in pieces once it is longer than this many bytes."""


_Fields = Callable[[], Mapping[str, int]]

_task_member: ContextVar[tuple[str, _Fields] | None] = ContextVar("member", default=None)
"""Where members share a process: the one that is running, and the fields of its records."""


class _RecordWriter(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.world = self.member = ""
        self.render = LogEntry.as_text
        self.min_level = "INFO"
        self.context: _Fields = dict
        self.descriptor = 2

    def emit(self, record: logging.LogRecord) -> None:
        try:
            details = [record.stack_info] if record.stack_info else []
            if record.exc_info and record.exc_info[1]:
                details.append("".join(traceback.format_exception(record.exc_info[1])).rstrip())
            level = LEVELS[min(max(record.levelno // 10, 1), len(LEVELS)) - 1]
            self.write(level, record.getMessage(), "\n".join(details) or None)
        except Exception:
            self.handleError(record)

    def write(self, level: str, message: str, details: str | None = None) -> None:
        member, fields = _task_member.get() or (self.member, self.context)
        record = LogEntry(
            time=datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            level=level,
            member=member,
            world=self.world,
            message=message,
            traceback=details,
            **fields(),
        )
        with contextlib.suppress(OSError):  # a full disk must not fail a handler
            os.write(self.descriptor, f"{self.render(record)}\n".encode())


_writer = _RecordWriter()


class _PrintCapture(io.RawIOBase):
    """Makes a record of each line, since a game may print what a player wrote."""

    def __init__(self, level: str) -> None:
        self._level = level
        self._unfinished = b""

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 2

    def write(self, data: Any) -> int:
        *lines, self._unfinished = (self._unfinished + bytes(data)).split(b"\n")
        if len(self._unfinished) > _LONGEST_PRINT:
            lines.append(self._unfinished)
            self._unfinished = b""
        for line in filter(None, lines):
            _writer.write(self._level, line.decode(errors="backslashreplace"))
        return len(data)


def open_log(path: Path) -> int:
    untranslated = getattr(os, "O_BINARY", 0)  # Windows would add a carriage return to each line
    return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | untranslated, 0o600)


def log_to(path: Path, process: str, world: WorldConfig) -> None:
    """Send this process's log records, prints and crash reports to `path`."""
    descriptor = open_log(path)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    os.close(descriptor)
    _configure(world)
    sys.stdout, sys.stderr = _stream("INFO"), _stream("WARNING")
    faulthandler.enable()
    name_process(process)


def copy_log_to(path: Path | None, world: WorldConfig, handler: logging.Handler) -> None:
    """Send this process's log records to `handler` and to any `path`, and leave its prints be."""
    _configure(world)
    name_process("supervisor")
    logging.root.addHandler(handler)
    if path is None:
        logging.root.removeHandler(_writer)
    else:
        _writer.descriptor = open_log(path)


def _configure(world: WorldConfig) -> None:
    _writer.world, _writer.min_level = world.name, world.file.log.level.upper()
    _writer.render = LogEntry.as_json if world.file.log.format == "json" else LogEntry.as_text


def set_context(fields: _Fields) -> None:
    """Have every record of this member carry the region, epoch and tick that `fields` returns."""
    if member := _task_member.get():
        _task_member.set((member[0], fields))
    else:
        _writer.context = fields


def name_task(member: str) -> None:
    """Like `name_process`, for this asyncio task and all that it schedules."""
    _task_member.set((member, dict))


def current_member() -> str:
    member = _task_member.get()
    return member[0] if member else _writer.member


def name_process(process: str) -> None:
    _writer.member = process
    logging.basicConfig(level=_writer.min_level, handlers=[_writer], force=True)
    for library in ("picows", "numba", "asyncio", "psycopg"):
        logging.getLogger(library).setLevel(logging.WARNING)


def rotate(path: Path, above: int = MAX_LOG_BYTES) -> None:
    """Move the log's content to `<path>.1`. The file stays, since its writers hold it open."""
    if path.exists() and path.stat().st_size > above:
        shutil.copy(path, rotated_path(path))
        os.truncate(path, 0)


def _stream(level: str) -> io.TextIOWrapper:
    prints: Any = _PrintCapture(level)
    return io.TextIOWrapper(prints, "utf-8", "backslashreplace", line_buffering=True)
