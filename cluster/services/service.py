"""What every process of a world has: a clock, links, metrics and a machine to drive."""

import asyncio
import gc
import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prometheus_client import REGISTRY

from cluster.coordinator.messages import COORDINATOR_MESSAGES, Process
from cluster.links import Driver, Links, start_clock
from cluster.metrics.collector import StatsCollector
from cluster.metrics.series import LINK_SERIES
from cluster.metrics.server import CommandEndpoint, MetricsServer, Pages
from cluster.refusal import Refusal
from cluster.services.plan import Plan
from shard.machine import COORDINATOR, Address, Machine
from shard.messages import WORLD_MESSAGES
from shard.play.crash_marker import CodeRun

log = logging.getLogger(__name__)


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
        except Refusal as refusal:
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


async def until(condition: Callable[[], object], every: float) -> None:
    while not condition():  # noqa: ASYNC110 - machines have attributes, not events
        await asyncio.sleep(every)
