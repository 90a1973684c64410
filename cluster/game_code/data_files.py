"""While a game loads, it reads and lists the files of its bundle, whatever the disk has by then.

A bundle has a folder's listing as if it were a file whose path ends in a separator.
"""

import builtins
import glob
import io
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from cluster.game_code.left_out import is_skipped

_open, _listdir, _scandir = io.open, os.listdir, os.scandir

_PACKAGE_FINDERS = "importlib.metadata", "importlib_metadata", "pkg_resources"
"""These list every folder on `sys.path`, for a library that asks what is installed."""


def pack_listing(paths: Iterable[Path]) -> bytes:
    return os.fsencode("\0".join(sorted(path.name + "/" * path.is_dir() for path in paths)))


@contextmanager
def serving(content_of: Callable[[str], bytes | None]) -> Iterator[None]:
    """`content_of` gets the absolute path of each file or folder that this thread reads."""
    loading: set[int] = {threading.get_ident()}

    def bundled(path: Any, suffix: str = "") -> bytes | None:
        thread = threading.get_ident()
        if thread not in loading or not isinstance(path, str | os.PathLike):
            return None
        loading.remove(thread)  # so that `content_of` can read the disk itself
        try:
            return content_of(os.path.abspath(os.fsdecode(path)) + suffix)
        finally:
            loading.add(thread)

    def open_bundled(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        content = bundled(file) if set(mode) <= set("rbt") else None
        if content is not None and not _has(file, content):
            file = _descriptor_of(content)
        return _open(file, mode, *args, **kwargs)

    def scandir(path: Any = None) -> Any:
        listing = bundled(path or os.curdir, os.sep)
        return _scandir(path) if listing is None else _Entries(path or os.curdir, listing)

    def listdir(path: Any = None) -> Any:
        is_finder = sys._getframe(1).f_globals.get("__name__", "").startswith(_PACKAGE_FINDERS)
        if is_finder or (listing := bundled(path or os.curdir, os.sep)) is None:
            return _listdir(path)
        return [entry.name for entry in _Entries(path or os.curdir, listing)]

    with ExitStack() as undo:

        def replace(owner: object, name: str, value: object) -> None:
            undo.callback(setattr, owner, name, vars(owner)[name])
            setattr(owner, name, value)

        undo.callback(loading.clear)
        replace(builtins, "open", open_bundled)
        replace(io, "open", open_bundled)
        replace(os, "listdir", listdir)
        replace(os, "scandir", scandir)
        if sys.version_info[:2] == (3, 13):  # its `Path.glob` keeps the original for itself
            replace(vars(glob)["_StringGlobber"], "scandir", staticmethod(scandir))
        yield


class _RemovedEntry:
    """Stands in for the `os.DirEntry` of something that is no longer on disk."""

    def __init__(self, folder: Any, listed: str) -> None:
        self.name, self._is_folder = listed.removesuffix("/"), listed.endswith("/")
        self.path = os.path.join(folder, self.name)

    def __fspath__(self) -> str:
        return str(self.path)

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self._is_folder

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return not self._is_folder

    def is_symlink(self) -> bool:
        return False

    is_junction = is_symlink


class _Entries(ExitStack):
    """What `os.scandir` returns, for a listing. It is in order, so all processes load alike."""

    def __init__(self, folder: Any, listing: bytes) -> None:
        super().__init__()
        on_disk: dict[str, Any] = {}
        with suppress(OSError), _scandir(folder) as found:
            on_disk = {entry.name: entry for entry in found}
        listed = (_RemovedEntry(folder, name) for name in os.fsdecode(listing).split("\0") if name)
        entries = [on_disk.get(entry.name, entry) for entry in listed]
        self._entries = iter(entries + [e for name, e in on_disk.items() if is_skipped(name)])

    def __iter__(self) -> "_Entries":
        return self

    def __next__(self) -> Any:
        return next(self._entries)


def _has(path: str, content: bytes) -> bool:
    with suppress(OSError), _open(path, "rb") as file:
        return file.read(len(content) + 1) == content
    return False


def _descriptor_of(content: bytes) -> int:
    with tempfile.TemporaryFile() as copy:
        copy.write(content)
        copy.seek(0)
        return os.dup(copy.fileno())
