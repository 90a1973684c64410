"""The world file's folder as a zip, for the nodes of a cluster."""

import io
import os
import shutil
import tempfile
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import msgspec

from cluster.config import WorldConfig
from cluster.errors import UserError
from cluster.game_code.bundle import Bundle, version_of
from cluster.game_code.left_out import is_environment, is_private, is_secret, is_skipped

MAX_BYTES = 100_000_000
MAX_FILES = 10_000

_LISTING = ".files"
"""The suffix of a file beside an unpacked folder, which lists the folder's files."""


def pack(world: WorldConfig) -> Bundle:
    """Zip everything but state, hidden files, virtual environments and secrets."""
    tls_key = world.file.gateway.tls_key and world.resolve(world.file.gateway.tls_key)
    packed, files = io.BytesIO(), dict[str, bytes]()
    try:
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for path in _within_limits(world):
                data = path.read_bytes()
                if path.resolve() == tls_key or not is_secret(path, data):
                    name = path.relative_to(world.folder).as_posix()
                    archive.writestr(name, files.setdefault(name, data))
            _check_complete(world, set(archive.namelist()))
    except OSError as error:
        raise UserError(
            f"cannot read {error.filename} to send it to the cluster: {error.strerror}; "
            "make it readable or move it out of the world file's folder"
        ) from None
    except UnicodeError:
        raise UserError(f"a file's name under {world.folder} is not UTF-8; rename it") from None
    return Bundle(version_of(world, files.items()), world.source.text, archive=packed.getvalue())


def unpack(packed: bytes, folder: Path) -> None:
    """Add the files that the folder lacks. Any number of processes may do this at once."""
    folder.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=folder.parent) as temporary,
        zipfile.ZipFile(io.BytesIO(packed)) as archive,
    ):
        for name in archive.namelist():
            if not (path := folder / name).exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                Path(archive.extract(name, temporary)).replace(path)
        (listing := Path(temporary, ".listing")).write_bytes(
            msgspec.json.encode(archive.namelist())
        )
        listing.replace(folder.with_suffix(_LISTING))


def is_unpacked(folder: Path) -> bool:
    """Also False if a cleaner of old temporary files has deleted some of the files."""
    try:
        names = msgspec.json.decode(folder.with_suffix(_LISTING).read_bytes(), type=list[str])
    except FileNotFoundError:
        return False
    return folder.is_dir() and all((folder / name).exists() for name in names)


def remove_others(folder: Path, kept: Collection[str]) -> None:
    """Remove what was unpacked in this folder under other names."""
    for listing in folder.glob(f"*{_LISTING}"):
        if listing.stem not in kept:
            listing.unlink(missing_ok=True)
            shutil.rmtree(listing.with_suffix(""), ignore_errors=True)


def _within_limits(world: WorldConfig) -> list[Path]:
    files: list[Path] = []
    sizes = Counter[str]()
    total = 0
    for path in _walk(world, world.folder, ()) if world.path else ():
        files.append(path)
        sizes[path.relative_to(world.folder).parts[0]] += (size := path.stat().st_size)
        total += size
        if total > MAX_BYTES or len(files) > MAX_FILES:
            excess = (
                f"{MAX_BYTES / 1e6:g} MB, most of it in {sizes.most_common(1)[0][0]}"
                if total > MAX_BYTES
                else f"{MAX_FILES:,} files"
            )
            raise UserError(
                f"{world.folder} is sent to every node, and holds over {excess}; "
                "keep only the game and its data beside the world file"
            )
    return files


def _walk(world: WorldConfig, folder: Path, parents: tuple[Path, ...]) -> Iterator[Path]:
    parents = (*parents, folder.resolve())
    for path in sorted(folder.iterdir()):
        if is_skipped(path.name) or is_private(world, path):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and path.resolve() not in parents and not is_environment(path):
            yield from _walk(world, path, parents)


def _check_complete(world: WorldConfig, sent: set[str]) -> None:
    file = world.file
    named: dict[tuple[str, ...], str | None] = {
        ("world", "game"): file.world.game if file.world.game.endswith(".py") else None,
        ("view", "rooms"): file.view.rooms,
        **{("maps", name, "rooms"): table.rooms for name, table in file.maps.items()},
        ("gateway", "tls_certificate"): file.gateway.tls_certificate,
        ("gateway", "tls_key"): file.gateway.tls_key,
    }
    for key, given in named.items():
        if given is None or not world.resolve(given).exists():
            continue
        path = os.path.normpath(os.path.expanduser(given.replace("\\", "/")))
        if not os.path.isabs(path) and Path(path).as_posix() not in sent:
            raise world.source.error(
                key,
                f"{given} is not among the files that are sent to the cluster; move it beside "
                "the world file, or give an absolute path that every node has",
            )
