"""The JSON messages between a command and its child, which is a supervisor or a Ray driver."""

import contextlib
import subprocess
import sys
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import Any

import msgspec

from cluster.config import WorldConfig, parse_world
from cluster.config.source import Source


class Launch(msgspec.Struct, tag=True):
    """The first message: the world file as the command read it, so later edits do not matter."""

    name: str
    text: str
    path: str | None
    folder: str
    detach: bool

    def world(self) -> WorldConfig:
        path = None if self.path is None else Path(self.path)
        return parse_world(Source(self.name, self.text), path, Path(self.folder))


class Progress(msgspec.Struct, tag=True):
    step: str
    detail: str = ""
    fraction: float | None = None
    """How much of the work is done, from 0 to 1, where that is known."""


class Failed(msgspec.Struct, tag=True):
    reason: str
    passing: bool = False
    """The same request may succeed in a moment."""


class Stopped(msgspec.Struct, tag=True):
    """The world has stopped in order."""


class ClusterRequest(msgspec.Struct, tag=True):
    verb: str
    arguments: dict[str, Any]
    seconds: float


class Answer(msgspec.Struct, tag=True):
    """The result of a request. From a supervisor, it is the status of the started world."""

    value: dict[str, Any]


ChannelMessage = Launch | Progress | Failed | Stopped | ClusterRequest | Answer
_DECODER: msgspec.json.Decoder[ChannelMessage] = msgspec.json.Decoder(ChannelMessage)


@dataclass
class Channel:
    connection: Connection
    open: bool = True
    """False once the other end has gone and `receive` has returned all that it sent."""

    def send(self, message: ChannelMessage) -> None:
        with contextlib.suppress(OSError):
            self.connection.send_bytes(msgspec.json.encode(message))

    def receive(self, timeout: float | None) -> ChannelMessage | None:
        """Wait for up to `timeout` seconds. Once the other end has gone, this only sleeps."""
        try:
            if wait([self.connection] if self.open else [], timeout):
                return _DECODER.decode(self.connection.recv_bytes())
        except (EOFError, OSError):
            self.open = False
        return None


def start_child(
    command: list[str], world: WorldConfig, detach: bool, output: int, *inherit: int
) -> tuple[subprocess.Popen[bytes], Channel]:
    """Run `python -m` with `command` in a new session, and send the child the world."""
    if sys.platform == "win32":
        raise NotImplementedError("only a world on Ray has such a child")
    ours, theirs = Pipe()
    with theirs:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", *command, str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=(theirs.fileno(), *inherit),
            start_new_session=True,
        )
    channel, path = Channel(ours), None if world.path is None else str(world.path)
    channel.send(Launch(world.source.name, world.source.text, path, str(world.folder), detach))
    return child, channel


def join_parent() -> tuple[Launch, Channel]:
    """The child's side of `start_child`. It exits if the parent has gone."""
    channel = Channel(Connection(int(sys.argv[-1])))
    if not isinstance(launch := channel.receive(None), Launch):
        sys.exit()
    return launch, channel
