"""A world as seen from outside its actors: one coordinator, which keeps all the others."""

from pathlib import Path
from typing import Any

import ray
from ray.exceptions import ActorDiedError, RayError

from cluster.actors.coordinator import CoordinatorActor
from cluster.actors.pool.host_handle import UNRECORDED
from cluster.errors import UserError
from cluster.run.config import Plan, Ticket
from shard.machine import COORDINATOR

STOP_SECONDS = 50.0

_ACTOR: Any = ray.remote(num_cpus=0, max_restarts=-1)(CoordinatorActor)

_OUTLIVES_ITS_SHELL = {"lifetime": "detached", "resources": {"node:__internal_head__": 0.001}}
"""On the head, without which Ray could not replace anything anyway."""


class Deployment:
    def __init__(self, plan: Plan | Ticket, log: Path) -> None:
        self._plan = plan
        self._log = log
        self.create()

    def create(self) -> None:
        options = {} if self._plan.site is None else _OUTLIVES_ITS_SHELL
        actor = _ACTOR.options(name=str(COORDINATOR), max_concurrency=16, **UNRECORDED, **options)
        self._coordinator = actor.remote(self._plan)

    def status(self) -> dict[str, Any] | None:
        """None if the coordinator does not answer at once. Raise if Ray has given it up."""
        try:
            status: dict[str, Any] = ray.get(self._coordinator.status.remote(), timeout=0.5)
        except ActorDiedError as error:
            ray.kill(self._coordinator)
            last = str(error).strip().splitlines()[-1]
            _, refused, reason = last.partition(f"{UserError.__module__}.{UserError.__name__}: ")
            unforeseen = f"the coordinator could not start: {last}; see {self._log}"
            raise UserError(reason if refused else unforeseen) from None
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
