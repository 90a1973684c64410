"""Finds the time, id, x and y among the names of a trace's columns."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

HOW_TO_NAME = (
    "name the columns in their order, as in `--columns time,id,x,y` for seconds, "
    "`--columns frame,id,x,y --frame-rate 25` for frame numbers, or "
    "`--columns frame,id,x,z,y --frame-rate 25` for an obsmat.txt of ETH or UCY (15 for seq_eth)"
)

_WALKERS = ("agent", "ped", "pedestrian", "person", "track", "entity", "player", "object", "user")
_NAMES = {
    "time": ("time", "t", "timestamp", "time stamp", "seconds", "elapsed"),
    "frame": ("frame", "frames", *(f"frame {n}" for n in ("id", "number", "num", "no", "index"))),
    "id": ("id", *(f"{who} id" for who in _WALKERS), *_WALKERS),
    "x": ("x", "pos x", "x pos", "position x", "x position", "x coordinate"),
    "y": ("y", "pos y", "y pos", "position y", "y position", "y coordinate"),
}
"""The accepted names of each column. An earlier name wins over a later one."""

_SECONDS = {
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "\N{GREEK SMALL LETTER MU}s", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minutes"), 60.0),
    **dict.fromkeys(("h", "hours"), 3600.0),
}
_LENGTHS = ("m", "cm", "mm", "km", "ft", "px", "metres", "meters", "feet", "pixels", "units")
_UNIT = "|".join(unit for unit in (*_SECONDS, *_LENGTHS) if unit)
_TRAILING_UNIT = re.compile(rf"(.+?) (?:in )?({_UNIT})")
_BRACKETED_UNIT = re.compile(r"(.+?)[(\[](?:in )?(.*)[)\]]\W*")


class BadColumns(Exception):
    """The message continues a sentence that starts with "the header" or "--columns"."""


class Columns(NamedTuple):
    indexes: tuple[int, ...]
    """The positions of the time or frame number, the id, x and y."""
    clock: str
    """What the first of those holds: "time" or "frame"."""
    seconds: float
    """The length of one unit of that column."""


class _Title(NamedTuple):
    unit: str
    column: int


def missing_columns(names: Sequence[str]) -> list[str]:
    """Return those of time, id, x and y that are not named. A frame number counts as a time."""
    found = _matches(names)
    found["time"] += found.pop("frame")
    return [column for column, matches in found.items() if not matches]


def find_columns(names: Sequence[str], frame_rate: float | None) -> Columns:
    """With a frame rate, the time is taken from the frame numbers."""
    found, clock = _matches(names), "time" if frame_rate is None else "frame"
    if missing := missing_columns(names):
        raise BadColumns(f"has no {' or '.join(missing)} column; {HOW_TO_NAME}")
    if not found[clock]:
        raise BadColumns(
            "has frame numbers and no time column; add the recording's frames a second, "
            "as in `--frame-rate 25`"
            if frame_rate is None
            else "has a time and no frame column; leave out --frame-rate, or call it frame"
        )
    for column in clock, "id", "x", "y":
        if len(found[column]) > 1:
            raise BadColumns(f"has {len(found[column])} {column} columns; keep one")
    time, walker, x, y = (found[column][0] for column in (clock, "id", "x", "y"))
    if frame_rate is None and time.unit not in _SECONDS:
        raise BadColumns(f"has the unknown time unit {time.unit!r}; use s, ms, us, ns, min or h")
    if x.unit and y.unit and x.unit != y.unit:
        raise BadColumns(f"has x in {x.unit} and y in {y.unit}; give both in one unit")
    seconds = _SECONDS[time.unit] if frame_rate is None else 1 / frame_rate
    return Columns((time.column, walker.column, x.column, y.column), clock, seconds)


def _matches(names: Sequence[str]) -> dict[str, list[_Title]]:
    by_name = defaultdict(list)
    for column, cell in enumerate(names):
        text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", cell).casefold()  # splits camelCase
        parts = _BRACKETED_UNIT.fullmatch(text) or _TRAILING_UNIT.fullmatch(_words(text))
        name, unit = map(_words, parts.groups() if parts else (text, ""))
        if name in _NAMES["time"] and unit in ("frame", "frames"):
            name = "frame"
        by_name[name].append(_Title(unit, column))
    return {
        column: next((by_name[name] for name in accepted if name in by_name), [])
        for column, accepted in _NAMES.items()
    }


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text))
