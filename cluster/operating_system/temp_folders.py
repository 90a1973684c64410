"""Keeps systemd from cleaning the temporary folders of a running world."""

import contextlib
import fcntl
import os
from pathlib import Path


def protect_from_cleaning(*folders: Path) -> None:
    """`systemd-tmpfiles` deletes files of /tmp that are some days old, but skips everything in a
    folder that has a `flock` on it. These locks last until this process ends."""
    for folder in folders:
        with contextlib.suppress(OSError):  # not every file system has locks
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
