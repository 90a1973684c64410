"""While a game loads, `open` gives it the files of its bundle, whatever the disk has by then."""

import builtins
import io
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

_open = io.open


@contextmanager
def serving(content_of: Callable[[str], bytes | None]) -> Iterator[None]:
    """`content_of` gets the absolute path of each file that this thread opens to read."""
    loading: set[int] = {threading.get_ident()}

    def open_bundled(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        thread = threading.get_ident()
        if thread in loading and set(mode) <= set("rbt") and isinstance(file, str | os.PathLike):
            loading.remove(thread)  # so that this can open files itself
            try:
                path = os.path.abspath(os.fsdecode(file))
                if (content := content_of(path)) is not None and not _has(path, content):
                    file = _descriptor_of(content)
            finally:
                loading.add(thread)
        return _open(file, mode, *args, **kwargs)

    before = builtins.open, io.open
    builtins.open = io.open = open_bundled
    try:
        yield
    finally:
        builtins.open, io.open = before
        loading.clear()


def _has(path: str, content: bytes) -> bool:
    with suppress(OSError), _open(path, "rb") as file:
        return file.read(len(content) + 1) == content
    return False


def _descriptor_of(content: bytes) -> int:
    with tempfile.TemporaryFile() as copy:
        copy.write(content)
        copy.seek(0)
        return os.dup(copy.fileno())
