"""Writes a file so that it appears complete and flushed to the disk, or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield an empty file that only its owner can read. On success it becomes `path`."""
    descriptor, name = tempfile.mkstemp(".partial", f".{path.name[:100]}.", path.parent)
    temporary = Path(name)
    try:
        yield temporary
        os.fsync(descriptor)
        if overwrite:
            temporary.replace(path)
        else:
            _link_new(temporary, path)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    finally:
        os.close(descriptor)
        temporary.unlink(missing_ok=True)
        Path(f"{temporary}-journal").unlink(missing_ok=True)  # left by SQLite


def _link_new(temporary: Path, path: Path) -> None:
    try:
        os.link(temporary, path)
    except OSError:  # not every file system has links
        if os.path.lexists(path):
            raise
        temporary.rename(path)
