"""Which columns of a trace hold the time, id, x and y, going by their names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_WALKERS = ("agent", "ped", "pedestrian", "person", "track", "entity", "player", "object", "user")
_NAMES = {
    "time": ("time", "t", "timestamp", "time stamp", "seconds", "elapsed"),
    "frame": ("frame", "frames", *(f"frame {n}" for n in ("id", "number", "num", "no", "index"))),
    "id": ("id", *(f"{who} id" for who in _WALKERS), *_WALKERS),
    "x": ("x", "pos x", "x pos", "position x", "x position", "x coordinate"),
    "y": ("y", "pos y", "y pos", "position y", "y position", "y coordinate"),
}
"""For each column, the names that it goes by. An earlier name wins over a later one."""

_SECONDS = {
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "\N{GREEK SMALL LETTER MU}s", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minutes"), 60.0),
    **dict.fromkeys(("h", "hours"), 3600.0),
}
_FRAMES = ("frame", "frames")
_LENGTHS = ("m", "cm", "mm", "km", "ft", "px", "metres", "meters", "feet", "pixels", "units")
_UNIT = "|".join(unit for unit in (*_SECONDS, *_LENGTHS) if unit)
_TRAILING_UNIT = re.compile(rf"(.+?) (?:in )?({_UNIT})")
_BRACKETED_UNIT = re.compile(r"(.+?)[(\[](?:in )?(.*)[)\]]\W*")


class BadColumns(Exception):
    """Its text reads on from "the header" or "--columns"."""


class Columns(NamedTuple):
    places: tuple[int, ...]
    """Where the time or frame number, id, x and y are."""
    clock: str
    """What the first of those holds: "time" or "frame"."""
    seconds: float
    """In one unit of it."""


class _Title(NamedTuple):
    name: str
    unit: str
    place: int


def missing_columns(names: Sequence[str]) -> list[str]:
    """Those of time, id, x and y that no name stands for. A frame number will do for the time."""
    found = _matches(names)
    found["time"] += found.pop("frame")
    return [column for column, matches in found.items() if not matches]


def find_columns(names: Sequence[str], frame_rate: float | None) -> Columns:
    """With a frame rate, the time is taken from the frame numbers."""
    if missing := missing_columns(names):
        raise BadColumns(
            f"has no {' or '.join(missing)} column; it must name time (in seconds) or frame, "
            "id, x and y"
        )
    found = _matches(names)
    clock = "time" if frame_rate is None else "frame"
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
    return Columns((time.place, walker.place, x.place, y.place), clock, seconds)


def _matches(names: Sequence[str]) -> dict[str, list[_Title]]:
    titles = [_title(name, place) for place, name in enumerate(names)]
    return {column: _best(titles, known) for column, known in _NAMES.items()}


def _title(cell: str, place: int) -> _Title:
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", cell).casefold()
    if match := _BRACKETED_UNIT.fullmatch(text):
        name, unit = _words(match[1]), _words(match[2])
        return _Title("frame" if name in _NAMES["time"] and unit in _FRAMES else name, unit, place)
    if match := _TRAILING_UNIT.fullmatch(_words(text)):
        return _Title(match[1], match[2], place)
    return _Title(_words(text), "", place)


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text))


def _best(titles: list[_Title], names: tuple[str, ...]) -> list[_Title]:
    for name in names:
        if matches := [title for title in titles if title.name == name]:
            return matches
    return []
