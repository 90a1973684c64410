"""The interface between the coordinator and the pool that starts its processes."""

from collections.abc import Collection
from typing import Protocol

from cluster.roles.base import Appointment
from shard.machine import Address, Role
from shard.runtime.crash_marker import CodeRun


class PoolListener(Protocol):
    endpoint: str

    @property
    def code_version(self) -> str:
        """The version of the game that a spare should have ready."""

    def update(self, appointment: Appointment) -> Appointment:
        """Add what the member must know of the world, just before it starts."""

    def member_started(self, appointment: Appointment) -> None: ...

    def member_lost(self, address: Address, term: float, cause: str) -> None: ...

    def region_crashed(self, code_run: CodeRun) -> None:
        """A region died while it ran this game code."""


class ProcessPool(Protocol):
    @property
    def spares(self) -> int:
        """How many spares are ready."""

    @property
    def shortage(self) -> str | None:
        """Why a process that is needed cannot be placed on any node, if there is one."""

    @property
    def spare_failure(self) -> str | None:
        """Why the last spare could not start, as long as there are too few."""

    @property
    def draining(self) -> dict[str, float]:
        """The ids of the nodes that Ray is about to end, and the Unix time of each one's end."""

    @property
    def version_mismatches(self) -> list[str]:
        """For each node that runs other versions than the world, a line that says so."""

    async def open(self, listener: PoolListener) -> None:
        """Adopt an earlier coordinator's processes, and call `member_started` for each member."""

    def keep_spares(self, count: int) -> None:
        """Start or end processes, until there are this many more than the members need."""

    def nodes(self) -> dict[str, str]:
        """The address of each usable node, by its id."""

    def is_living(self, node: str) -> bool:
        """Unlike `nodes`, this includes a node that is unreachable or has other versions."""

    def avoid(self, nodes: Collection[str]) -> None:
        """Start nothing on the nodes with these ids, and end the spares that are there."""

    def start_member(self, address: Address, term: float) -> None: ...

    def end_member(self, address: Address, term: float) -> None: ...

    async def stop(self, role: Role, seconds: float) -> list[Address]:
        """Have the members of a role save what they hold, and return those that took too long."""

    async def end_all(self) -> None: ...
