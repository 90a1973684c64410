"""Collects the files of a game that runs on one machine, whose folder may be of any size."""

import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import shard
from cluster.config import WorldConfig
from cluster.game_code.left_out import is_environment, is_private, is_secret, is_skipped

MAX_FILE_BYTES, MAX_DATA_BYTES = 16_000_000, 64_000_000
"""Of the files that a game reads as it loads, those beyond these limits stay out of its bundle."""

_ENGINE = tuple(
    Path(shard.__file__).parents[1] / name for name in ("worldshard", "cluster", "gateway", "shard")
)


def modules_beside(world: WorldConfig) -> dict[str, bytes]:
    """Those beside the world file and the game's file, since a handler may import any of them."""
    return _read(module_paths(world))


def module_paths(world: WorldConfig) -> Iterator[Path]:
    return (path for root in _roots(world) for path in _modules_in(root))


def modules_elsewhere(world: WorldConfig, imported: Iterable[str]) -> dict[str, bytes]:
    """Of the modules with these names, the game's own package, and any that is not installed."""
    installed = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    package, paths = world.file.world.game.partition(".")[0], list[Path]()
    for name in imported:
        file = getattr(sys.modules[name].__spec__, "origin", None) or ""
        if not file.endswith(".py") or _is_within(path := Path(file), _ENGINE):
            continue
        if name == package and path.name == "__init__.py":
            paths += _modules_in(path.parent)
        elif name.partition(".")[0] == package or not _is_within(path, installed):
            paths.append(path)
    return _read(paths)


def data_file(world: WorldConfig, path: Path, taken: int) -> bytes | None:
    """A file that the game is opening, if it belongs in a bundle that has `taken` bytes."""
    roots = [root for root in _roots(world) if path.is_relative_to(root)]
    if not roots or _is_within(path, [*_ENGINE, sys.prefix]) or is_private(world, path):
        return None
    if any(map(is_skipped, path.relative_to(roots[-1]).parts)):
        return None
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= min(MAX_FILE_BYTES, MAX_DATA_BYTES - taken):
            return None if is_secret(path, content := path.read_bytes()) else content
    return None


def _roots(world: WorldConfig) -> list[Path]:
    game = world.file.world.game
    folders = [world.folder, world.resolve(game).parent if game.endswith(".py") else world.folder]
    return [*dict.fromkeys(folders)] if world.path else []


def _is_within(path: Path, folders: Iterable[str | Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def _modules_in(folder: Path, parents: tuple[Path, ...] = ()) -> Iterator[Path]:
    """A folder that holds no module is not searched further, unless it is the first."""
    try:
        entries = [entry for entry in os.scandir(folder) if not is_skipped(entry.name)]
    except OSError:
        return
    modules = [Path(entry) for entry in entries if entry.name.endswith(".py")]
    yield from modules
    for entry in entries if modules or not parents else ():
        if entry.name.isidentifier() and entry.is_dir():
            path, above = Path(entry), (*parents, folder.resolve())
            if not (path in _ENGINE or path.resolve() in above or is_environment(path)):
                yield from _modules_in(path, above)


def _read(paths: Iterable[Path]) -> dict[str, bytes]:
    contents = {}
    for path in paths:
        with suppress(OSError):  # it fails again, with its line, if the game imports it
            contents[str(path)] = path.read_bytes()
    return contents
