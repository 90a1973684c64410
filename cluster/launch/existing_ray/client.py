"""The command's side of the driver. It sends one request at a time, each with a deadline."""

import atexit
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from cluster.config import WorldConfig
from cluster.config.addresses import AUTO, split_address
from cluster.errors import NotAnswering, UserError
from cluster.launch.channel import Answer, ClusterRequest, Failed, Progress, start_child
from cluster.store.location import plain_name

REACH_SECONDS = 5.0
CONNECT_SECONDS = 30.0

_SLACK_SECONDS = 10.0
_UNDO_SECONDS = 60.0

Show = Callable[[str, str], None]

_ray_clients: dict[object, "RayClient"] = {}


class RayClient:
    def __init__(self, world: WorldConfig, address: str, name: str) -> None:
        """`name` is the name that the world was started under."""
        self.address = address
        if address != AUTO:
            _check_reachable(address)
        command = ["cluster.launch.existing_ray.driver", address, f"worldshard-{plain_name(name)}"]
        self.process, self._channel = start_child(command, world, True, subprocess.DEVNULL)
        atexit.register(self.close)
        try:
            self.address = self._await_answer(CONNECT_SECONDS)["address"]
        except BaseException:
            self.close(timeout=0)
            raise

    def ask(
        self, verb: str, seconds: float, show: Show | None = None, **arguments: Any
    ) -> dict[str, Any]:
        """An interrupted `up` is undone before this raises."""
        self._channel.send(ClusterRequest(verb, arguments, seconds))
        try:
            return self._await_answer(seconds + _SLACK_SECONDS, show)
        except KeyboardInterrupt:
            self.close(timeout=_UNDO_SECONDS if verb == "up" else 0)
            raise

    def close(self, timeout: float = 5.0) -> None:
        self._channel.connection.close()
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def _await_answer(self, seconds: float, show: Show | None = None) -> dict[str, Any]:
        deadline = time.monotonic() + seconds
        while self._channel.open and (left := deadline - time.monotonic()) > 0:
            match self._channel.receive(left):
                case Answer(value):
                    return value
                case Failed(reason, passing):
                    raise (NotAnswering if passing else UserError)(reason)
                case Progress(step, detail) if show:
                    show(step, detail)
        fault = f"did not answer within {seconds:g} s" if self._channel.open else "hung up"
        self.close(timeout=0)
        raise UserError(
            f"the Ray cluster at {self.address} {fault}; check that this is the address of its "
            "head, and that this machine is one of its nodes"
        )


def ray_client_for(world: WorldConfig, address: str, name: str) -> RayClient:
    """One client serves all of a command's requests, since connecting takes seconds."""
    if sys.platform == "win32":
        raise UserError(
            f"a world on the Ray cluster at {address} cannot be reached from Windows; run this on "
            "one of its nodes, or for `worldshard dev` unset cluster.address and RAY_ADDRESS"
        )
    key = (world.source, world.folder, address, name)
    if key not in _ray_clients or _ray_clients[key].process.poll() is not None:
        _ray_clients[key] = RayClient(world, address, name)
    return _ray_clients[key]


def _check_reachable(address: str) -> None:
    try:
        socket.create_connection(split_address(address), REACH_SECONDS).close()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(
            f"cannot reach a Ray cluster at {address} ({cause}); "
            "start its head there, or correct cluster.address or RAY_ADDRESS"
        ) from None
