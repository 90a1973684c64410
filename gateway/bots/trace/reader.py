"""Reads a trace from a table of time, id, x and y."""

import csv
import io
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

from gateway.bots.trace.columns import find_columns
from gateway.bots.trace.layout import TraceLayout, layout_from_columns, layout_from_header
from gateway.bots.trace.numbers import find_notation
from gateway.bots.trace.tracks import BadLine, Sample, Trace, TraceError, TraceOptionError, Track
from gateway.protocol import printable
from gateway.text import decode

_ARCHIVES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")
_WHOLE_NUMBER = re.compile(r"(\d+)[.,]0{1,2}")
_WITH_EXPONENT = re.compile(r"\d[.,]\d{1,30}[eE]\+\d\d\d?", re.ASCII)
_FRAME_RATES = 0.001, 1_000_000


def read_trace(
    path: str | os.PathLike[str], columns: str | None = None, frame_rate: float | None = None
) -> Trace:
    """Read a table of time, id, x and y, or raise `TraceError`.

    Args:
        columns: The columns' names in order, between commas. Without it the file needs a header.
        frame_rate: Frames a second, for a table with frame numbers in place of the time.
    """
    least, most = _FRAME_RATES
    if frame_rate is not None and not least <= frame_rate <= most:
        raise TraceOptionError(f"--frame-rate must be from {least} to {most}, not {frame_rate:g}")
    try:
        given = None if columns is None else find_columns(columns.split(","), frame_rate)
    except ValueError as error:
        raise TraceOptionError(printable(f"--columns {error}", 2000)) from None
    try:
        lines = _lines(Path(path).read_bytes())
        layout = (
            layout_from_columns(lines, given) if given else layout_from_header(lines, frame_rate)
        )
        return _trace(dict(_rows(lines, layout)), layout)
    except OSError as error:
        problem = f"{path}: {error.strerror}; give the path of a CSV file of time, id, x and y"
    except BadLine as error:
        problem = f"{path}, line {error.args[0]}: {error.args[1]}"
    raise TraceError(printable(problem, 2000))


def _lines(data: bytes) -> list[str]:
    if data.startswith(_ARCHIVES):
        raise BadLine(1, "this is a workbook or an archive, not text; save or unpack it as CSV")
    # The letters of an 8-bit code page become escapes, so different ids stay different. Only two
    # such characters mean something in a trace, in `1 000` and in the unit of microseconds.
    text = decode(data, "backslashreplace").replace("\N{ZERO WIDTH NO-BREAK SPACE}", "")
    text = text.replace(r"\xa0", "\N{NO-BREAK SPACE}").replace(r"\xb5", "\N{MICRO SIGN}")
    if not text.strip():
        raise BadLine(1, "the file is empty; it needs samples of time, id, x and y")
    return list(io.StringIO(text))


def _records(lines: list[str], layout: TraceLayout) -> Iterator[tuple[int, list[str]]]:
    body = lines[layout.line :]
    if layout.delimiter == " ":
        body = [" ".join(text.split()) for text in body]
    reader = csv.reader(body, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
    line = layout.line + 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = layout.line + reader.line_num + 1
    except csv.Error as error:
        raise BadLine(line, f"a quotation mark is out of place ({error}); correct it") from None


def _is_comment(cells: list[str]) -> bool:
    """An id such as #1 and a spreadsheet's #N/A start no comment."""
    return cells[0].startswith("#") and (cells[0][:2].strip() == "#" or not any(cells[1:]))


def _rows(lines: list[str], layout: TraceLayout) -> Iterator[tuple[int, list[str]]]:
    """Yield each sample's line number, and its time, id, x and y."""
    width, indexes = layout.width, layout.columns.indexes
    needed = width if layout.delimiter == " " else max(indexes) + 1
    for line, cells in _records(lines, layout):
        if not any(cells) or _is_comment(cells) or cells == layout.header:
            continue
        if len(cells) < needed or any(cells[width:]):
            advice = "correct or remove the line"
            if len(cells) > width and layout.delimiter == ",":
                advice = "if it has decimal commas, separate the cells with semicolons"
            raise BadLine(line, f"a sample has {width} cells and this {len(cells)}; {advice}")
        if not cells[indexes[1]]:
            raise BadLine(line, "the id is empty; fill it in or remove the line")
        yield line, [cells[index] for index in indexes]


def _plain_id(text: str) -> str:
    """Programs that write every cell as a float give the id 7 as 7.0 or as 7.0000000e+00."""
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return whole[1]
    if _WITH_EXPONENT.fullmatch(text):
        number = Decimal(text.replace(",", "."))
        if number == int(number):
            return str(int(number))
    return text


def _trace(rows: dict[int, list[str]], layout: TraceLayout) -> Trace:
    if not rows:
        raise BadLine(layout.line, "no samples below the header; add one line for each")
    _, clock, seconds = layout.columns
    numbers = (
        (line, column, text)
        for line, (time, _, x, y) in rows.items()
        for column, text in ((clock, time), ("x", x), ("y", y))
    )
    read = find_notation(numbers, layout.delimiter).read
    walkers: defaultdict[str, dict[float, tuple[float, float, int]]] = defaultdict(dict)
    for line, (time, walker, x, y) in rows.items():
        walker = _plain_id(walker)
        place = read(x, line), read(y, line), line
        known = walkers[walker].setdefault(read(time, line), place)
        if known[:2] != place[:2]:
            raise BadLine(
                line,
                f"id {walker[:40]!r} is somewhere else at {clock} {time} on line {known[2]}; "
                f"keep one of the two lines",
            )
    zero = min(min(places) for places in walkers.values())
    tracks = [
        Track(walker, tuple(Sample((t - zero) * seconds, *places[t][:2]) for t in sorted(places)))
        for walker, places in walkers.items()
    ]
    return Trace(tuple(sorted(tracks, key=lambda track: (track.start, len(track.id), track.id))))
