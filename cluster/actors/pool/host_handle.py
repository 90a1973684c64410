"""One host, as the pool knows it."""

import secrets
import time
from dataclasses import dataclass, field
from typing import Any, Self

import ray

from cluster.actors.host import Appointment, Host, HostState
from cluster.actors.pool.placement import Placement
from cluster.run.config import Plan
from shard.machine import Role

PREFIX = "host-"

_THREADS = 8
_HOST: Any = ray.remote(Host)

UNRECORDED = {"enable_task_events": False}
"""Ray's head would otherwise keep a record of each routine call to an actor, and grow."""


@dataclass(eq=False)
class HostHandle:
    actor: Any
    placement: Placement
    state: HostState | None = None
    """None until its process has started."""
    appointment: Appointment | None = None
    ready: bool = False
    starved: bool = False
    """Ray has no room for it."""
    investigated: bool = False
    """It is slow to start, and its node has been checked for the cause."""
    placed_at: float = field(default_factory=time.monotonic)

    @classmethod
    def create(cls, plan: Plan, placement: Placement) -> Self:
        name = PREFIX + secrets.token_hex(6)
        where = {"num_cpus": 0} if plan.site is None else placement.options()
        host = _HOST.options(
            name=name, lifetime="detached", max_concurrency=_THREADS, **UNRECORDED, **where
        )
        return cls(host.remote(plan.portable, name), placement)

    @property
    def node(self) -> str | None:
        """Where it is, or is expected."""
        return self.placement.node if self.state is None else self.state.node_id

    @property
    def role(self) -> Role | None:
        return None if self.appointment is None else self.appointment.address.role
