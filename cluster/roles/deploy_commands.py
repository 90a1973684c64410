"""Answers the requests of `worldshard deploy`. Each may be repeated, also to a new coordinator."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any, Literal

from cluster.coordinator.rollout import Deploy, DeployState, Rollout
from cluster.errors import UserError
from cluster.game_code.bundle import Bundles
from cluster.roles.base import until

Step = Literal["begin", "renew", "wait", "confirm", "cancel"]

_WAIT_SECONDS = 1.0


class DeployCommands:
    def __init__(
        self,
        rollout: Rollout,
        bundles: Bundles,
        clock: Callable[[], float],
        wake: Callable[[], None],
    ) -> None:
        self._rollout, self._bundles, self._clock, self._wake = rollout, bundles, clock, wake

    async def execute(self, key: str, version: str, step: Step, reason: str) -> dict[str, Any]:
        """It waits a while for a state that the asker must act on."""
        rollout, deploy = self._rollout, self._rollout.deploy
        if deploy is None or deploy.key != key:
            if step != "begin" or version == rollout.version:
                state = DeployState.DONE if version == rollout.version else DeployState.FAILED
                return {"state": state, "failure": "the coordinator was replaced", "pause": None}
            deploy = self._begin(key, version)
        deploy.asked_at = self._clock()
        if step == "confirm":
            rollout.confirm(self._clock())
        elif step == "cancel":
            rollout.give_up(reason)
        self._wake()

        def is_askers_turn() -> bool:
            return deploy.state in (DeployState.CHECKING, DeployState.DONE, DeployState.FAILED)

        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(until(is_askers_turn, 0.01), _WAIT_SECONDS)
        return {"state": deploy.state, "failure": deploy.failure, "pause": deploy.pause}

    def _begin(self, key: str, version: str) -> Deploy:
        if other := self._rollout.under_way:
            raise UserError(f"version {other.version} is being deployed; try again after that")
        self._bundles.keep_only({self._rollout.version, version})
        return self._rollout.begin(key, version, self._clock())
