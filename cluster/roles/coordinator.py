"""The process that starts and watches all the others, and answers on the world's metrics port."""

import asyncio
import logging
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cluster.config.ports import port_error
from cluster.coordinator.balancer import Autoscale
from cluster.coordinator.crash_tracker import MEMORY_SECONDS, CrashTracker
from cluster.coordinator.machine import Coordinator, DesiredState
from cluster.coordinator.member_table import MemberSlot, MemberTable, StartMember
from cluster.coordinator.rollout import Rollout
from cluster.coordinator.stats import RECOVERY_SECONDS, CoordinatorStats
from cluster.coordinator.status import describe, describe_maps, targets
from cluster.errors import NotAnswering, UserError
from cluster.metrics.series import API_SERIES, COORDINATOR_SERIES
from cluster.metrics.server import CommandEndpoint
from cluster.roles.base import Appointment, ProcessContext, WorldProcess
from cluster.roles.commands import OperatorCommands
from cluster.roles.key_file_relay import keep_sending, relayed_file
from cluster.roles.process_pool import ProcessPool
from gateway.sessions.tokens import TokenRules
from shard.histogram import Histogram
from shard.machine import Address, Role
from shard.maps import MAIN, Maps, MapSettings
from shard.runtime.crash_marker import CodeRun

if TYPE_CHECKING:
    from cluster.api.server import ApiServer

log = logging.getLogger(__name__)

STOP_SECONDS = {Role.GATEWAY: 10.0, Role.WORKER: 4.0, Role.REGION: 20.0, Role.STORE: 10.0}
"""The time that each role gets to stop. In this order input ends before the last commits."""

SAVING_ROLES = Role.REGION, Role.STORE
"""Nothing is lost if a member of another role fails to stop in time."""

REVIEW_SECONDS = 0.0002
"""For each member. A review looks at every process, so not every heartbeat can have one."""

RESTING_REVIEW_SECONDS = 0.25
"""The least time between reviews while the world matches its goal and no process has failed."""


class CoordinatorProcess(WorldProcess):
    def __init__(self, context: ProcessContext, pool: ProcessPool) -> None:
        super().__init__(context)
        self.endpoint = str(self.links.endpoint)
        self._pool, self._loop = pool, asyncio.get_running_loop()
        self._crashes = CrashTracker(max(MEMORY_SECONDS, 20 * self._config.hang_timeout))
        self._members = MemberTable(self._clock(), self._config.hang_timeout, self.links.route)
        layout = self._world.file.cluster
        autoscale = layout.autoscale and Autoscale(*layout.autoscale)
        min_side, embedded = 2 * layout.handoff_margin + 1, isinstance(self._world.store, Path)
        store = not embedded, 1 if embedded else layout.store_writers or 0
        gateways, affinity = layout.gateways, self._world.file.gateway.uses_affinity
        desired = DesiredState(
            gateways, layout.balance, autoscale, min_side, *store, affinity, layout.task_workers
        )
        self._bundles = context.code.bundles
        rollout = Rollout(self._members, self._bundles.current(), self._record, self._clock())
        self._coordinator = Coordinator(
            self._members, desired, self._world.gateway_url, lambda: pool.spares, rollout
        )
        self._drained: tuple[str, ...] = ()
        self._changing: str | None = None
        self._review_at = 0.0
        file = self._world.file
        sizes = {MAIN.map: (file.world.width, file.world.height, False)}
        sizes |= {name: (m.width, m.height, m.instanced) for name, m in file.maps.items()}
        self._maps = describe_maps(Maps(MapSettings(name, *size) for name, size in sizes.items()))
        self._api: ApiServer | None = None
        self._opened = threading.Event()

    async def open(self) -> None:
        world, port = self._world, self._world.file.metrics.port
        recovery, tick = Histogram(RECOVERY_SECONDS), 1 / world.file.world.tick_rate
        self._members.on_recovery = recovery.observe

        def stats() -> CoordinatorStats:
            return CoordinatorStats(self._coordinator, recovery, self._pool.spares, tick)

        self._export(stats, COORDINATOR_SERIES)
        pages = {"/status": self.status, "/targets": self._targets}
        private = self._config.cluster is None  # otherwise commands come through Ray
        commands = CommandEndpoint(self._config.command_key, self.command) if private else None
        try:
            self._process = self._serve_metrics(port, pages, commands)
        except OSError as error:
            raise port_error(world, "metrics", self._binding.host, port, error) from None
        await self._pool.open(self)
        self._drive(self._coordinator, self._execute_orders)
        self._commands = OperatorCommands(
            self._context, self._coordinator, self._pool, self._clock, self._driver.wake
        )
        if world.file.api.port is not None:
            from cluster.api.server import ApiServer  # only here, for FastAPI's memory

            tokens = self._config.policy.tokens or TokenRules()
            api = self._api = ApiServer(world, tokens, self._commands.operations)
            self._export(lambda: api.stats, API_SERIES)
        if key_file := relayed_file(self._config):
            self._relay = asyncio.create_task(keep_sending(key_file, self._slots, self.links.send))
        log.info("the game's version is %s", self.code_version)
        self._opened.set()

    @property
    def code_version(self) -> str:
        return self._coordinator.rollout.version

    def _record(self, version: str) -> None:
        self._bundles.set_current(version)
        self._crashes.clear()
        self._members.announce_set_aside(())

    def command(self, request: dict[str, Any]) -> dict[str, Any]:
        """Execute an operator's request. Call it from another thread than the event loop's."""
        self._opened.wait()
        try:
            work = self._commands.execute(request)
            return asyncio.run_coroutine_threadsafe(work, self._loop).result()
        except UserError as error:
            return {"refusal": str(error), "passing": isinstance(error, NotAnswering)}
        except Exception as error:
            log.exception("a command failed")
            return {"refusal": f"the command failed: {error!r:.200}; see {self._config.log}"}

    async def stop_world(self) -> list[str]:
        self._members.closing = True
        if self._api is not None:
            await self._api.close()
        late = [at for at, slot in self._slots().items() if slot.state != "running"]
        for role, seconds in STOP_SECONDS.items():
            late += await self._pool.stop(role, seconds)
        await self._pool.end_all()
        return sorted({str(address) for address in late if address.role in SAVING_ROLES})

    def update(self, appointment: Appointment) -> Appointment:
        exists = any(address.role is Role.REGION for address in self._members.slots)
        set_aside, version = tuple(self._crashes.set_aside), self.code_version
        return appointment._replace(set_aside=set_aside, world_exists=exists, code_version=version)

    def member_started(self, appointment: Appointment) -> None:
        if appointment.code_version == self.code_version:
            self._crashes.set_aside.update(dict.fromkeys(appointment.set_aside))
        self._members.member_started(appointment.address, appointment.term, self._clock())

    def member_lost(self, address: Address, term: float, cause: str) -> None:
        self._members.lost(address, term, cause, self._clock())
        if self._opened.is_set():
            self._driver.wake()

    def region_crashed(self, code_run: CodeRun) -> None:
        self._crashes.note_death(code_run, self._clock())
        self._members.announce_set_aside(tuple(self._crashes.set_aside))

    def status(self) -> dict[str, Any]:
        """Any thread may call this."""
        self._opened.wait()
        incomplete = any(slot.state != "running" for slot in self._slots().values())
        addresses, current = self._pool.nodes(), self._coordinator.current
        deploy = self._coordinator.rollout.under_way
        return {
            "world": self._world.name,
            "run": self._config.run_id,
            "started": self._members.world_started,
            "version": self.code_version,
            "deploying": deploy and {"version": deploy.version, "state": deploy.state},
            "metrics": f"http://{self._process.metrics}",
            "api": self._world.api_url(self._process.node),
            "maps": self._maps,
            "spares": self._pool.spares,
            "changing": self._changing,
            "shortage": self._pool.shortage if self._changing or incomplete else None,
            "spare_failure": self._pool.spare_failure,
            "map_version": current.regions.version if current else 0,
            "crowded_region": self._coordinator.balancer.crowded,
            "drained": self._drained,
            "draining": {node: addresses.get(node) for node in self._pool.draining},
            "refused_nodes": self._pool.version_mismatches,
            "set_aside": [str(code_run) for code_run in tuple(self._crashes.set_aside)],
            **describe(self._slots(), self._process, self._world.gateway_url),
        }

    def _execute_orders(self) -> None:
        members, layout, now = self._members, self._world.file.cluster, self._clock()
        if now < self._review_at and self._coordinator.goal_is_stored and not members.orders:
            return
        self._coordinator.note_draining(self._pool.draining, now)
        coordinator, self._changing = self._coordinator, self._coordinator.work_left
        least = 0.0 if self._changing else RESTING_REVIEW_SECONDS
        self._review_at = now + max(least, REVIEW_SECONDS * len(members.slots))
        if coordinator.goal.drained != self._drained:
            self._drained = coordinator.goal.drained
            self._pool.avoid(self._drained)
        orders, members.orders = members.orders, []
        for order in orders:
            if isinstance(order, StartMember):
                self._pool.start_member(*order)
            else:
                self._pool.end_member(*order)
        if members.closing:
            return
        # Until the store has said how many regions there are, the world file is the best guess.
        guess = 0 if members.complete else layout.shards
        spares = max(layout.spares, coordinator.missing_processes)
        self._pool.keep_spares(spares if members.world_started else guess)

    def _targets(self) -> list[dict[str, Any]]:
        self._opened.wait()
        return targets(self._slots(), self._process, self._world.name)

    def _slots(self) -> dict[Address, MemberSlot]:
        """Any thread may call this, because the slots are immutable, and the copy is atomic."""
        return self._members.slots.copy()
