"""Writes a file atomically, and keeps systemd from cleaning a world's temporary folders."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def atomic_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield an empty file that only its owner can read. On success it is flushed to `path`."""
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


def protect_from_cleaning(*folders: Path) -> None:
    """`systemd-tmpfiles` deletes files of /tmp that are some days old, but skips everything in a
    folder that has a `flock` on it. These locks last until this process ends."""
    for folder in folders:
        with suppress(OSError):  # not every file system has locks
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
