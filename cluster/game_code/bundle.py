"""A bundle: one version of a game, with its world file. A run keeps its bundles in one place."""

import hashlib
import os
import tempfile
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Protocol

import msgspec

from cluster.config import WorldConfig
from cluster.config.live_keys import live_values
from cluster.errors import UserError

VERSION_PATTERN = "^[0-9a-f]{12}$"


class Bundle(msgspec.Struct):
    version: str
    text: str
    """The world file."""
    files: dict[bytes, bytes] = {}
    """On one machine: the game's modules, and what it reads or lists as it loads, by path."""
    archive: bytes | None = None
    """On a cluster: the world file's folder, as a zip."""


def version_of(world: WorldConfig, files: Iterable[tuple[str, bytes]]) -> str:
    digest = hashlib.sha256(live_values(world.file).encode())
    for name, content in files:
        digest.update(os.fsencode(name) + b"\0" + hashlib.sha256(content).digest())
    return digest.hexdigest()[:12]


class Bundles(Protocol):
    """Every process of a run can read them, and they end with the run."""

    def current(self) -> str:
        """The version that a process is to start with."""

    def set_current(self, version: str) -> None: ...

    def get(self, version: str) -> Bundle: ...

    def put(self, bundle: Bundle) -> None: ...

    def keep_only(self, versions: Collection[str]) -> None: ...


class BundleFolder:
    """The `Bundles` of a world on one machine, beside its lock."""

    def __init__(self, world: WorldConfig) -> None:
        self.path = world.state_file("code")

    def current(self) -> str:
        return self._read("current").decode()

    def set_current(self, version: str) -> None:
        self._write("current", version.encode())

    def get(self, version: str) -> Bundle:
        return msgspec.msgpack.decode(self._read(f"{version}.bundle"), type=Bundle)

    def put(self, bundle: Bundle) -> None:
        try:
            self._write(f"{bundle.version}.bundle", msgspec.msgpack.encode(bundle))
        except OSError as error:
            raise UserError(f"cannot write in {self.path}: {error.strerror}") from None

    def keep_only(self, versions: Collection[str]) -> None:
        with suppress(OSError):
            for path in self.path.glob("*.bundle"):
                if path.stem not in versions:
                    path.unlink()

    def _read(self, name: str) -> bytes:
        try:
            return (self.path / name).read_bytes()
        except OSError as error:
            raise UserError(
                f"cannot read the game's code in {error.filename}: {error.strerror}; "
                "deploy it again, or restart the world"
            ) from None

    def _write(self, name: str, content: bytes) -> None:
        self.path.mkdir(mode=0o700, exist_ok=True)
        # Nothing is flushed: the world is paused meanwhile, and no run outlasts its machine.
        with tempfile.NamedTemporaryFile(dir=self.path, delete=False) as file:
            file.write(content)
        os.replace(file.name, self.path / name)
