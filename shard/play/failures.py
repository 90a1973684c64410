"""What a client is told of an exception in game code: on a local world all, and else nothing."""

import sys
import traceback
from collections.abc import Callable
from pathlib import PurePath
from types import FrameType
from typing import Any

FAILED = "it failed on the server"

_WITH_EXCEPTION = f"{FAILED}: "
_NOT_A_GAME = sys.stdlib_module_names | {"shard", "cluster", "gateway", "worldshard"}
_INSTALLED = frozenset({"site-packages", "dist-packages"})


def with_exception(error: Exception, game: type, handler: Callable[..., Any] | None) -> str:
    """The reason for a failure, with the exception and the last line of game code that it passed.

    The checks after a handler has returned pass no such line, so they name the `handler`'s first.
    """
    own = {game.__module__.partition(".")[0]}
    places = []
    if handler is not None:
        own.add(handler.__module__.partition(".")[0])
        places.append((handler.__code__.co_filename, handler.__code__.co_firstlineno))
    places += (
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if _is_game_code(frame, own)
    )
    where = " at {}, line {}".format(*places[-1]) if places else ""
    lines = traceback.format_exception_only(error)  # a SyntaxError's begin with its indented source
    exception = next((line for line in lines if not line.startswith(" ")), lines[0])
    return f"{_WITH_EXCEPTION}{exception.strip():.500}{where}"


def without_exception(reason: str) -> str:
    return FAILED if reason.startswith(_WITH_EXCEPTION) else reason


def _is_game_code(frame: FrameType, own: set[str]) -> bool:
    module: str = frame.f_globals.get("__name__", "")
    package = module.partition(".")[0]
    if package == "shard":
        return module.startswith("shard.builtin_games.")
    installed = not _INSTALLED.isdisjoint(PurePath(frame.f_code.co_filename).parts)
    return package in own or not (installed or package in _NOT_A_GAME)
