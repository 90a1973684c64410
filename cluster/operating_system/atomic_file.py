"""Writes a file so that it is there whole, and on the disk, or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """An empty file that only its owner can read, which becomes `path` if the block succeeds."""
    descriptor, name = tempfile.mkstemp(".partial", f".{path.name[:100]}.", path.parent)
    draft = Path(name)
    try:
        yield draft
        os.fsync(descriptor)
        if overwrite:
            draft.replace(path)
        else:
            _add(draft, path)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    finally:
        os.close(descriptor)
        draft.unlink(missing_ok=True)
        Path(f"{draft}-journal").unlink(missing_ok=True)


def _add(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)
    except OSError:  # not every file system has links
        if os.path.lexists(path):
            raise
        draft.rename(path)
