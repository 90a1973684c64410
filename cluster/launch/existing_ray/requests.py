"""The child that speaks to an existing Ray cluster for one command. It ends with its channel."""

import os
import secrets
import socket
import sys
import time
from typing import Any

from cluster.config import WorldConfig
from cluster.config.auth_keys import load_policy
from cluster.errors import Unanswered, UserError
from cluster.launch.channel import Answer, Channel, ClusterRequest, Failed, Launch, Progress
from cluster.launch.existing_ray import driver
from cluster.launch.startup import START_SECONDS, progress_of, too_slow
from cluster.run.code_bundle import pack
from cluster.store.location import plain_name


class ClusterRequestHandler:
    """Ray and the actors are imported only after `connect` has made Ray's settings."""

    def __init__(self, world: WorldConfig, channel: Channel) -> None:
        self._world = world
        self._channel = channel

    def do(self, request: ClusterRequest) -> Answer | Failed:
        self._seconds = request.seconds
        try:
            return Answer(getattr(self, request.verb)(**request.arguments))
        except UserError as refusal:
            return Failed(str(refusal), passing=isinstance(refusal, Unanswered))
        except Exception as error:
            cause = next(iter(str(error).splitlines()), "")
            return Failed(f"the Ray cluster failed: {type(error).__name__}: {cause:.200}")

    def connect(self, address: str, name: str) -> dict[str, Any]:
        self._address = driver.connect(address, f"worldshard-{plain_name(name)}")
        return {"address": self._address}

    def prepare(self) -> dict[str, Any]:
        """Find what would keep the world from starting here, and change nothing."""
        from cluster.actors.versions import vet_cluster

        if self._is_registered():
            raise self._already_running()
        self._bundle = pack(self._world)
        self._site = vet_cluster(self._seconds)
        return {}

    def up(self, run: str) -> dict[str, Any]:
        from cluster.actors import registry
        from cluster.actors.teardown import clear_away

        if not registry.claim(self._world, run):
            raise self._already_running()
        try:
            registry.put_bundle(self._bundle)
            return self._start(run)
        except BaseException:
            if registry.is_open(run):
                clear_away(run)
            raise

    def status(self) -> dict[str, Any]:
        return self._call("status")

    def command(self, request: dict[str, Any]) -> dict[str, Any]:
        return self._call("command", request)

    def logs(self, selection: dict[str, Any], places: dict[str, Any]) -> dict[str, Any]:
        from cluster.actors.node_logs import gather

        return gather(self._world.name, selection, places, self._seconds)

    def down(self) -> dict[str, Any]:
        from cluster.actors import registry
        from cluster.actors.teardown import clear_away, save

        if not self._is_registered() or (entry := registry.read()) is None:
            return {"stopped": False, "late": [], "silent": []}
        self._channel.send(Progress("saving the world"))
        late = save()
        return {"stopped": True, "late": late, "silent": clear_away(entry.run)}

    def _start(self, run: str) -> dict[str, Any]:
        from cluster.actors import registry
        from cluster.actors.deployment import Deployment
        from cluster.actors.ray_node import node_log
        from cluster.run.config import Ticket

        log, status = node_log(self._world.name), None
        ticket = Ticket(run, secrets.token_bytes(32), load_policy(self._world), self._site)
        deployment = Deployment(ticket, log)
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            self._channel.receive(0.1)
            if not self._channel.open or not registry.is_open(run):
                raise UserError("the world was stopped before it was up")
            if (status := deployment.status() or status) is None:
                continue
            if status["started"]:
                return {"status": status, "log": str(log)}
            self._channel.send(progress_of(status, log))
        raise too_slow(status, log)

    def _call(self, method: str, *arguments: object) -> dict[str, Any]:
        import ray
        from ray.exceptions import RayError

        from shard.machine import COORDINATOR

        world = self._world
        if not self._is_registered():
            raise UserError(
                f"world {world.name!r} is not running on the Ray cluster at {self._address}; "
                f"start it with {world.command('up')}"
            )
        try:
            call = getattr(ray.get_actor(str(COORDINATOR)), method).remote(*arguments)
            return dict(ray.get(call, timeout=self._seconds))
        except (RayError, ValueError):
            raise Unanswered(
                f"world {world.name!r} is starting, stopping or replacing its coordinator; "
                f"try again in a few seconds, or end it with {world.command('down')}"
            ) from None

    def _is_registered(self) -> bool:
        from cluster.actors import registry

        entry, world = registry.read(), self._world
        if entry is None:
            return False
        same_file = world.path is not None and entry.path == str(world.path)
        if entry.store != str(world.store) and not same_file:
            raise UserError(
                f"another world named {world.name!r} runs on the Ray cluster at {self._address}, "
                f"with the store {entry.store}; give each world its own world.name"
            )
        return True

    def _already_running(self) -> UserError:
        world = self._world
        return UserError(
            f"world {world.name!r} is already running on the Ray cluster at {self._address}; "
            f"see it with {world.command('status')} or stop it with {world.command('down')}"
        )


def main(descriptor: int) -> None:
    channel = Channel(socket.socket(fileno=descriptor))
    while channel.open:
        for note in channel.receive(60.0):
            if isinstance(note, Launch):
                handler = ClusterRequestHandler(note.world(), channel)
            elif isinstance(note, ClusterRequest):
                channel.send(handler.do(note))
    if ray := sys.modules.get("ray"):
        ray.shutdown()


if __name__ == "__main__":
    main(int(sys.argv[1]))
    os._exit(0)
