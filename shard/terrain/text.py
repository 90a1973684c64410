"""Reads a map drawn in text, and notices where it may not be read as it looks."""

import textwrap
import unicodedata
from collections.abc import Iterator

import numpy as np

from shard.arrays import Flags

_USE_DOTS = "draw free cells as '.'"

_ODD_LINE_BREAKS = "\v\f\x1c\x1d\x1e\x85\u2028\u2029"
"""`str.splitlines` ends a line at these, and most editors do not."""

_INVISIBLE = ("Cc", "Cf", "Me", "Mn")
"""Unicode's categories of control characters, and of those that take no room."""


def read_map(text: str, walls: str) -> tuple[Flags, list[str]]:
    """The blocked cells, and a warning with a remedy for each way the map may have been misread."""
    text = text.lstrip("\ufeff")
    rows = textwrap.dedent("\n".join(text.splitlines())).strip("\n").split("\n")
    chars = set().union(*rows)
    problems = list(_odd_characters(text, chars, walls))
    for number, row in enumerate(rows, start=1):
        if len(row) != len(rows[0]):
            causes = "".join(f"; {cause}" for cause in problems or _why_uneven(row, rows[0]))
            raise ValueError(
                f"row {number} has {len(row)} cells and row 1 has {len(rows[0])}{causes}"
            )
    if not chars:
        raise ValueError(f"the map is blank; {_USE_DOTS}")
    problems += [*_spaces_at_edges(text, rows, walls), *_separators(rows, chars, walls)]
    codes = np.array(rows).view(np.uint32).reshape(len(rows), -1)
    return np.isin(codes, [ord(char) for char in chars if char in walls]), problems


def _why_uneven(row: str, first: str) -> Iterator[str]:
    if not row:
        yield f"it is empty or all spaces, so remove it or {_USE_DOTS}"
    elif row != row.strip() or first != first.strip():
        yield f"spaces at the ends of a row count as cells, so remove them or {_USE_DOTS}"


def _odd_characters(text: str, chars: set[str], walls: str) -> Iterator[str]:
    for char in _ODD_LINE_BREAKS:
        if char in text:
            yield f"the character {char!a} ends a row; use ordinary line breaks"
    for char in sorted(chars):
        if char == "\t":
            yield f"each tab is one cell, however wide it looks; remove the tabs or {_USE_DOTS}"
        elif unicodedata.category(char) in _INVISIBLE:
            yield f"the character {char!a} takes no room but is a cell of its own; remove it"
        elif char not in walls and unicodedata.normalize("NFKC", char) in {*walls}:
            yield f"{char!r} ({char!a}) looks like a wall but is a free cell; add it to `walls`"
    wide = {char for char in chars if unicodedata.east_asian_width(char) in ("W", "F")}
    if wide and any(char.isascii() for char in chars):
        yield f"{min(wide)!r} looks two cells wide but is one; use characters of one width"
    drawn = sorted(char for char in chars if not char.isspace())
    if walls == "#" and "#" not in chars and drawn not in ([], ["."]) and len(chars) > 1:
        some = "".join(drawn[:8])
        yield f"no cell is a wall, since there is no '#'; name one of {some!r} in `walls`"


def _spaces_at_edges(text: str, rows: list[str], walls: str) -> Iterator[str]:
    """Indentation and blank lines around a map are dropped, and spaces after its rows are not."""
    lines = text.splitlines()
    drawn = [number for number, line in enumerate(lines) if line.strip(" \t")]
    above, below = lines[: drawn[0]], lines[drawn[-1] + 1 :]
    width = len(lines[drawn[0]])
    indent = width - len(rows[0])

    for end, kept in ("ends", [row[-1] for row in rows]), ("starts", [row[0] for row in rows]):
        if all(char.isspace() for char in kept):
            yield (
                f"every row {end} with {kept[0]!a}, which adds a column of cells; "
                f"remove it or {_USE_DOTS}"
            )

    used = max(len(row.rstrip()) for row in rows)
    inside = set().union(*(row[:used] for row in rows))
    spaces_are_cells = " " in inside or " " in walls or all(char in walls for char in inside)
    for side, blanks in ("first", above), ("last", below):
        if any(len(line) == width or (spaces_are_cells and len(line) > indent) for line in blanks):
            yield f"the {side} row is all spaces, so it was dropped; remove it or {_USE_DOTS}"

    # In source code a map starts below its opening quotes, or ends above indented closing ones.
    closing = len(below[-1]) if below and text[-1] in " \t" else 0
    in_source = (above[:1] == [""] or closing > 0) and (indent - closing) % 4 == 0
    if spaces_are_cells and lines[drawn[0]][:indent].endswith(" ") and not in_source:
        yield (
            "every row starts with a space, which was dropped as indentation and not kept as a "
            f"column of cells; remove it or {_USE_DOTS}"
        )


def _separators(rows: list[str], chars: set[str], walls: str) -> Iterator[str]:
    between = rows[0][1:2]
    has_floor = any(char != between and char not in walls for char in chars)
    alternates = len(rows[0]) > 2 and all(not row[1::2].strip(between) for row in rows)
    if between in (",", ";", " ") and has_floor and alternates:
        yield f"the {between!r} between each two cells is a cell too; remove them"
