"""Finds where a trace's samples start and what separates their cells."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from gateway.bots.trace.columns import (
    HOW_TO_NAME,
    BadColumns,
    Columns,
    find_columns,
    missing_columns,
)
from gateway.bots.trace.numbers import COMMA, POINT
from gateway.bots.trace.tracks import BadLine

HEADER_WITHIN_LINES = 100

_SNIFFER = csv.Sniffer()
_SNIFFER.preferred = list(",;\t|")


class TraceLayout(NamedTuple):
    line: int
    """The samples start below this line. It is 0 if nothing is above them."""
    delimiter: str
    """A space means any run of white space."""
    header: list[str]
    width: int
    """How many cells a sample has."""
    columns: Columns


def layout_from_header(lines: list[str], frame_rate: float | None) -> TraceLayout:
    """The header is the first line that names every column, and fits the frame rate."""
    problems = []
    for number, text in enumerate(lines[:HEADER_WITHIN_LINES], 1):
        below = next((line for line in lines[number:] if line.strip()), text)
        for delimiter in _delimiters(text):
            cells = _split(text, delimiter)
            is_sentence = delimiter == " " and len(cells) != len(below.split())
            if (missing := len(missing_columns(cells))) > 2 or is_sentence:
                continue
            width = max(index for index, cell in enumerate(cells) if cell) + 1
            try:
                return TraceLayout(number, delimiter, cells, width, find_columns(cells, frame_rate))
            except BadColumns as error:
                problems.append((missing, number, f"the header {error}"))
    if problems:
        raise BadLine(*min(problems)[1:])
    raise BadLine(_first_sample(lines), f"no header; {HOW_TO_NAME}")


def layout_from_columns(lines: list[str], columns: Columns) -> TraceLayout:
    """For a file whose columns the user gave. Any header of its own is skipped."""
    number = _first_sample(lines)
    text, needed = lines[number - 1], max(columns.indexes) + 1
    delimiter = max(_delimiters(text), key=lambda each: min(_count_numbers(_split(text, each)), 3))
    if (width := len(_split(text, delimiter))) < needed:
        advice = "name only the columns that the file has"
        raise BadLine(number, f"--columns needs {needed} cells and this line has {width}; {advice}")
    above = next((line for line in reversed(lines[: number - 1]) if line.strip()), "")
    return TraceLayout(number - 1, delimiter, _split(above, delimiter), width, columns)


def _delimiters(text: str) -> Iterator[str]:
    """Yield a line's likely delimiters, best first. The caller checks each against the cells."""
    text = re.sub("[\"']", "", text)  # or the sniffer would pick any character beside a quote
    with suppress(csv.Error):
        while True:
            yield (delimiter := _SNIFFER.sniff(text, ",;\t|").delimiter)
            text = text.replace(delimiter, "")
    yield " "


def _first_sample(lines: list[str]) -> int:
    """Return the number of the first line that holds two numbers and is not a comment."""
    for number, text in enumerate(lines[:HEADER_WITHIN_LINES], 1):
        if _count_numbers(re.split(r'[,;|"\s]', text)) >= 2 and not re.match(r"\s*#+\s", text):
            return number
    raise BadLine(
        1, f"no sample in the first {HEADER_WITHIN_LINES} lines; each needs a time, id, x and y"
    )


def _count_numbers(cells: list[str]) -> int:
    return sum(POINT.fits(cell) or COMMA.fits(cell) for cell in cells)


def _split(text: str, delimiter: str) -> list[str]:
    text = text.strip("\n").lstrip("#")
    if delimiter == " ":  # a unit in brackets stays with the name before it
        text = re.sub(r" (?=[(\[])", "", " ".join(text.split()))
    with suppress(csv.Error):
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
        return [cell.strip() for cell in cells]
    return []
