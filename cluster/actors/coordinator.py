"""The coordinator's actor, and the handle through which it is created, queried and stopped."""

import contextlib
import logging
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import ActorDiedError, GetTimeoutError, RayError

from cluster.actors import registry
from cluster.actors.loop_thread import LoopThread
from cluster.actors.pool.ray_pool import RayProcessPool
from cluster.actors.ray_node import NO_TASK_EVENTS, living_nodes, node_address, node_id
from cluster.actors.worker_setup import bundles_of, set_up_worker
from cluster.errors import UserError
from cluster.game_code.loader import CodeLoader
from cluster.roles.base import Appointment, ProcessContext
from cluster.roles.coordinator import CoordinatorProcess
from cluster.run.config import RunConfig, RunReference
from shard.machine import COORDINATOR

log = logging.getLogger(__name__)

STOP_SECONDS = 50.0

_START_SECONDS = 20.0
"""A coordinator gets this long to answer, since it may be a new one that is still starting."""

_DETACHED_ON_HEAD = {"lifetime": "detached", "resources": {"node:__internal_head__": 0.001}}
"""It runs on the head, because Ray can replace nothing once the head is gone anyway."""


class CoordinatorActor:
    """Ray restarts it by constructing it again."""

    def __init__(self, given: RunReference) -> None:
        config = set_up_worker(given, str(COORDINATOR))
        code = CodeLoader(config.world, bundles_of(config))
        place = node_address(), node_id()
        context = ProcessContext(config, code, Appointment(COORDINATOR, 0.0), *place)
        pool = RayProcessPool(config, _restart_coordinator)
        self._thread = LoopThread(partial(CoordinatorProcess, context, pool))

    def status(self) -> dict[str, Any]:
        return self._thread.call(self._thread.process.status)

    def command(self, request: dict[str, Any]) -> dict[str, Any]:
        return self._thread.process.command(request)

    def stop_world(self) -> list[str]:
        """Save the world and end its hosts. Return the members that did not confirm in time."""
        return self._thread.wait_for(self._thread.process.stop_world())


_ACTOR: Any = ray.remote(num_cpus=0, max_restarts=-1)(CoordinatorActor)


class CoordinatorHandle:
    def __init__(self, config: RunReference, log: Path) -> None:
        self._config = config
        self._log = log
        self.create()

    def create(self) -> None:
        options = {} if self._config.cluster is None else _DETACHED_ON_HEAD
        actor = _ACTOR.options(
            name=str(COORDINATOR), max_concurrency=16, **NO_TASK_EVENTS, **options
        )
        self._coordinator = actor.remote(self._config)

    def status(self) -> dict[str, Any] | None:
        """None if the coordinator does not answer at once. Raise if Ray has given up on it."""
        try:
            status: dict[str, Any] = ray.get(self._coordinator.status.remote(), timeout=0.5)
        except ActorDiedError as error:
            ray.kill(self._coordinator)
            last = str(error).strip().splitlines()[-1]
            _, refused, reason = last.partition(f"{UserError.__module__}.{UserError.__name__}: ")
            unexpected = f"the coordinator could not start: {last}; see {self._log}"
            raise UserError(reason if refused else unexpected) from None
        except RayError:
            return None
        return status

    def stop(self) -> list[str]:
        """Save the world, and return the members that did not confirm in time."""
        call = self._coordinator.stop_world.options(max_task_retries=-1).remote()
        try:
            return list(ray.get(call, timeout=STOP_SECONDS))
        except RayError:
            return [str(COORDINATOR)]


def _restart_coordinator(config: RunConfig) -> None:
    """Hosts call this when the coordinator is silent. Ray restarts only a dead one, so this kills
    one that hangs. On an existing cluster, which has no supervisor, it also replaces one that Ray
    has given up on."""
    try:
        living_nodes()  # blocks if this node is the one that is cut off
        coordinator = ray.get_actor(str(COORDINATOR))
        try:
            ray.get(coordinator.status.remote(), timeout=_START_SECONDS)
        except GetTimeoutError:
            log.warning("the coordinator does not answer, and is being replaced")
            ray.kill(coordinator, no_restart=False)
    except (ActorDiedError, ValueError):
        with contextlib.suppress(RayError, ValueError):  # another host was quicker
            if config.cluster is not None and registry.is_open(config.run_id):
                log.warning("the coordinator is gone, and is being replaced")
                CoordinatorHandle(config.portable, config.log)
    except RayError as error:
        log.debug("no coordinator: %s", error)
