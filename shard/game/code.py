"""One version of a game: its rules, and the settings that came with them."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from shard.game.rules import Rules
from shard.settings import WorldSettings


class GameCode(NamedTuple):
    settings: WorldSettings
    rules: Rules
    version: str = ""
    """The hash of its bundle."""
    imported: Callable[[], AbstractContextManager[object]] = nullcontext
    """Within this, `import` finds this version's modules, although another version is running."""
