"""The coordinator's actor. Ray restarts it by constructing it again."""

from functools import partial
from typing import Any

from cluster.actors.loop_thread import ServiceThread
from cluster.actors.pool.ray_pool import RayProcessPool
from cluster.actors.ray_node import node_address, node_id
from cluster.actors.worker_setup import enter_world
from cluster.roles.base import ServiceContext
from cluster.roles.coordinator import CoordinatorService
from cluster.run.config import Plan, Ticket
from shard.machine import COORDINATOR


class CoordinatorActor:
    def __init__(self, plan: Plan | Ticket) -> None:
        plan = enter_world(plan, str(COORDINATOR))
        context = ServiceContext(plan, COORDINATOR, node_address(), node_id=node_id())
        self._thread = ServiceThread(partial(CoordinatorService, context, RayProcessPool(plan)))

    def status(self) -> dict[str, Any]:
        return self._thread.call(self._thread.service.status)

    def command(self, request: dict[str, Any]) -> dict[str, Any]:
        return self._thread.service.obey(request)

    def stop_world(self) -> list[str]:
        """Save it and end its hosts. Return the members that did not confirm in time."""
        return self._thread.wait_for(self._thread.service.stop_world())
