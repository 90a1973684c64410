"""Brings a folder of generated files up to date, and touches no file of anyone else's.

A generated file says so at its start, with its own name. So a copy under another name is its
user's, and there is no list of files to lose or to merge.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cluster.errors import UserError
from cluster.operating_system.files import atomic_file, when_not_in_use

_START_BYTES = 1024


@dataclass(frozen=True)
class Update:
    folder: Path
    changed: dict[str, bytes]
    """The new content of each file that is missing or differs, by its path in the folder."""
    obsolete: list[str]

    def apply(self) -> None:
        mask = os.umask(0o022)
        os.umask(mask)
        with _blaming(self.folder, "write in"):
            for name, content in self.changed.items():
                path = self.folder / name
                path.parent.mkdir(parents=True, exist_ok=True)
                with atomic_file(path, overwrite=_is_ours(self.folder, name)) as temporary:
                    temporary.write_bytes(content)
                    temporary.chmod(0o666 & ~mask)
            for name in self.obsolete:
                when_not_in_use((self.folder / name).unlink)


def plan_update(folder: Path, files: Mapping[str, str], earlier: str | None) -> Update:
    """`earlier` is a glob for the files that another version or other flags may have written."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise UserError(f"{folder} is not a folder; name another")
    changed = {}
    with _blaming(folder, "read"):
        for name, text in files.items():
            path, content = folder / name, _marked(name, text).encode()
            exists = os.path.lexists(path)
            if exists and not _is_ours(folder, name):
                raise UserError(
                    f"{path} was not written by this command; move it away, or name another folder"
                )
            # Git may have checked it out with the line ends of Windows.
            if not exists or path.read_bytes().replace(b"\r\n", b"\n") != content:
                changed[name] = content
        found = [p.relative_to(folder).as_posix() for p in folder.glob(earlier)] if earlier else []
        obsolete = [name for name in found if name not in files and _is_ours(folder, name)]
    return Update(folder, changed, sorted(obsolete))


def _mark(name: str) -> str:
    return f"{name} is written by `worldshard types`, which overwrites any change to it."


def _marked(name: str, text: str) -> str:
    if name.endswith(".json"):
        return f'{{\n  "$comment": {json.dumps(_mark(name))},{text.removeprefix("{")}'
    return f"// {_mark(name)}\n\n{text}"


def _is_ours(folder: Path, name: str) -> bool:
    path = folder / name
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(_START_BYTES).decode("utf-8-sig", errors="replace")
    return start.split()[: len(words := _marked(name, "").split())] == words


@contextmanager
def _blaming(folder: Path, action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"cannot {action} {folder}: {error.strerror}; mend that, or name another folder"
        ) from None
