"""The log of a world in development: all of it to its file, and what matters to the terminal."""

import io
import logging
import sys
from bdb import BdbQuit
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from cluster.config import WorldConfig
from cluster.errors import printable
from cluster.logs.records import INDENT
from cluster.logs.writing import copy_log_to, current_member

_ROUTINE = "cluster.coordinator", "cluster.roles", "shard", "worldshard.store"
"""Of these loggers, the terminal shows only warnings and errors."""


class _Terminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        is_routine = record.levelno < logging.WARNING and record.name.startswith(_ROUTINE)
        is_quit = record.exc_info and isinstance(record.exc_info[1], BdbQuit)
        if is_routine or is_quit or record.name == "cluster.coordinator.rollout":
            return
        try:
            message, *details = self.format(record).split("\n")
        except Exception:
            self.handleError(record)
            return
        level = f"{record.levelname} " * (record.levelno >= logging.WARNING)
        who = "" if record.name.startswith("cluster.dev") else f"{current_member()}: "
        lines = [f"{datetime.now():%H:%M:%S} {level}{who}{message}", *(INDENT + d for d in details)]
        with suppress(OSError):  # a terminal that has gone must not fail a handler
            print("\n".join(map(printable, lines)), file=sys.stderr, flush=True)


def log_to_terminal(world: WorldConfig, file: Path | None = None) -> None:
    """Prints and the standard streams stay the terminal's own, as a debugger needs them."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    copy_log_to(file, world, _Terminal())
    logging.getLogger("cluster.dev").setLevel(logging.INFO)
