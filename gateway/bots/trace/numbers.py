"""Reads numbers with a decimal point or a decimal comma. A file uses one of them throughout."""

import re
from collections.abc import Iterable

from gateway.bots.trace.tracks import BadLine

MAX_MAGNITUDE = 1e30

_SPACING = "'\N{RIGHT SINGLE QUOTATION MARK} \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_MINUS = {ord("\N{MINUS SIGN}"): "-"}


class Notation:
    def __init__(self, decimal: str, thousands: str) -> None:
        self.decimal = decimal
        grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}{_SPACING}]\d{{3}})+"
        self.pattern = re.compile(
            rf"[-+\N{{MINUS SIGN}}]?(?:(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)"
            rf"(?:[eE][-+]?\d+)?",
            re.ASCII,
        )
        self._plain = str.maketrans(decimal, ".", thousands + _SPACING) | _MINUS

    def read(self, text: str, line: int) -> float:
        value = float(text.translate(self._plain))
        if abs(value) > MAX_MAGNITUDE:
            raise BadLine(line, f"{text!r} is too large; correct or remove the line")
        return value


POINT = Notation(".", ",")
COMMA = Notation(",", ".")


def is_number(text: str) -> bool:
    return any(notation.pattern.fullmatch(text) for notation in (POINT, COMMA))


def find_notation(cells: Iterable[tuple[int, str, str]], delimiter: str) -> Notation:
    """Return the notation that every (line, column, text) fits."""
    possible, deciding_line = [POINT, COMMA], 0
    marked: tuple[int, str] | None = None
    for line, column, text in cells:
        fitting = [notation for notation in possible if notation.pattern.fullmatch(text)]
        if not fitting:
            mark, unit = possible[0].decimal, " of seconds" if column == "time" else ""
            advice = (
                f"line {deciding_line} has {mark!r} as its decimal mark, so use one mark throughout"
                if is_number(text)
                else f"write a number{unit} there or remove the line"
            )
            raise BadLine(line, f"{column} is {text[:40]!r}; {advice}")
        if fitting != possible:
            possible, deciding_line = fitting, line
        if marked is None and ("." in text or "," in text):
            marked = line, text
    if len(possible) == 1 or marked is None:
        return possible[0]
    # Every mark is followed by three digits. Trust it only where it is the delimiter's usual one.
    usual = COMMA if delimiter == ";" else POINT
    line, text = marked
    if usual.decimal in text:
        return usual
    raise BadLine(
        line,
        f"{text!r} could be a fraction or have a thousands separator; save the file with commas "
        f"between cells, decimal points and no thousands separators",
    )
