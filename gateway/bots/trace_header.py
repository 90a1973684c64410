"""Where a trace's samples start and how they are laid out: by its header, or by given columns."""

import csv
import re
from typing import NamedTuple

from gateway.bots.trace import BadLine
from gateway.bots.trace_columns import BadColumns, Columns, find_columns, missing_columns
from gateway.bots.trace_numbers import COMMA, POINT

DELIMITERS = (",", ";", "\t", "|", " ")
HEADER_WITHIN_LINES = 100

_OBSMAT_WIDTH = 8
_BY_POSITION = (
    "name the columns in their order, as in `--columns time,id,x,y` for seconds, "
    "or `--columns frame,id,x,y --frame-rate 25` for frame numbers"
)


class Header(NamedTuple):
    line: int
    """The samples start below it. It is 0 if nothing is above them."""
    delimiter: str
    cells: list[str]
    width: int
    """How many cells a sample has."""
    columns: Columns


class _Line(NamedTuple):
    number: int
    delimiter: str
    cells: list[str]


def find_header(lines: list[str], frame_rate: float | None) -> Header:
    closest: tuple[int, list[str]] | None = None
    unusable: BadLine | None = None
    for line, text in enumerate(lines[:HEADER_WITHIN_LINES], 1):
        for delimiter in DELIMITERS:
            cells = _split(text, delimiter)
            missing = missing_columns(cells)
            if not missing and not (delimiter == " " and _is_prose(text, lines[line:])):
                width = max(place for place, cell in enumerate(cells) if cell.strip()) + 1
                try:
                    return Header(line, delimiter, cells, width, find_columns(cells, frame_rate))
                except BadColumns as error:
                    unusable = unusable or BadLine(line, f"the header {error}")
            if 0 < len(missing) < (len(closest[1]) if closest else 3):
                closest = line, missing
    if unusable is not None:
        raise unusable
    if closest is not None:
        line, missing = closest
        raise BadLine(line, f"the header has no {' or '.join(missing)} column; {_BY_POSITION}")
    first = _first_sample(lines)
    if len(first.cells) == _OBSMAT_WIDTH:
        raise BadLine(
            first.number,
            "no header; name the columns in their order, and give the recording's frames a "
            "second. For an obsmat.txt of ETH or UCY that is "
            "`--columns frame,id,x,z,y --frame-rate 25`, with 15 for seq_eth",
        )
    raise BadLine(first.number, f"no header; {_BY_POSITION}")


def header_for(lines: list[str], columns: Columns) -> Header:
    """The layout of a file whose columns are given. Any header of its own is passed over."""
    number, delimiter, cells = _first_sample(lines)
    if len(cells) <= max(columns.places):
        raise BadLine(
            number,
            f"--columns needs {max(columns.places) + 1} cells and this line has {len(cells)}; "
            "name only the columns that the file has",
        )
    above = next((text for text in reversed(lines[: number - 1]) if text.strip()), "")
    return Header(number - 1, delimiter, _split(above, delimiter), len(cells), columns)


def _first_sample(lines: list[str]) -> _Line:
    """The first line with two numbers or more, split at the first delimiter that gives it three."""
    for number, text in enumerate(lines[:HEADER_WITHIN_LINES], 1):
        splits = (_Line(number, delimiter, _split(text, delimiter)) for delimiter in DELIMITERS)
        best = max(splits, key=lambda line: min(_count_numbers(line), 3))
        if _count_numbers(best) >= 2 and not re.match(r"\s*#+\s", text):
            return best
    raise BadLine(
        1, f"no sample in the first {HEADER_WITHIN_LINES} lines; each needs a time, id, x and y"
    )


def _count_numbers(line: _Line) -> int:
    return sum(POINT.fits(cell) or COMMA.fits(cell) for cell in map(str.strip, line.cells))


def _is_prose(text: str, below: list[str]) -> bool:
    """Whether this is a title that mentions the columns, with the real header further down."""
    following = next((line for line in below if line.strip()), text)
    return len(following.split()) != len(_split(text, " "))


def _split(text: str, delimiter: str) -> list[str]:
    text = text.strip("\r\n").lstrip("#")
    if delimiter == " ":
        text = re.sub(r"\s+(?=[(\[])", "", " ".join(text.split()))
    try:
        return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
