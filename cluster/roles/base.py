"""What every process of a world has: a clock, links, metrics and a machine to drive."""

import asyncio
import dataclasses
import gc
import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prometheus_client import REGISTRY

from cluster.coordinator.membership import Membership
from cluster.coordinator.messages import COORDINATOR_MESSAGES, Process, Report
from cluster.errors import UserError
from cluster.links import Driver, Links, start_clock
from cluster.metrics.collector import StatsCollector
from cluster.metrics.series import LINK_SERIES
from cluster.metrics.server import CommandEndpoint, MetricsServer, Pages
from cluster.run.config import Plan
from shard.machine import COORDINATOR, Address, Machine, Role
from shard.messages import WORLD_MESSAGES
from shard.play.crash_marker import CodeRun

log = logging.getLogger(__name__)

COORDINATOR_SECONDS = 10.0
"""The silence after which the store has the coordinator replaced. The others wait for longer."""


@dataclass(frozen=True)
class ServiceContext:
    """Where a service runs."""

    plan: Plan
    address: Address
    node: str
    term: float = 0.0
    crash_marker: Path | None = None
    """Where a region notes what it is running."""
    quarantined: tuple[CodeRun, ...] = ()
    node_id: str = ""
    world_exists: bool = False
    """It has been opened in this run, so a store that lacks it must not make a new one."""


class Unfit(Exception):
    """This process can serve no longer and must be replaced."""


class BaseService(ABC):
    def __init__(self, context: ServiceContext) -> None:
        self._context = context
        self._loop = asyncio.get_running_loop()
        self._world = context.plan.world
        self._clock = start_clock()
        self._registry = REGISTRY  # where a game's own metrics register themselves
        self._binding = context.plan.binding(context.node)
        kinds = WORLD_MESSAGES + COORDINATOR_MESSAGES
        self.links = Links(context.address, context.plan.secret, kinds, self._binding)
        labels = {"world": self._world.name, "member": str(context.address)}
        self._registry.register(StatsCollector(lambda: self.links.stats, LINK_SERIES, labels))

    @abstractmethod
    async def open(self) -> None:
        """Build the machine and start driving it."""

    async def run(self) -> None:
        """Raise when the process must be replaced."""
        await self._driver.ended

    async def close(self) -> None:
        """Return once this process holds nothing that would be lost with it."""
        self._driver.close()

    async def command(self, request: dict[str, Any]) -> dict[str, Any]:
        return {"refusal": "only the coordinator takes commands"}

    def obey(self, request: dict[str, Any]) -> dict[str, Any]:
        """`command`, for any thread but the service's own."""
        try:
            return asyncio.run_coroutine_threadsafe(self.command(request), self._loop).result()
        except UserError as refusal:
            return {"refusal": str(refusal)}
        except Exception as error:
            log.exception("a command failed")
            return {"refusal": f"the command failed: {error!r:.200}; see {self._context.plan.log}"}

    def _serve_metrics(self, port: int, pages: Pages) -> Process:
        """Port 0 takes a free one. On an existing cluster, commands come through Ray instead."""
        context = self._context
        posted = context.address == COORDINATOR and context.plan.site is None
        commands = CommandEndpoint(context.plan.command_key, self.obey) if posted else None

        def serve(port: int) -> str:
            return MetricsServer(self._registry, port, pages, commands, self._binding.host).address

        metrics = serve(port) if port else self._binding.take(serve)
        return Process(
            context.term, context.node, os.getpid(), self.links.endpoint, metrics, context.node_id
        )

    def _drive(self, machine: Machine, after_turn: Callable[[], None] | None = None) -> None:
        # What the imports made is never garbage, and walking it would take several ticks.
        gc.freeze()
        self._driver = Driver(machine, self.links, self._clock, after_turn)


class Member(BaseService):
    _watch: asyncio.Task[None] | None = None

    @classmethod
    def prepare(cls, plan: Plan) -> None:
        """Do the slow part of starting, which a spare does ahead of need."""

    def follow(self, coordinator: str, restart_coordinator: Callable[[], None]) -> None:
        """Report to the coordinator at this endpoint from now on. The other argument may block."""
        self.links.route(COORDINATOR, coordinator)
        self._membership.introduce()
        self._driver.wake()
        if self._watch is not None:
            self._watch.cancel()
        self._watch = asyncio.create_task(self._watch_coordinator(restart_coordinator))

    def _join(self, machine: Machine, report: Callable[[], Report]) -> None:
        process = self._serve_metrics(port=0, pages={})
        self._membership = Membership(machine, process, report, self.links.route)
        self._drive(self._membership)

    async def _watch_coordinator(self, restart: Callable[[], None]) -> None:
        patience = COORDINATOR_SECONDS * (1 if self._context.address.role is Role.STORE else 3)
        await asyncio.sleep(patience)
        while True:
            if self._membership.unanswered_for > patience:
                await asyncio.to_thread(restart)
                await asyncio.sleep(patience)
            await asyncio.sleep(1)


def numeric_fields(stats: Any) -> dict[str, int | float]:
    """The counts of a machine's `stats` dataclass."""
    values = {field.name: getattr(stats, field.name) for field in dataclasses.fields(stats)}
    return {name: value for name, value in values.items() if type(value) in (int, float)}


async def until(condition: Callable[[], object], every: float) -> None:
    while not condition():  # noqa: ASYNC110 - machines have attributes, not events
        await asyncio.sleep(every)
