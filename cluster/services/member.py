"""A service that reports to the coordinator and learns from it where its peers are."""

import asyncio
import dataclasses
from collections.abc import Callable
from typing import Any

from cluster.coordinator.membership import Membership
from cluster.coordinator.messages import Report
from cluster.services.plan import Plan
from cluster.services.service import BaseService
from shard.machine import COORDINATOR, Machine, Role

COORDINATOR_SECONDS = 10.0
"""The silence after which the store has the coordinator replaced. The others wait for longer."""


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


def numbers(stats: Any) -> dict[str, int | float]:
    """The counts of a machine's `stats` dataclass."""
    values = {field.name: getattr(stats, field.name) for field in dataclasses.fields(stats)}
    return {name: value for name, value in values.items() if type(value) in (int, float)}
