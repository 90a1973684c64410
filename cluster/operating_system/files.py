"""Writes, replaces and locks files in the ways that each system allows."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

_IN_USE_SECONDS = 2.0


def when_not_in_use(action: Callable[[], T]) -> T:
    """Windows refuses to replace or delete a file that is open, and to open one that is being
    replaced. A reader or a virus scanner is soon done, so there this tries for a while."""
    deadline = time.monotonic() + _IN_USE_SECONDS
    while sys.platform == "win32" and time.monotonic() < deadline:
        with suppress(PermissionError):
            return action()
        time.sleep(0.01)
    return action()


@contextmanager
def atomic_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield an empty file that only its owner can read. On success it is flushed to `path`."""
    descriptor, name = tempfile.mkstemp(".partial", f".{path.name[:100]}.", path.parent)
    temporary = Path(name)
    try:
        try:
            yield temporary
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
        if overwrite:
            when_not_in_use(lambda: temporary.replace(path))
        else:
            _link_new(temporary, path)
        _flush_folder(path.parent)
    finally:
        when_not_in_use(lambda: temporary.unlink(missing_ok=True))
        Path(f"{temporary}-journal").unlink(missing_ok=True)  # left by SQLite


def _flush_folder(path: Path) -> None:
    if sys.platform != "win32":  # where a folder cannot be opened
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _link_new(temporary: Path, path: Path) -> None:
    try:
        os.link(temporary, path)
    except OSError:  # not every file system has links
        if os.path.lexists(path):
            raise
        temporary.rename(path)


def try_lock(descriptor: int) -> bool:
    """Lock a file until it is closed, unless another holds it. But for Windows, it is a `flock`."""
    from filelock import lock_descriptor  # only here, since it is slow to import

    return lock_descriptor(descriptor, blocking=False)


def try_shared_lock(descriptor: int) -> bool:
    """Share a file's lock with other processes, or turn one's own lock into a shared one."""
    if sys.platform == "win32":
        raise OSError("Windows cannot share a lock; only a world on Ray needs that")
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def protect_from_cleaning(*folders: Path) -> None:
    """`systemd-tmpfiles` deletes files of /tmp that are some days old, but skips everything in a
    folder that has a `flock` on it. These locks last until this process ends."""
    if sys.platform == "linux":
        for folder in folders:
            with suppress(OSError):  # not every file system has locks
                try_shared_lock(os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
