"""What `breakpoint()` opens in a world in development: pdb, with a quit that stops the world."""

import os
import pdb
import sys
from bdb import BdbQuit
from collections.abc import Callable
from types import BuiltinFunctionType, FrameType
from typing import Any

_ENGINE = "shard", "cluster", "gateway", "asyncio"


class Debugger(pdb.Pdb):
    def __init__(self, stop_world: Callable[[], None]) -> None:
        super().__init__(nosigint=True)  # after `continue`, Ctrl-C is the world's again
        self._stop_world = stop_world

    def do_quit(self, arg: str) -> bool:
        """Roll this handler back, and save and stop the world."""
        self._stop_world()
        self.clear_all_breaks()
        if is_game_code(self.stack[-1][0]):
            raise BdbQuit
        self.set_continue()  # an exception in the engine would lose the region's last tick
        return True

    do_q = do_exit = do_EOF = do_quit


def take_breakpoints(is_skipped: Callable[[], bool], stop_world: Callable[[], None]) -> None:
    """PYTHONBREAKPOINT, and an editor's debugger that has taken `breakpoint()`, come first."""

    def open_debugger(*_: Any, **__: Any) -> None:
        if not is_skipped():
            Debugger(stop_world).set_trace(sys._getframe(1))

    if isinstance(sys.breakpointhook, BuiltinFunctionType) and not os.environ.get(
        "PYTHONBREAKPOINT"
    ):
        sys.breakpointhook = open_debugger


def is_game_code(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] not in _ENGINE
