"""Caches that are keyed by a game's classes and functions, and would keep old code in memory."""

import typing
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T", bound=dict[Any, Any])

_clearers: list[Callable[[], None]] = [*vars(typing)["_cleanups"]]
"""Those of `typing` are for the likes of `Pending[Item]`, which it remembers."""


def class_cache(function: F) -> F:
    cached = cache(function)
    _clearers.append(cached.cache_clear)
    return cast(F, cached)


def cleared_with_classes(cached: T) -> T:
    _clearers.append(cached.clear)
    return cached


def clear_class_caches() -> None:
    """Call it when another version of the game takes over, while no handler runs."""
    for clear in _clearers:
        clear()
