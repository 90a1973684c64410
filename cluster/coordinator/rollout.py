"""Takes all regions and workers from one version of the game to the next, or none of them.

1. Each region loads the new code, and from then on checks every commit against it.
2. Whoever asked for the deploy checks the store, and confirms. Whatever is stored later, a region
   has checked, so nothing needs checking while the world is paused.
3. Each region pauses after a tick that stores everything, and the workers take no more tasks.
4. The new version is recorded. This one write decides the deploy: a process that starts later, the
   coordinator included, goes by the record.
5. Each switches to the new code, and all regions go on with the same tick.

Until step 4, any failure ends the deploy, and the paused go on as they were.
"""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from msgspec.structs import replace

from cluster.coordinator.member_table import MemberSlot, MemberTable
from cluster.coordinator.messages import CodeOrder, CodeReport, DeployStep
from shard.machine import Address, Role

log = logging.getLogger(__name__)


class DeployState(StrEnum):
    WAITING = "waiting for the regions"
    LOADING = "loading the new code"
    CHECKING = "checking the store"
    PAUSING = "pausing the world"
    STARTING = "starting the new code"
    DONE = "done"
    FAILED = "failed"


LIMITS = {DeployState.WAITING: 30.0, DeployState.LOADING: 330.0, DeployState.PAUSING: 10.0}
"""The seconds that a state may last."""

LEASE_SECONDS = 15.0
"""A deploy that is not confirmed yet is given up if nobody has asked after it for this long."""


@dataclass
class Deploy:
    key: str
    """Chosen by whoever asked for it."""
    version: str
    since: float
    asked_at: float
    state: DeployState = DeployState.WAITING
    failure: str | None = None
    pause: float = 0.0
    """The seconds from the order to pause until every region had run the new code."""
    terms: dict[Address, float] = field(default_factory=dict)
    """The regions' processes that take part."""


class Rollout:
    def __init__(
        self, members: MemberTable, version: str, record: Callable[[str], None], now: float
    ) -> None:
        """`version` is the one that `record` last wrote, where it outlasts this process."""
        self.deploy: Deploy | None = None
        """The latest."""
        self.outcomes = Counter[str]()
        self.last_pause = 0.0
        self._members, self._record = members, record
        self._announce(CodeOrder(version, (now, 0)))

    @property
    def version(self) -> str:
        return self._order.version

    @property
    def under_way(self) -> Deploy | None:
        deploy = self.deploy
        is_over = deploy is None or deploy.state in (DeployState.DONE, DeployState.FAILED)
        return None if is_over else deploy

    def begin(self, key: str, version: str, now: float) -> Deploy:
        assert self.under_way is None
        log.info("deploying version %s in place of %s", version, self.version)
        self.deploy = Deploy(key, version, now, now)
        return self.deploy

    def confirm(self, now: float) -> None:
        """The new code fits what the store had at some moment since the state became CHECKING."""
        if (deploy := self.under_way) and deploy.state is DeployState.CHECKING:
            deploy.state, deploy.since = DeployState.PAUSING, now
            self._announce(replace(self._order, step=DeployStep.PAUSE))

    def give_up(self, reason: str) -> None:
        """It has no effect once the new version is recorded."""
        if (deploy := self.under_way) and deploy.state is not DeployState.STARTING:
            deploy.state, deploy.failure = DeployState.FAILED, reason
            self.outcomes[deploy.state] += 1
            log.warning("version %s is not deployed: %s", deploy.version, reason)
            self._announce(CodeOrder(self.version, self._order.deploy))

    def note_report(self, report: CodeReport | None) -> None:
        """If the clock has been put back, an earlier coordinator's orders would outrank ours."""
        if report and report.deploy > self._order.deploy:
            self._announce(CodeOrder(self.version, (report.deploy[0] + 1, 0)))

    def advance(self, now: float) -> None:
        if (deploy := self.under_way) is None:
            return
        state, late = deploy.state, [*self._late(deploy)]
        if state is not DeployState.STARTING and (failure := self._failure(deploy, late, now)):
            self.give_up(failure)
        elif late or not self._members.complete:
            return
        elif state is DeployState.WAITING:
            deploy.state, deploy.since = DeployState.LOADING, now
            deploy.terms = {at: slot.term for at, slot in self._taking_part()}
            started, count = self._order.deploy
            order = CodeOrder(self.version, (started, count + 1), DeployStep.CHECK, deploy.version)
            self._announce(order)
        elif state is DeployState.LOADING:
            deploy.state, deploy.since = DeployState.CHECKING, now
        elif state is DeployState.PAUSING:
            self._switch(deploy)
        elif state is DeployState.STARTING:
            deploy.state = DeployState.DONE
            deploy.pause = self.last_pause = now - deploy.since
            self.outcomes[deploy.state] += 1
            log.info("version %s runs, after a pause of %.2f s", deploy.version, deploy.pause)

    def _switch(self, deploy: Deploy) -> None:
        try:
            self._record(deploy.version)
        except OSError as error:
            self.give_up(f"its version could not be recorded: {error}")
            return
        first_tick = 1 + max(self._report(slot).last_tick for _, slot in self._taking_part())
        deploy.state = DeployState.STARTING
        self._announce(CodeOrder(deploy.version, self._order.deploy, first_tick=first_tick))

    def _failure(self, deploy: Deploy, late: list[Address], now: float) -> str | None:
        if self._members.closing:
            return "the world is stopping"
        for at, slot in self._taking_part() if deploy.terms else ():
            if at.role is Role.REGION and slot.term != deploy.terms.get(at):
                why = f", since {slot.cause}" if slot.cause else ""
                return f"{at} got a new process meanwhile{why}"
            if problem := self._report(slot).problem:
                return f"in {at}, {problem}"
        if now - deploy.since > (limit := LIMITS.get(deploy.state, math.inf)):
            who = ", ".join(map(str, late[:5])) or "the store"
            return f"it was {deploy.state} for {limit:g} s, and {who} did not get ready"
        if deploy.state is not DeployState.PAUSING and now - deploy.asked_at > LEASE_SECONDS:
            return "the command that asked for it has gone"
        return None

    def _late(self, deploy: Deploy) -> Iterator[Address]:
        for at, slot in self._taking_part():
            if deploy.state is DeployState.WAITING:
                is_late = at.role is Role.REGION and slot.state != "running"
            elif deploy.state is DeployState.STARTING and slot.term != deploy.terms.get(at):
                is_late = False  # a new process has the new code, however long it takes to start
            else:
                is_late = self._report(slot).done is not self._order.step
            if is_late:
                yield at

    def _taking_part(self) -> Iterator[tuple[Address, MemberSlot]]:
        """A worker that has yet to start runs nothing before it has the latest order."""
        for at, slot in self._members.slots.items():
            if at.role is Role.REGION or (at.role is Role.WORKER and slot.started_at < math.inf):
                yield at, slot

    def _report(self, slot: MemberSlot) -> CodeReport:
        code = slot.report and slot.report.code
        return code if code and code.deploy == self._order.deploy else CodeReport()

    def _announce(self, order: CodeOrder) -> None:
        self._order = order
        self._members.announce_code(order)
