"""A region's crash marker, in a memory-mapped file that survives its process."""

import mmap
import struct
from collections.abc import MutableSequence
from pathlib import Path
from typing import cast

from shard.runtime.crash_marker import Cause, CodeRun

_CODE_RUN = struct.Struct("3q")


def map_slots(path: Path) -> MutableSequence[int] | None:
    """None if there is no room for the file, which must not keep a region from running."""
    try:
        path.write_bytes(bytes(_CODE_RUN.size))
        with path.open("r+b") as file:
            mapped = mmap.mmap(file.fileno(), _CODE_RUN.size)
    except OSError:
        return None
    return cast(MutableSequence[int], memoryview(mapped).cast("q"))


def take_code_run(path: Path) -> CodeRun | None:
    """Return the game code that the process was running when it ended, and remove the file."""
    try:
        code_run = CodeRun(*_CODE_RUN.unpack(path.read_bytes()))
        path.unlink()
    except (OSError, struct.error):
        return None
    return None if code_run.cause == Cause.NONE else code_run
