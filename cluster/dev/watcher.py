"""Notices when a game's files are saved.

It polls, because the files are few and known, while their folder may be huge and holds a store that
is written on every tick. Polling also works on the mounts of containers and virtual machines.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from cluster.config import WorldConfig
from cluster.game_code.left_out import is_environment, is_private, is_skipped
from cluster.game_code.sources import listing, module_paths

_MAX_OTHER_FILES = 2000

Stamp = tuple[int, int, int] | None


class Watcher:
    def __init__(self, world: WorldConfig) -> None:
        self._world = world
        self._bundled: set[str] = set()
        self._watches_all = False
        self._taken = self._seen = self._scan()

    def has_changes(self) -> bool:
        """Since `take_changes`. They count once two calls agree, so that a save is complete."""
        before, self._seen = self._seen, self._scan()
        return self._seen == before != self._taken

    def take_changes(self) -> list[str]:
        """Return the paths that have changed."""
        old, new = self._taken, self._seen
        self._taken = new
        return sorted(path for path in old | new if old.get(path) != new.get(path))

    def is_of_game(self, path: str) -> bool:
        """Whether it is watched for another reason than `watch_all`."""
        return path.endswith(".py") or path in self._bundled or path == str(self._world.path)

    def follow(self, world: WorldConfig, files: Mapping[bytes, bytes]) -> None:
        """Watch the files of a bundle, which was made from the disk after `take_changes`."""
        contents = {os.fsdecode(path): content for path, content in files.items()}
        self._world, self._bundled, self._watches_all = world, set(contents), False
        known, self._seen = self._taken, self._scan()
        self._taken = {}
        for path, stamp in self._seen.items():
            if path in known or (path in contents and _read(world, path) == contents[path]):
                self._taken[path] = known.get(path, stamp)

    def watch_all(self) -> None:
        """After a mistake, which a file that the game has never read may be the one to mend."""
        if not self._watches_all:
            self._watches_all = True
            self._seen = self._scan()
            self._taken = {
                p: s for p, s in self._seen.items() if not p.endswith(".py")
            } | self._taken

    def _scan(self) -> dict[str, Stamp]:
        world = self._world
        paths = {*self._bundled, *map(str, module_paths(world))}
        if world.path:
            paths.add(str(world.path))
            paths.update(islice(self._other_files(), _MAX_OTHER_FILES * self._watches_all))
        return {path: _stamp(path) for path in paths}

    def _other_files(self) -> Iterator[str]:
        def is_watched(path: Path) -> bool:
            return not (is_skipped(path.name) or is_private(self._world, path))

        for folder, folders, files in os.walk(self._world.folder):
            inner = (Path(folder, name) for name in sorted(folders))
            folders[:] = [
                path.name for path in inner if is_watched(path) and not is_environment(path)
            ]
            yield from (
                str(path) for name in sorted(files) if is_watched(path := Path(folder, name))
            )


def _stamp(path: str) -> Stamp:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_mtime_ns, status.st_size, status.st_ino
    return None


def _read(world: WorldConfig, path: str) -> bytes | None:
    with suppress(OSError):
        return listing(world, Path(path)) if path.endswith(os.sep) else Path(path).read_bytes()
    return None
