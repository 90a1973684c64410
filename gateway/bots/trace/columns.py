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


class Columns(NamedTuple):
    indexes: tuple[int, ...]
    """The positions of the time or frame number, the id, x and y."""
    clock: str
    """What the first of those holds: "time" or "frame"."""
    seconds: float
    """The length of one unit of that column."""


def missing_columns(names: Sequence[str]) -> list[str]:
    """Return those of time, id, x and y that are not named. A frame number counts as a time."""
    found = _matches(names)
    found["time"] += found.pop("frame")
    return [column for column, matches in found.items() if not matches]


def find_columns(names: Sequence[str], frame_rate: float | None) -> Columns:
    """With a frame rate, the time is taken from the frame numbers.

    The message of a `ValueError` continues a sentence that starts with "the header" or "--columns".
    """
    found, clock = _matches(names), "time" if frame_rate is None else "frame"
    if missing := missing_columns(names):
        raise ValueError(f"has no {' or '.join(missing)} column; {HOW_TO_NAME}")
    if not found[clock]:
        raise ValueError(
            "has frame numbers and no time column; add the recording's frames a second, "
            "as in `--frame-rate 25`"
            if frame_rate is None
            else "has a time and no frame column; leave out --frame-rate, or call it frame"
        )
    for column in clock, "id", "x", "y":
        if len(found[column]) > 1:
            raise ValueError(f"has {len(found[column])} {column} columns; keep one")
    indexes, units = zip(*(found[column][0] for column in (clock, "id", "x", "y")), strict=True)
    time_unit, _, x_unit, y_unit = units
    if frame_rate is None and time_unit not in _SECONDS:
        raise ValueError(f"has the unknown time unit {time_unit!r}; use s, ms, us, ns, min or h")
    if x_unit and y_unit and x_unit != y_unit:
        raise ValueError(f"has x in {x_unit} and y in {y_unit}; give both in one unit")
    return Columns(indexes, clock, _SECONDS[time_unit] if frame_rate is None else 1 / frame_rate)


def _matches(names: Sequence[str]) -> dict[str, list[tuple[int, str]]]:
    """Return the index and the unit of every cell that has a column's best name."""
    by_name = defaultdict(list)
    for column, cell in enumerate(names):
        text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", cell).casefold()  # splits camelCase
        parts = _BRACKETED_UNIT.fullmatch(text) or _TRAILING_UNIT.fullmatch(_words(text))
        name, unit = map(_words, parts.groups() if parts else (text, ""))
        by_name[name].append((column, unit))
    return {
        column: next((by_name[name] for name in accepted if name in by_name), [])
        for column, accepted in _NAMES.items()
    }


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text))
