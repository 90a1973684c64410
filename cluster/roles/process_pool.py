"""What the coordinator and whatever runs its processes ask of each other."""

from collections.abc import Collection
from typing import Protocol

from shard.machine import Address, Role
from shard.play.crash_marker import CodeRun


class PoolListener(Protocol):
    @property
    def endpoint(self) -> str: ...

    @property
    def quarantined(self) -> tuple[CodeRun, ...]: ...

    @property
    def world_exists(self) -> bool: ...

    def member_started(
        self, address: Address, term: float, quarantined: tuple[CodeRun, ...]
    ) -> None: ...

    def lost(self, address: Address, term: float, cause: str) -> None: ...

    def blame(self, code_run: CodeRun) -> None:
        """A region died while it ran this."""


class ProcessPool(Protocol):
    @property
    def spares(self) -> int:
        """Those that are ready."""

    @property
    def shortage(self) -> str | None:
        """Why some process that is called for cannot be placed, if that is so."""

    @property
    def spare_failure(self) -> str | None:
        """Why the last spare could not start, while spares are lacking."""

    @property
    def draining(self) -> dict[str, float]:
        """The ids of the nodes that Ray is about to end, and the Unix time of each one's end."""

    @property
    def misfits(self) -> list[str]:
        """For each node that runs other versions than the world, a line that says so."""
        return []

    async def open(self, listener: PoolListener) -> None:
        """Report the processes that an earlier coordinator has left as `member_started`."""

    def keep_spares(self, count: int) -> None:
        """Start or end processes, so that there are this many beside those that are called for."""

    def nodes(self) -> dict[str, str]:
        """The address of each living node, by its id."""

    def is_living(self, node: str) -> bool:
        """True for a node that is silent or unfit too, unlike `nodes`."""

    def avoid(self, nodes: Collection[str]) -> None:
        """Start nothing on the nodes with these ids, and end the spares that are there."""

    def start_member(self, address: Address, term: float) -> None: ...

    def end_member(self, address: Address, term: float) -> None: ...

    async def stop(self, role: Role, seconds: float) -> list[Address]:
        """Have the members of a role save what they hold, and return those that were late."""

    async def end_all(self) -> None: ...
