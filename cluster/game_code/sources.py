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
from cluster.game_code.data_files import pack_listing
from cluster.game_code.left_out import is_environment, is_private, is_secret, is_skipped
from cluster.game_code.modules import spec_of

MAX_FILE_BYTES, MAX_DATA_BYTES = 16_000_000, 64_000_000
"""Of the files that a game reads as it loads, those beyond these limits stay out of its bundle."""

_LIBRARY_FOLDERS = "site-packages", "dist-packages"

_ENGINE = tuple(
    Path(shard.__file__).parents[1] / name for name in ("worldshard", "cluster", "gateway", "shard")
)


def modules_beside(world: WorldConfig) -> dict[str, bytes]:
    """Those beside the world file and the game's file, since a handler may import any of them."""
    return _read(module_paths(world))


def module_paths(world: WorldConfig) -> Iterator[Path]:
    return (path for root in _roots(world) for path in _modules_in(root))


def modules_elsewhere(world: WorldConfig, imported: Iterable[str]) -> dict[str, bytes]:
    """Of the modules with these names, the game's own package, and any that is not installed.

    A package is taken whole, since a handler may import more of it.
    """
    installed = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    # An environment may be layered on others, through a .pth file or PYTHONPATH.
    installed += [path for path in sys.path if Path(path).name in _LIBRARY_FOLDERS]
    package, paths = world.file.world.game.partition(".")[0], set[Path]()
    for name in imported:
        spec = spec_of(sys.modules[name])
        places = spec and (spec.submodule_search_locations or [spec.origin or ""])
        for path in map(Path, places or ()):
            is_own = name.partition(".")[0] == package or not _is_within(path, installed)
            if is_own and path.is_absolute() and not _is_within(path, _ENGINE):
                paths.update([path] if path.suffix == ".py" else _modules_in(path))
    return _read(paths)


def data_file(world: WorldConfig, path: Path, taken: int) -> bytes | None:
    """A file that the game is opening, if it belongs in a bundle that has `taken` bytes."""
    if not _is_beside(world, path):
        return None
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= min(MAX_FILE_BYTES, MAX_DATA_BYTES - taken):
            return None if is_secret(path, content := path.read_bytes()) else content
    return None


def listing(world: WorldConfig, folder: Path) -> bytes | None:
    """Of a folder that the game is listing, if that belongs in a bundle."""
    if not _is_beside(world, folder):
        return None
    with suppress(OSError):
        paths = (path for path in folder.iterdir() if not is_skipped(path.name))
        return pack_listing(path for path in paths if not is_private(world, path))
    return None


def _is_beside(world: WorldConfig, path: Path) -> bool:
    roots = [root for root in _roots(world) if path.is_relative_to(root)]
    if not roots or _is_within(path, [*_ENGINE, sys.prefix]) or is_private(world, path):
        return False
    return not any(map(is_skipped, path.relative_to(roots[-1]).parts))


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
