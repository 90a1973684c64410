"""The socket between a command and its supervisor or Ray client, with one JSON record a line."""

import contextlib
import select
import socket
from pathlib import Path
from typing import Any, Self

import msgspec

from cluster.config import WorldConfig, parse_world
from cluster.config.source import Source


class Launch(msgspec.Struct, tag=True):
    """The world file as `up` read and checked it, whatever happens to it afterwards."""

    name: str
    text: str
    path: str | None
    folder: str
    detach: bool

    @classmethod
    def of(cls, world: WorldConfig, detach: bool) -> Self:
        path = None if world.path is None else str(world.path)
        return cls(world.source.name, world.source.text, path, str(world.folder), detach)

    def world(self) -> WorldConfig:
        path = None if self.path is None else Path(self.path)
        return parse_world(Source(self.name, self.text), path, Path(self.folder))


class Progress(msgspec.Struct, tag=True):
    """The step that is under way."""

    step: str
    detail: str = ""


class Started(msgspec.Struct, tag=True):
    status: dict[str, Any]


class Failed(msgspec.Struct, tag=True):
    reason: str
    passing: bool = False
    """Asking again may succeed."""


class Stopped(msgspec.Struct, tag=True):
    """It stopped as it was asked to."""


class ClusterRequest(msgspec.Struct, tag=True):
    verb: str
    arguments: dict[str, Any]
    seconds: float = 0.0


class Answer(msgspec.Struct, tag=True):
    value: dict[str, Any]


Note = Launch | Progress | Started | Failed | Stopped | ClusterRequest | Answer


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._buffer = b""
        self.open = True
        """False once the other end has gone and `receive` has returned all that it sent."""

    def send(self, note: Note) -> None:
        with contextlib.suppress(OSError):
            self._connection.sendall(msgspec.json.encode(note) + b"\n")

    def receive(self, timeout: float) -> list[Note]:
        """Wait for up to `timeout` seconds, and for all of them if the other end has gone."""
        if not select.select([self._connection] if self.open else [], [], [], timeout)[0]:
            return []
        try:
            data = self._connection.recv(1 << 16)
        except ConnectionError:
            data = b""
        self.open = bool(data)
        *lines, self._buffer = (self._buffer + data).split(b"\n")
        return [msgspec.json.decode(line, type=Note) for line in lines]

    def close(self) -> None:
        self._connection.close()
