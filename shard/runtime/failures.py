"""How game code fails, and what its caller gets. Only a local world shows exceptions."""

import logging
import sys
import traceback
from collections.abc import Callable
from pathlib import PurePath
from types import FrameType
from typing import Any, NamedTuple

log = logging.getLogger("worldshard.game")

FAILED = "it failed on the server"
CHANGES_LOST = "the world's store has lost its latest changes"

_WITH_EXCEPTION = f"{FAILED}: "
_NOT_A_GAME = sys.stdlib_module_names | {"shard", "cluster", "gateway", "worldshard"}
_INSTALLED = frozenset({"site-packages", "dist-packages"})


class Failure(NamedTuple):
    """Why a call had no effect, or has no known outcome."""

    code: str
    """The error code of a result: "refused" if the game raised `Refused`, "failed" for a bug."""
    reason: str


Outcome = bytes | Failure | None
"""A handler's encoded result, its failure, or None if there is nothing to send back yet."""


def reason_of(refusal: object) -> str:
    """The reason as text that can be encoded, whatever the game put in it."""
    try:
        return str(refusal)[:1000].encode(errors="replace").decode()
    except Exception:
        log.exception("the reason for a refusal cannot be turned into text")
        return "it was refused"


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
