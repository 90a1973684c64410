"""The process that keeps all the others, and answers on the world's metrics port."""

import threading
from pathlib import Path
from typing import Any

from cluster.config.ports import port_refusal
from cluster.coordinator.balancer import Autoscale
from cluster.coordinator.crash_tracker import MEMORY_SECONDS, CrashTracker
from cluster.coordinator.machine import Coordinator, DesiredState
from cluster.coordinator.member_table import MemberSlot, MemberTable, StartMember
from cluster.coordinator.stats import RECOVERY_SECONDS, CoordinatorStats
from cluster.coordinator.status import describe, targets
from cluster.errors import UserError
from cluster.metrics.collector import StatsCollector
from cluster.metrics.series import COORDINATOR_SERIES
from cluster.roles.base import BaseService, ServiceContext
from cluster.roles.commands import Commands
from cluster.roles.process_pool import ProcessPool
from shard.histogram import Histogram
from shard.machine import Address, Role
from shard.play.crash_marker import CodeRun

STOP_SECONDS = {Role.GATEWAY: 10.0, Role.REGION: 20.0, Role.STORE: 10.0}
"""In this order: no more input, then the last commits, then the store."""


class CoordinatorService(BaseService):
    def __init__(self, context: ServiceContext, pool: ProcessPool) -> None:
        super().__init__(context)
        self.endpoint = str(self.links.endpoint)
        self._pool = pool
        self._crashes = CrashTracker(max(MEMORY_SECONDS, 20 * context.plan.patience))
        self._members = MemberTable(self._clock(), context.plan.patience, self.links.route)
        layout = self._world.file.cluster
        autoscale = layout.autoscale and Autoscale(*layout.autoscale)
        min_side, embedded = 2 * layout.handoff_margin + 1, isinstance(self._world.store, Path)
        desired = DesiredState(layout.gateways, layout.balance, autoscale, min_side, not embedded)
        self._coordinator = Coordinator(
            self._members, desired, self._world.gateway_url, self._spares
        )
        self._drained: tuple[str, ...] = ()
        self._changing: str | None = None
        self._opened = threading.Event()

    async def open(self) -> None:
        world, port = self._world, self._world.file.metrics.port
        recovery, tick = Histogram(RECOVERY_SECONDS), 1 / world.file.world.tick_rate
        self._members.on_recovery = recovery.observe

        def stats() -> CoordinatorStats:
            return CoordinatorStats(self._coordinator, recovery, self._pool.spares, tick)

        self._registry.register(StatsCollector(stats, COORDINATOR_SERIES, {"world": world.name}))
        pages = {"/status": self.status, "/targets": self._targets}
        try:
            self._process = self._serve_metrics(port, pages)
        except OSError as error:
            raise port_refusal(world, "metrics", self._binding.host, port, error) from None
        await self._pool.open(self)
        self._drive(self._coordinator, self._carry_out_orders)
        self._commands = Commands(
            self._context.plan, self._coordinator, self._pool, self._clock, self._driver.wake
        )
        self._opened.set()

    async def command(self, request: dict[str, Any]) -> dict[str, Any]:
        """An operator's request. The answer has the key "refusal" if it was turned down."""
        try:
            return await self._commands.carry_out(request)
        except UserError as refusal:
            return {"refusal": str(refusal)}

    async def stop_world(self) -> list[str]:
        self._members.closing = True
        late = [at for at, slot in self._slots().items() if slot.state != "running"]
        for role, seconds in STOP_SECONDS.items():
            late += await self._pool.stop(role, seconds)
        await self._pool.end_all()
        return sorted({str(address) for address in late if address.role is not Role.GATEWAY})

    @property
    def quarantined(self) -> tuple[CodeRun, ...]:
        return tuple(self._crashes.quarantined)

    @property
    def world_exists(self) -> bool:
        return any(address.role is Role.REGION for address in self._members.slots)

    def member_started(
        self, address: Address, term: float, quarantined: tuple[CodeRun, ...]
    ) -> None:
        self._crashes.quarantined.update(dict.fromkeys(quarantined))
        self._members.member_started(address, term, self._clock())

    def lost(self, address: Address, term: float, cause: str) -> None:
        self._members.lost(address, term, cause, self._clock())
        if self._opened.is_set():
            self._driver.wake()

    def blame(self, code_run: CodeRun) -> None:
        self._crashes.note_death(code_run, self._clock())
        self._members.quarantine(self.quarantined)

    def status(self) -> dict[str, Any]:
        """For any thread."""
        self._opened.wait()
        wanting = any(slot.state != "running" for slot in self._slots().values())
        addresses = self._pool.nodes()
        return {
            "world": self._world.name,
            "run": self._context.plan.run,
            "started": self._members.world_started,
            "metrics": f"http://{self._process.metrics}",
            "spares": self._pool.spares,
            "changing": self._changing,
            "shortage": self._pool.shortage if self._changing or wanting else None,
            "spare_failure": self._pool.spare_failure,
            "map_version": self._coordinator.current.regions.version
            if self._coordinator.current
            else 0,
            "crowded_region": self._coordinator.balancer.crowded,
            "drained": self._drained,
            "draining": {node: addresses.get(node) for node in self._pool.draining},
            "refused_nodes": self._pool.misfits,
            "set_aside": [str(code_run) for code_run in self.quarantined],
            **describe(self._slots(), self._process, self._world.gateway_url),
        }

    def _carry_out_orders(self) -> None:
        members, layout = self._members, self._world.file.cluster
        self._coordinator.note_draining(self._pool.draining, self._clock())
        coordinator, self._changing = self._coordinator, self._coordinator.work_left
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

    def _spares(self) -> int:
        return self._pool.spares

    def _targets(self) -> list[dict[str, Any]]:
        self._opened.wait()
        return targets(self._slots(), self._process, self._world.name)

    def _slots(self) -> dict[Address, MemberSlot]:
        """For any thread: slots are immutable, and the copy is atomic."""
        return self._members.slots.copy()
