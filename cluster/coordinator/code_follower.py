"""A region's or a worker's side of a deploy: carries out the coordinator's orders."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from cluster.coordinator.messages import CodeOrder, CodeReport, DeployStep
from cluster.errors import UserError

if TYPE_CHECKING:
    from shard.game.code import GameCode  # a gateway imports this module, and no Numba

Load = Callable[[str], "GameCode"]


class RunsGameCode(Protocol):
    code: "GameCode"
    misfit: str | None
    has_started: bool

    @property
    def paused_after(self) -> int | None: ...

    def check_against(self, code: "GameCode | None") -> None: ...

    def set_paused(self, paused: bool) -> None: ...

    def switch_to(self, code: "GameCode", first_tick: int) -> None: ...


class CodeFollower:
    def __init__(self, machine: RunsGameCode, load: Load, install: Load) -> None:
        """Both return a version's code. `install` also makes it the one that the process runs."""
        self._machine, self._load, self._install = machine, load, install
        self._order = CodeOrder()
        self._problem: str | None = None

    def take(self, order: CodeOrder) -> None:
        machine, last = self._machine, self._order
        if (order.deploy, order.step) <= (last.deploy, last.step):
            return
        self._order = order
        if order.version != machine.code.version:
            machine.switch_to(self._install(order.version), order.first_tick)
        if order.deploy != last.deploy or order.step is DeployStep.RUN:
            self._problem = None
            machine.check_against(self._next_code(order))
        machine.set_paused(order.step is DeployStep.PAUSE)

    def report(self) -> CodeReport:
        machine, order, tick = self._machine, self._order, self._machine.paused_after
        is_done = machine.has_started and (order.step is not DeployStep.PAUSE or tick is not None)
        done = order.step if is_done else None
        return CodeReport(order.deploy, done, tick or 0, self._problem or machine.misfit)

    def _next_code(self, order: CodeOrder) -> "GameCode | None":
        try:
            return self._load(order.next_version) if order.next_version else None
        except UserError as error:
            self._problem = str(error)
            return None
