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
        self._pattern = re.compile(
            rf"[-+\N{{MINUS SIGN}}]?(?:(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)"
            rf"(?:[eE][-+]?\d+)?",
            re.ASCII,
        )
        self._plain = str.maketrans(decimal, ".", thousands + _SPACING) | _MINUS

    def fits(self, text: str) -> bool:
        return self._pattern.fullmatch(text) is not None

    def read(self, text: str, line: int) -> float:
        value = float(text.translate(self._plain))
        if abs(value) > MAX_MAGNITUDE:
            raise BadLine(line, f"{text!r} is too large; correct or remove the line")
        return value


POINT = Notation(".", ",")
COMMA = Notation(",", ".")


def find_notation(cells: Iterable[tuple[int, str, str]], delimiter: str) -> Notation:
    """Return the notation that every (line, column, text) fits."""
    notation: Notation | None = None
    deciding_line = 0
    ambiguous: tuple[int, str] | None = None
    for line, column, text in cells:
        if notation is not None and notation.fits(text):
            continue
        fitting = [candidate for candidate in (POINT, COMMA) if candidate.fits(text)]
        if not fitting:
            unit = " of seconds" if column == "time" else ""
            raise BadLine(
                line, f"{column} is {text[:40]!r}; write a number{unit} there or remove the line"
            )
        if notation is not None:
            raise BadLine(
                line,
                f"{column} is {text[:40]!r}, but line {deciding_line} has {notation.decimal!r} as "
                f"its decimal mark; use one mark throughout",
            )
        if len(fitting) == 1:
            notation, deciding_line = fitting[0], line
        elif "." in text or "," in text:
            ambiguous = ambiguous or (line, text)
    if notation is not None or ambiguous is None:
        return notation or POINT
    # Every mark is followed by three digits. Trust it only where it is the delimiter's usual one.
    usual = COMMA if delimiter == ";" else POINT
    line, text = ambiguous
    if usual.decimal in text:
        return usual
    raise BadLine(
        line,
        f"{text!r} could be a fraction or have a thousands separator; save the file with commas "
        f"between cells, decimal points and no thousands separators",
    )
