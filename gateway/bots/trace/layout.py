"""Finds where a trace's samples start and what separates their cells."""

import csv
import re
from typing import NamedTuple

from gateway.bots.trace.columns import HOW_TO_NAME, Columns, find_columns, missing_columns
from gateway.bots.trace.numbers import is_number
from gateway.bots.trace.tracks import BadLine

HEADER_WITHIN_LINES = 100

DELIMITERS = ",;\t| "
"""In order of preference. A space means any run of white space."""


class TraceLayout(NamedTuple):
    line: int
    """The samples start below this line. It is 0 if nothing is above them."""
    delimiter: str
    header: list[str]
    width: int
    """How many cells a sample has."""
    columns: Columns


def layout_from_header(lines: list[str], frame_rate: float | None) -> TraceLayout:
    """The header is the first line that names every column, and fits the frame rate."""
    problems = []
    for number, text in enumerate(lines[:HEADER_WITHIN_LINES], 1):
        below = next((line for line in lines[number:] if line.strip()), text)
        for delimiter in DELIMITERS:
            cells = _split(text, delimiter)
            is_sentence = delimiter == " " and len(cells) != len(below.split())
            if (missing := len(missing_columns(cells))) > 2 or is_sentence:
                continue
            width = max(index for index, cell in enumerate(cells) if cell) + 1
            try:
                return TraceLayout(number, delimiter, cells, width, find_columns(cells, frame_rate))
            except ValueError as error:
                problems.append((missing, number, f"the header {error}"))
    if problems:
        raise BadLine(*min(problems)[1:])
    raise BadLine(_first_sample(lines), f"no header; {HOW_TO_NAME}")


def layout_from_columns(lines: list[str], columns: Columns) -> TraceLayout:
    """For a file whose columns the user gave. Any header of its own is skipped."""
    number = _first_sample(lines)
    text, needed = lines[number - 1], max(columns.indexes) + 1
    delimiter = max(DELIMITERS, key=lambda each: min(sum(map(is_number, _split(text, each))), 3))
    if (width := len(_split(text, delimiter))) < needed:
        advice = "name only the columns that the file has"
        raise BadLine(number, f"--columns needs {needed} cells and this line has {width}; {advice}")
    above = next((line for line in reversed(lines[: number - 1]) if line.strip()), "")
    return TraceLayout(number - 1, delimiter, _split(above, delimiter), width, columns)


def _first_sample(lines: list[str]) -> int:
    """Return the number of the first line that holds two numbers and is not a comment."""
    for number, text in enumerate(lines[:HEADER_WITHIN_LINES], 1):
        if sum(map(is_number, re.split(r'[,;|"\s]', text))) >= 2 and not re.match(r"\s*#+\s", text):
            return number
    raise BadLine(
        1, f"no sample in the first {HEADER_WITHIN_LINES} lines; each needs a time, id, x and y"
    )


def _split(text: str, delimiter: str) -> list[str]:
    text = text.strip("\n").lstrip("#")
    if delimiter == " ":  # a unit in brackets stays with the name before it
        text = re.sub(r" (?=[(\[])", "", " ".join(text.split()))
    try:
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]
