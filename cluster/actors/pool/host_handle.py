"""The pool's record of one host."""

import secrets
import time
from dataclasses import dataclass, field
from typing import Any, Self

import ray

from cluster.actors.host import Host, HostState, Restart
from cluster.actors.pool.placement import Placement
from cluster.actors.ray_node import NO_TASK_EVENTS
from cluster.roles.base import Appointment
from cluster.run.config import RunConfig
from shard.machine import Role

PREFIX = "host-"

_THREADS = 8
_HOST: Any = ray.remote(Host)


@dataclass(eq=False)
class HostHandle:
    actor: Any
    placement: Placement
    state: HostState | None = None
    """None until its process has started."""
    appointment: Appointment | None = None
    ready: bool = False
    unschedulable: bool = False
    """Ray has no room for it."""
    investigated: bool = False
    """It is slow to start, and its node has been checked for the cause."""
    placed_at: float = field(default_factory=time.monotonic)

    @classmethod
    def create(cls, config: RunConfig, placement: Placement, restart: Restart) -> Self:
        name = PREFIX + secrets.token_hex(6)
        where = {"num_cpus": 0} if config.cluster is None else placement.options()
        host = _HOST.options(
            name=name, lifetime="detached", max_concurrency=_THREADS, **NO_TASK_EVENTS, **where
        )
        return cls(host.remote(config.portable, name, restart), placement)

    @property
    def node(self) -> str | None:
        """The id of the node that it is on, or is expected on."""
        return self.placement.node if self.state is None else self.state.node_id

    @property
    def role(self) -> Role | None:
        return None if self.appointment is None else self.appointment.address.role
