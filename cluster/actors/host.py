"""The actor that can run any member. Until it is given an address, it is a spare.

It has no coroutine methods, which would make Ray run it as an async actor.
"""

import contextlib
import logging
import signal
import threading
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import ray
from ray.exceptions import ActorDiedError, GetTimeoutError, RayError

from cluster.actors import registry
from cluster.actors.loop_thread import ServiceThread
from cluster.actors.ray_node import (
    living_nodes,
    missing_ray_files,
    node_address,
    node_id,
    run_folder,
)
from cluster.actors.versions import read_versions
from cluster.actors.worker_setup import enter_world, first_alone, hold_store
from cluster.coordinator.messages import COULD_NOT_START
from cluster.errors import UserError
from cluster.logs import name_process
from cluster.operating_system.processes import ProcessId
from cluster.roles.base import Member, ServiceContext
from cluster.roles.crash_marker_file import take_code_run
from cluster.run.config import Plan, Ticket
from shard.machine import COORDINATOR, Address, Role
from shard.play.crash_marker import CodeRun

log = logging.getLogger(__name__)

_COORDINATOR_START_SECONDS = 20.0
"""One that does not answer may be a new one that is still starting."""

_SERVICES = {
    Role.REGION: ("cluster.roles.region", "RegionService"),
    Role.GATEWAY: ("cluster.roles.gateway", "GatewayService"),
    Role.STORE: ("cluster.roles.store", "StoreMember"),
}


class Appointment(NamedTuple):
    address: Address
    term: float
    quarantined: tuple[CodeRun, ...] = ()
    world_exists: bool = False


class HostState(NamedTuple):
    node_id: str
    node: str
    process: ProcessId
    crash_marker: Path
    appointment: Appointment | None
    versions: dict[str, str]


class Host:
    """A method that can fail returns the reason, or None."""

    def __init__(self, plan: Plan | Ticket, name: str) -> None:
        self._plan = enter_world(plan, "spare")
        self._crash_marker = run_folder(plan.run) / f"{name}.crash_marker"
        self._versions = read_versions() if plan.site else {}
        self._appointment: Appointment | None = None
        self._thread: ServiceThread[Member] | None = None
        self._warm = False
        self._busy = threading.Lock()
        self._superseded = threading.Event()

    def live(self) -> None:
        """Returns only to make way for the next call, so its caller learns at once of a death."""
        earlier, self._superseded = self._superseded, threading.Event()
        ours = self._superseded
        earlier.set()
        ours.wait()

    def state(self) -> HostState:
        return HostState(
            node_id(),
            node_address(),
            ProcessId.own(),
            self._crash_marker,
            self._appointment,
            self._versions,
        )

    def missing_ray_files(self) -> list[str]:
        return missing_ray_files()

    def warm_up(self) -> str | None:
        with self._busy:
            try:
                services = [_service(role) for role in _SERVICES]
                with first_alone(self._plan):
                    for service in services:
                        service.prepare(self._plan)
            except Exception as error:
                return self._explain(error)
            self._warm = True
            return None

    def take(self, appointment: Appointment, coordinator: str) -> str | None:
        address, term, quarantined, exists = self._appointment = appointment
        name_process(str(address))
        context = ServiceContext(
            self._plan,
            address,
            node_address(),
            term,
            self._crash_marker,
            quarantined,
            node_id(),
            exists,
        )
        with self._busy:
            try:
                if address.role is Role.STORE:
                    hold_store(self._plan)
                service = _service(address.role)
                if not self._warm:
                    service.prepare(self._plan)
                self._thread = ServiceThread(partial(service, context))
            except Exception as error:
                return self._explain(error)
        self.follow(coordinator)
        return None

    def follow(self, coordinator: str) -> None:
        if thread := self._thread:
            restart = partial(_restart_coordinator, self._plan)
            thread.call(partial(thread.service.follow, coordinator, restart))

    def stop(self) -> None:
        with self._busy:
            if self._thread:
                self._thread.close()

    def _explain(self, error: Exception) -> str:
        where = f"on node {node_address()}, " if self._plan.site else ""
        if isinstance(error, UserError):
            return f"{COULD_NOT_START}{where}{error}"
        log.error("could not start", exc_info=error)
        return f"{COULD_NOT_START}{where}{error!r:.200}; see {self._plan.log}"


def bury(host: HostState) -> CodeRun | None:
    """Call it on the host's node. Ray takes seconds to end a process that does not answer."""
    host.process.send(signal.SIGKILL)
    return take_code_run(host.crash_marker)


def _service(role: Role) -> type[Member]:
    """Imported only now, since a gateway has no use for Numba."""
    module, name = _SERVICES[role]
    service: type[Member] = getattr(import_module(module), name)
    return service


def _restart_coordinator(plan: Plan) -> None:
    """Ray restarts one that has died. This ends one that hangs, and on an existing cluster, where
    there is no supervisor, creates one that Ray has given up."""
    try:
        living_nodes()  # if it is this node that is cut off, the coordinator is not to blame
        coordinator = ray.get_actor(str(COORDINATOR))
        try:
            ray.get(coordinator.status.remote(), timeout=_COORDINATOR_START_SECONDS)
        except GetTimeoutError:
            log.warning("the coordinator does not answer, and is being replaced")
            ray.kill(coordinator, no_restart=False)
    except (ActorDiedError, ValueError):
        from cluster.actors.deployment import Deployment  # which imports this module

        with contextlib.suppress(RayError, ValueError):  # another host was quicker
            if plan.site is not None and registry.is_open(plan.run):
                log.warning("the coordinator is gone, and is being replaced")
                Deployment(plan.portable, plan.log)
    except RayError as error:
        log.debug("no coordinator: %s", error)
