"""The command line's side of a world on an existing Ray cluster.

Ray's client prints pages of advice, retries for minutes and may end its process, so it runs in
a child process, which is asked one thing at a time, and is given up on at a deadline.
"""

import atexit
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from cluster.config import WorldConfig
from cluster.config.addresses import AUTO, split_address
from cluster.errors import Unanswered, UserError
from cluster.launch.channel import Answer, Channel, ClusterRequest, Failed, Launch, Progress

REACH_SECONDS = 5.0
CONNECT_SECONDS = 30.0

_SLACK_SECONDS = 10.0
_UNDO_SECONDS = 60.0

Show = Callable[[str, str], None]

_ray_clients: dict[object, "RayClient"] = {}


class RayClient:
    def __init__(self, world: WorldConfig, address: str, name: str) -> None:
        """`name` is the one that the world was started under."""
        self.address = address
        if address != AUTO:
            _reach(address)
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "cluster.launch.existing_ray.requests",
                    str(theirs.fileno()),
                ],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=(theirs.fileno(),),
                start_new_session=True,
            )
        self._channel = Channel(ours)
        atexit.register(self.close)
        self._channel.send(Launch.of(world, detach=True))
        self._channel.send(ClusterRequest("connect", {"address": address, "name": name}))
        try:
            self.address = self._await_answer(CONNECT_SECONDS)["address"]
        except BaseException:
            self.close(patience=0)
            raise

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(
        self, verb: str, seconds: float, show: Show | None = None, **arguments: Any
    ) -> dict[str, Any]:
        """An interrupted `up` is undone before this raises."""
        self._channel.send(ClusterRequest(verb, arguments, seconds))
        try:
            return self._await_answer(seconds + _SLACK_SECONDS, show)
        except KeyboardInterrupt:
            self.close(patience=_UNDO_SECONDS if verb == "up" else 0)
            raise

    def close(self, patience: float = 5.0) -> None:
        self._channel.close()
        try:
            self._process.wait(patience)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _await_answer(self, seconds: float, show: Show | None = None) -> dict[str, Any]:
        deadline = time.monotonic() + seconds
        while self._channel.open and (left := deadline - time.monotonic()) > 0:
            for note in self._channel.receive(left):
                if isinstance(note, Answer):
                    return note.value
                if isinstance(note, Failed):
                    raise (Unanswered if note.passing else UserError)(note.reason)
                if isinstance(note, Progress) and show is not None:
                    show(note.step, note.detail)
        fault = f"did not answer within {seconds:g} s" if self._channel.open else "hung up"
        self.close(patience=0)
        raise UserError(
            f"the Ray cluster at {self.address} {fault}; check that this is the address of its "
            "head, and that this machine is one of its nodes"
        )


def ray_client_for(world: WorldConfig, address: str, name: str) -> RayClient:
    """One serves all of a command's questions, since connecting takes seconds."""
    key = (world.source, world.folder, address, name)
    if key not in _ray_clients or not _ray_clients[key].alive:
        _ray_clients[key] = RayClient(world, address, name)
    return _ray_clients[key]


def _reach(address: str) -> None:
    try:
        socket.create_connection(split_address(address), REACH_SECONDS).close()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(
            f"cannot reach a Ray cluster at {address} ({cause}); "
            "start its head there, or correct cluster.address or RAY_ADDRESS"
        ) from None
