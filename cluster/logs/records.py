"""A record of the log, as text and as JSON.

Messages are escaped and tracebacks are indented, so logged text can never pass for a record.
"""

import json
import re
from collections.abc import Iterable

import msgspec

from cluster.errors import printable

LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")
INDENT = "    "
"""Starts each line of a traceback."""

UNKNOWN = "unknown"
"""The member of a line that did not come from Python, such as a crash report."""

_NUMBERS = ("region", "epoch", "tick")
_TEXT = re.compile(
    rf"(?P<time>\d{{4}}-[-\d]+T[\d:.]+Z) (?P<level>{'|'.join(LEVELS)}) (?P<member>\S+) "
    r'\[world=(?P<world>"(?:[^"\\]|\\.)*")'
    + "".join(rf"(?: {name}=(?P<{name}>\d{{1,19}}))?" for name in _NUMBERS)
    + r"\] (?P<message>.*)"
)


class LogEntry(msgspec.Struct, omit_defaults=True, kw_only=True):
    time: str
    """UTC in RFC 3339, to the millisecond, so that it sorts as text."""
    level: str
    member: str
    world: str
    region: int | None = None
    epoch: int | None = None
    tick: int | None = None
    message: str
    traceback: str | None = None

    def as_text(self) -> str:
        numbers = ((name, getattr(self, name)) for name in _NUMBERS)
        context = "".join(f" {name}={value}" for name, value in numbers if value is not None)
        world = json.dumps(self.world, ensure_ascii=not self.world.isprintable())
        lines = [f"{self.time} {self.level} {self.member} [world={world}{context}] {self.message}"]
        if self.traceback is not None:
            lines += (INDENT + line for line in self.traceback.split("\n"))
        return "\n".join(map(printable, lines))

    def as_json(self) -> str:
        return json.dumps(msgspec.to_builtins(self))


def parse(lines: Iterable[str]) -> list[LogEntry]:
    """Parse text or JSON. Any other line becomes a warning, with the previous time and world."""
    records: list[LogEntry] = []
    tracebacks: dict[int, list[str]] = {}
    time, world = "", ""
    for line in lines:
        if line.startswith(INDENT) and records:
            tracebacks.setdefault(len(records) - 1, []).append(line.removeprefix(INDENT))
        elif record := _record(line):
            time, world = record.time, record.world
            records.append(record)
        elif line:
            records.append(
                LogEntry(time=time, level="WARNING", member=UNKNOWN, world=world, message=line)
            )
    for index, traceback in tracebacks.items():
        records[index].traceback = "\n".join(filter(None, [records[index].traceback, *traceback]))
    return records


def _record(line: str) -> LogEntry | None:
    try:
        if found := _TEXT.fullmatch(line):
            fields = found.groupdict() | {"world": json.loads(found["world"])}
            return msgspec.convert(fields, LogEntry, strict=False)
        record = msgspec.convert(json.loads(line), LogEntry) if line.startswith("{") else None
    except (ValueError, RecursionError):
        return None
    return record if record and record.level in LEVELS else None
