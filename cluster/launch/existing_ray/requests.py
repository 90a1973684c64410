"""The requests that the driver executes on an existing Ray cluster, one method for each."""

import base64
import secrets
import sys
from typing import Any

import ray
from ray.exceptions import RayError

from cluster.actors import registry
from cluster.actors.coordinator import CoordinatorHandle
from cluster.actors.node_logs import gather
from cluster.actors.ray_node import node_log
from cluster.actors.teardown import remove_world, save
from cluster.actors.versions import check_cluster
from cluster.config import WorldConfig
from cluster.config.auth_keys import load_policy
from cluster.errors import NotAnswering, UserError
from cluster.game_code.archive import pack
from cluster.game_code.bundle import Bundle
from cluster.launch.channel import Answer, Channel, ClusterRequest, Progress
from cluster.launch.preflight import already_running
from cluster.launch.startup import await_start
from cluster.run.config import RunReference
from shard.machine import COORDINATOR
from shard.region_map import Rect

# The status of a world that the first release runs has each Rect pickled under this module's name.
sys.modules.setdefault("shard.regions", sys.modules[Rect.__module__])


class RequestHandler:
    def __init__(self, world: WorldConfig, address: str, channel: Channel) -> None:
        self._world, self._address, self._channel = world, address, channel

    def handle(self, request: ClusterRequest) -> Answer:
        self._seconds = request.seconds
        return Answer(getattr(self, request.verb)(**request.arguments))

    def prepare(self) -> dict[str, Any]:
        """Check that the world can start on this cluster, and change nothing there."""
        if self._is_registered():
            raise already_running(self._world, self._address)
        self._bundle = pack(self._world)
        self._cluster = check_cluster(self._seconds)
        return {}

    def up(self, run: str) -> dict[str, Any]:
        if not registry.claim(self._world, run, self._bundle.version):
            raise already_running(self._world, self._address)
        try:
            (bundles := registry.ClusterBundles()).put(self._bundle)
            bundles.set_current(self._bundle.version)
            return self._start(run)
        except BaseException:
            if registry.is_open(run):
                remove_world(run)
            raise

    def put(self, version: str, text: str, zip: str) -> dict[str, Any]:
        registry.ClusterBundles().put(Bundle(version, text, archive=base64.b64decode(zip)))
        return {}

    def call_coordinator(self, method: str, **arguments: object) -> dict[str, Any]:
        """Ray takes only keywords for an actor whose class, of another release, it cannot load."""
        world = self._world
        if not self._is_registered():
            raise UserError(
                f"world {world.name!r} is not running on the Ray cluster at {self._address}; "
                f"start it with {world.command('up')}"
            )
        try:
            call = getattr(ray.get_actor(str(COORDINATOR)), method).remote(**arguments)
            return dict(ray.get(call, timeout=self._seconds))
        except (RayError, ValueError):
            raise NotAnswering(
                f"world {world.name!r} is starting, stopping or replacing its coordinator; "
                f"try again in a few seconds, or end it with {world.command('down')}"
            ) from None

    def logs(self, selection: dict[str, Any], positions: dict[str, Any]) -> dict[str, Any]:
        return gather(self._world.name, selection, positions, self._seconds)

    def down(self) -> dict[str, Any]:
        if not self._is_registered() or (entry := registry.read()) is None:
            return {"stopped": False, "late": [], "silent": []}
        self._channel.send(Progress("saving the world"))
        late = save()
        return {"stopped": True, "late": late, "silent": remove_world(entry.run)}

    def _start(self, run: str) -> dict[str, Any]:
        log = node_log(self._world.name)
        reference = RunReference(
            run, secrets.token_bytes(32), load_policy(self._world), self._cluster
        )
        coordinator = CoordinatorHandle(reference, log)

        def pause() -> None:
            self._channel.receive(0.1)
            if not self._channel.open or not registry.is_open(run):
                raise UserError("the world was stopped before it was up")

        status = await_start(coordinator.status, pause, self._channel, log)
        return {"status": status, "log": str(log)}

    def _is_registered(self) -> bool:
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
