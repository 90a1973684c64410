"""Holds a parsed world file to the schema, and words the first mistake in it."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from cluster.config.fields import Conflict, fold
from cluster.config.schema import KEYS, WorldFile
from cluster.config.source import Source
from cluster.errors import UserError

_TABLES = tuple(WorldFile.model_fields)

_DEMANDS = {
    "float": "must be a number, as in 2000.5",
    "finite": "must be a finite number",
    "int": "must be a whole number",
    "bool": "must be true or false",
    "string": "must be text in quotes",
}
_BOUNDS = {"ge": "at least", "gt": "more than", "le": "at most"}


Overrides = Mapping[str, Mapping[str, Any]]
"""Tables whose keys replace those of a file."""


def validate(source: Source, overrides: Overrides | None = None) -> WorldFile:
    tables = _folded(source, (), source.parse())
    for name, keys in (overrides or {}).items():
        known = tables.get(name, {})
        tables[name] = {**known, **keys} if isinstance(keys, Mapping) else keys
    for name, table in tables.items():
        if name not in _TABLES:
            raise source.refusal((name,), _stray(name, table))
        if not isinstance(table, dict):
            homes = _homes(name)
            fix = f"move it under {homes}" if homes else f"write [{name}] on a line of its own"
            raise source.refusal((name,), f"{name} is not a table here; {fix}")
        if name in KEYS:
            tables[name] = _folded(source, (name,), table)
            for key in tables[name]:
                if key not in KEYS[name]:
                    raise source.refusal((name, key), _unknown(name, key))
    try:
        return WorldFile.model_validate(tables)
    except ValidationError as error:
        raise _wrong_value(source, error.errors()[0]) from None


def _folded(source: Source, within: tuple[str, ...], table: Mapping[str, Any]) -> dict[str, Any]:
    folded: dict[str, Any] = {}
    for spelling, value in table.items():
        key = (*within, fold(spelling))
        if key[-1] in folded:
            raise source.refusal(key, f"{'.'.join(key)} is given twice; keep one")
        folded[key[-1]] = value
    return folded


def _homes(key: str) -> str:
    return " or ".join(f"[{table}]" for table, keys in KEYS.items() if key in keys)


def _nearest(name: str, known: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(name, list(known), n=1)), None)


def _stray(name: str, value: object) -> str:
    if not isinstance(value, dict):
        return f"{name} is outside any table; move it under {_homes(name) or 'its [table]'}"
    if near := _nearest(name, _TABLES):
        return f"unknown table [{name}]; did you mean [{near}]?"
    return f"unknown table [{name}]; the tables are {', '.join(_TABLES)}"


def _unknown(table: str, key: str) -> str:
    if homes := _homes(key):
        fix = f"move it under {homes}"
    elif near := _nearest(key, KEYS[table]):
        fix = f"did you mean {near}?"
    else:
        fix = f"the keys of [{table}] are {', '.join(KEYS[table])}, and a game's go under [game]"
    return f"unknown key {table}.{key}; {fix}"


def _wrong_value(source: Source, error: Mapping[str, Any]) -> UserError:
    key = tuple(str(part) for part in error["loc"][:2])
    context = error.get("ctx", {})
    cause = context.get("error")
    if isinstance(cause, Conflict):
        key = cause.key
    if cause is not None:
        return source.refusal(key, f"{'.'.join(key)} {cause}")
    demand = _DEMANDS.get(error["type"].partition("_")[0], f"is wrong ({error['msg']})")
    for bound, words in _BOUNDS.items():
        if bound in context:
            demand = f"must be {words} {context[bound]:.15g}"
    return source.refusal(key, f"{'.'.join(key)} {demand}, not {error['input']!r:.40}")
