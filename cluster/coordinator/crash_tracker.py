"""Decides what to set aside, from what each region was running when it died."""

import logging
from collections import Counter

from shard.play.crash_marker import Cause, CodeRun

log = logging.getLogger(__name__)

MEMORY_SECONDS = 300.0

STRIKES = 2
"""Deaths in one message, input or login. That is no coincidence."""

ENTITY_STRIKES = 3
"""Deaths in one entity's timers and hooks, or things of one entity that have been set aside."""


class CrashTracker:
    def __init__(self, memory: float = MEMORY_SECONDS) -> None:
        self._memory = memory
        self.quarantined: dict[CodeRun, None] = {}
        self._deaths: list[tuple[float, CodeRun]] = []

    def note_death(self, code_run: CodeRun, now: float) -> None:
        self._deaths = [death for death in self._deaths if now - death[0] < self._memory]
        self._deaths.append((now, code_run))
        strikes = Counter(known for _, known in self._deaths)[code_run]
        if strikes >= (ENTITY_STRIKES if code_run.cause == Cause.ENTITY else STRIKES):
            self._quarantine(code_run)
            entity = code_run.entity
            if (
                entity
                and sum(other.entity == entity for other in self.quarantined) >= ENTITY_STRIKES
            ):
                self._quarantine(CodeRun(Cause.ENTITY, entity))

    def _quarantine(self, code_run: CodeRun) -> None:
        if code_run not in self.quarantined:
            self.quarantined[code_run] = None
            log.error("%s keeps crashing its region, and is set aside", code_run)
