"""The folder that `gateway.pages` names: a game's own web client, held in memory."""

import logging
import os
from pathlib import Path

from cluster.config import WorldConfig
from cluster.errors import UserError
from cluster.game_code.left_out import is_environment, is_private, is_secret, is_skipped

MAX_BYTES, MAX_FILES = 20_000_000, 1000

_log = logging.getLogger(__name__)


class WebFolder:
    def __init__(self, world: WorldConfig) -> None:
        self._world = world
        self._files: dict[str, bytes] = {}
        self._read()
        self.follows_edits = False
        """Whether each request for an HTML page reads the folder again."""

    def file(self, name: str) -> bytes | None:
        """The name is only ever looked up, so no request can lead out of the folder."""
        if self.follows_edits and name.endswith(".html"):
            self._read()
        return self._files.get(name)

    def _read(self) -> None:
        """A folder that has been spoilt since the world's start must not stop a gateway."""
        try:
            self._files = read_web_folder(self._world)
        except UserError as error:
            _log.warning("%s", error)


def read_web_folder(world: WorldConfig) -> dict[str, bytes]:
    """Return its files by their paths within it, with none that a bundle would leave out."""
    if (named := world.file.gateway.pages) is None:
        return {}

    def error(problem: str) -> UserError:
        return world.source.error(("gateway", "pages"), f"gateway.pages ({named}) {problem}")

    folder, home = world.resolve(named), world.resolve(".")
    if home not in folder.parents or any(map(is_skipped, folder.relative_to(home).parts)):
        raise error("must be a folder inside the world file's folder, and not a hidden one")
    files: dict[str, bytes] = {}
    room = MAX_BYTES
    try:
        for path in _files_under(folder):
            if path.is_symlink():  # a bundle would follow it, to wherever it leads
                raise error(f"has a symbolic link, {path}; put a copy in its place")
            if path.suffix in (".py", ".pyc") or path == world.path or is_private(world, path):
                continue
            with path.open("rb") as file:
                content = file.read(room + 1)
            if len(content) > room or len(files) == MAX_FILES:
                raise error(
                    f"may hold {MAX_BYTES // 10**6} MB in {MAX_FILES:,} files at most; "
                    "serve a larger client from a web server, and list it in gateway.origins"
                )
            if not is_secret(path, content):
                files[path.relative_to(folder).as_posix()] = content
                room -= len(content)
    except OSError as cause:
        raise error(f"cannot be read: {cause.filename}: {cause.strerror}") from None
    if "index.html" not in files:
        raise error("has no index.html")
    return files


def _files_under(folder: Path) -> list[Path]:
    found = []
    with os.scandir(folder) as entries:
        for entry in entries:
            if is_skipped(entry.name):
                continue
            if entry.is_symlink() or entry.is_file():
                found.append(Path(entry))
            elif entry.is_dir() and not is_environment(Path(entry)):
                found += _files_under(Path(entry))
    return found
