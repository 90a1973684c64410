"""The base classes of the roles. Every process has a clock, links, metrics and a machine."""

import asyncio
import dataclasses
import gc
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from prometheus_client import REGISTRY, CollectorRegistry

from cluster.coordinator.code_follower import CodeFollower
from cluster.coordinator.membership import Membership
from cluster.coordinator.messages import COORDINATOR_MESSAGES, Busy, Process, Report
from cluster.game_code.loader import CodeLoader
from cluster.links.driver import Clock, Driver, start_clock
from cluster.links.sockets import MAX_FILES, Links
from cluster.metrics.collector import StatsCollector
from cluster.metrics.series import LINK_SERIES, Series
from cluster.metrics.server import CommandEndpoint, MetricsServer, Pages
from cluster.roles.watchdog import Watchdog
from cluster.run.config import RunConfig
from gateway.server.quotas import allow_open_files
from shard.machine import COORDINATOR, STORE, Address, Machine
from shard.messages import WORLD_MESSAGES
from shard.runtime.crash_marker import CodeRun
from shard.runtime.time_limit import TimeLimit

COORDINATOR_SECONDS = 10.0
"""The first writer restarts a coordinator that is silent for this long. The others wait longer."""


class Appointment(NamedTuple):
    """The coordinator's order to a process to run the member at `address`."""

    address: Address
    term: float
    set_aside: tuple[CodeRun, ...] = ()
    world_exists: bool = False
    """This run has already opened the world, so a store that lacks it must not make a new one."""
    code_version: str = ""
    """That which `set_aside` is for."""


class ProcessContext(NamedTuple):
    config: RunConfig
    code: CodeLoader
    appointment: Appointment
    node: str
    node_id: str
    crash_marker: Path | None = None
    """The file in which a region notes the game code that it is running."""
    shared_clock: Clock | None = None
    """Given if the whole world is in this process. Durations are then measured by it too."""
    registry: CollectorRegistry = REGISTRY
    """The default one is also where a game's own metrics go."""


class MustRestart(Exception):
    """This process cannot go on, and must be replaced."""


class WorldProcess(ABC):
    def __init__(self, context: ProcessContext) -> None:
        self._context, self._config, self._world = context, context.config, context.config.world
        self._address = context.appointment.address
        self._clock = context.shared_clock or start_clock()
        self._resources = AsyncExitStack()
        self._binding = self._config.binding(context.node)
        allow_open_files(MAX_FILES)
        kinds = WORLD_MESSAGES + COORDINATOR_MESSAGES
        self.links = Links(self._address, self._config.secret, kinds, self._binding)
        self._resources.callback(self.links.close)
        self._export(lambda: self.links.stats, LINK_SERIES, member=str(self._address))

    @abstractmethod
    async def open(self) -> None:
        """Build the machine and start driving it."""

    async def run(self) -> None:
        """Raise when the process must be replaced."""
        await self._driver.ended

    async def close(self) -> None:
        """Return once this process holds nothing that would be lost with it."""
        self._driver.close()

    async def release(self) -> None:
        """Free its sockets and threads, as the end of its process would. It saves nothing."""
        await self._resources.aclose()

    def _export(self, stats: Callable[[], object], series: tuple[Series, ...], **tags: str) -> None:
        labels = {"world": self._world.name, **tags}
        self._context.registry.register(StatsCollector(stats, series, labels))

    def _serve_metrics(
        self, port: int, pages: Pages, commands: CommandEndpoint | None = None
    ) -> Process:
        """Port 0 takes a free port. Return the description of this process for the others."""

        def serve(port: int) -> str:
            server = MetricsServer(
                self._context.registry, port, pages, commands, self._binding.host
            )
            self._resources.callback(server.close)
            return server.address

        metrics = serve(port) if port else self._binding.bind(serve)
        context, term = self._context, self._context.appointment.term
        return Process(
            term, context.node, os.getpid(), self.links.endpoint, metrics, context.node_id
        )

    def _drive(self, machine: Machine, after_turn: Callable[[], None] | None = None) -> None:
        # Objects made by imports never become garbage, and scanning them would take several ticks.
        gc.freeze()
        self._driver = Driver(machine, self.links, self._clock, after_turn)
        self._resources.callback(self._driver.close)


class MemberProcess(WorldProcess):
    """Any process but the coordinator. It sends heartbeats, and learns where its peers are."""

    _watch: asyncio.Task[None] | None = None

    @classmethod
    def prepare(cls, code: CodeLoader) -> None:
        """Do the slow part of starting, which a spare does in advance."""

    def report_to(self, coordinator: str, restart_coordinator: Callable[[], None]) -> None:
        """Report to the coordinator at this endpoint. `restart_coordinator` may block."""
        self.links.route(COORDINATOR, coordinator)
        self._membership.introduce()
        self._driver.wake()
        if self._watch is not None:
            self._watch.cancel()
        self._watch = asyncio.create_task(self._watch_coordinator(restart_coordinator))

    def _drive_member(
        self,
        machine: Machine,
        report: Callable[[], Report],
        after_turn: Callable[[], None] | None = None,
        progress: Callable[[], object] = lambda: None,
        time_limit: TimeLimit | None = None,
        follower: CodeFollower | None = None,
    ) -> None:
        """`progress` and `time_limit` are for the `Watchdog`."""
        process = self._serve_metrics(port=0, pages={})
        self._membership = Membership(
            self._address, machine, process, report, self.links.route, follower
        )
        self._drive(self._membership, after_turn)
        watchdog = Watchdog(
            lambda: self._membership.heartbeats,
            progress,
            partial(self.links.send_from_any_thread, COORDINATOR, Busy(process.term)),
            self._config.hang_timeout,
            time_limit or TimeLimit(math.inf),
            self._clock,
        )
        self._resources.callback(watchdog.close)
        self._resources.callback(lambda: self._watch and self._watch.cancel())

    async def _watch_coordinator(self, restart: Callable[[], None]) -> None:
        timeout = COORDINATOR_SECONDS * (1 if self._address == STORE else 3)
        await asyncio.sleep(timeout)
        while True:
            if self._membership.unanswered_for > timeout:
                await asyncio.to_thread(restart)
                await asyncio.sleep(timeout)
            await asyncio.sleep(max(1.0, timeout - self._membership.unanswered_for))


def numeric_fields(stats: Any) -> dict[str, int | float]:
    """The numbers in a machine's `stats` dataclass."""
    values = {field.name: getattr(stats, field.name) for field in dataclasses.fields(stats)}
    return {name: value for name, value in values.items() if type(value) in (int, float)}


async def until(condition: Callable[[], object], every: float) -> None:
    while not condition():  # noqa: ASYNC110 - machines have attributes, not events
        await asyncio.sleep(every)
