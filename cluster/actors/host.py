"""A host: the actor that can run any member but the coordinator. Until then it is a spare.

It has no coroutine methods, because they would make Ray run it as an async actor.

`worldshard down` may have to stop the hosts of an earlier release. It calls `state` and `stop`, and
unpickles `HostState` and `Appointment` by their names in this module, so these names must stay.
"""

import logging
import os
import signal
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from cluster.actors.loop_thread import LoopThread
from cluster.actors.ray_node import missing_ray_files, node_address, node_id, run_folder
from cluster.actors.versions import read_versions
from cluster.actors.worker_setup import bundles_of, compile_on_node, lock_store, set_up_worker
from cluster.coordinator.messages import COULD_NOT_START
from cluster.errors import UserError
from cluster.game_code.loader import CodeLoader
from cluster.logs.writing import name_process
from cluster.operating_system.processes import ProcessId
from cluster.roles.base import Appointment, MemberProcess, ProcessContext
from cluster.roles.crash_marker_file import take_code_run
from cluster.run.config import RunConfig, RunReference
from shard.machine import Role
from shard.runtime.crash_marker import CodeRun

log = logging.getLogger(__name__)

_ROLES = {
    Role.REGION: "cluster.roles.region:RegionProcess",
    Role.GATEWAY: "cluster.roles.gateway:GatewayProcess",
    Role.STORE: "cluster.roles.store:StoreProcess",
    Role.WORKER: "cluster.roles.worker:WorkerProcess",
}
"""Each is imported when it is needed, so that a process that is only a gateway loads no Numba."""

Restart = Callable[[RunConfig], None]
"""Restarts the coordinator."""


class HostState(NamedTuple):
    node_id: str
    node: str
    process: ProcessId
    crash_marker: Path
    appointment: Appointment | None
    versions: dict[str, str]


class Host:
    """A method that can fail returns the reason, or None if it succeeded."""

    def __init__(self, config: RunReference, name: str, restart: Restart) -> None:
        self._config = set_up_worker(config, "spare")
        self._code = CodeLoader(self._config.world, bundles_of(self._config))
        self._restart_coordinator = partial(restart, self._config)
        self._crash_marker = run_folder(config.run_id) / f"{name}.crash_marker"
        self._versions = read_versions() if config.cluster else {}
        self._appointment: Appointment | None = None
        self._thread: LoopThread[MemberProcess] | None = None
        self._busy = threading.Lock()
        self._superseded = threading.Event()

    def block(self) -> None:
        """Block until the next call of this, so that the caller sees at once if the host dies."""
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
        """Call it again after a deploy."""
        with self._busy:
            if self._appointment:
                return None
            try:
                classes = [resolve_name(name) for name in _ROLES.values()]
                compile_on_node(self._config)
                for process_class in classes:
                    process_class.prepare(self._code)
            except Exception as error:
                return self._explain(error)
            return None

    def start_member(self, appointment: Appointment, coordinator: str) -> str | None:
        self._appointment, role = appointment, appointment.address.role
        name_process(str(appointment.address))
        place = node_address(), node_id(), self._crash_marker
        context = ProcessContext(self._config, self._code, appointment, *place)
        with self._busy:
            try:
                if role is Role.STORE:
                    lock_store(self._config)
                elif role is Role.REGION:
                    compile_on_node(self._config)
                process_class = resolve_name(_ROLES[role])
                os.chdir(self._config.world.folder)  # that of its version may not last
                process_class.prepare(self._code)
                self._thread = LoopThread(partial(process_class, context))
            except Exception as error:
                return self._explain(error)
        self.report_to(coordinator)
        return None

    def report_to(self, coordinator: str) -> None:
        if thread := self._thread:
            thread.call(partial(thread.process.report_to, coordinator, self._restart_coordinator))

    def stop(self) -> None:
        with self._busy:
            if self._thread:
                self._thread.wait_for(self._thread.process.close())

    def _explain(self, error: Exception) -> str:
        where = f"on node {node_address()}, " if self._config.cluster else ""
        if isinstance(error, UserError):
            return f"{COULD_NOT_START}{where}{error}"
        log.error("could not start", exc_info=error)
        return f"{COULD_NOT_START}{where}{error!r:.200}; see {self._config.log}"


def kill_host(host: HostState) -> CodeRun | None:
    """Call this on the host's node, since Ray takes seconds to end a process that hangs."""
    host.process.send(signal.SIGKILL)
    return take_code_run(host.crash_marker)
