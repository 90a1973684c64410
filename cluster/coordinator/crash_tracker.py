"""Quarantines the game code that was running each time that a region died."""

import logging

from shard.runtime.crash_marker import Cause, CodeRun

log = logging.getLogger(__name__)

MEMORY_SECONDS = 300.0

MAX_CRASHES = 2
"""A message, input or login is quarantined once this many regions have died running it."""

MAX_ENTITY_CRASHES = 3
"""An entity is quarantined once this many regions have died in its timers and hooks, or once this
many of its messages, inputs and logins are quarantined."""


class CrashTracker:
    def __init__(self, memory: float = MEMORY_SECONDS) -> None:
        self._memory = memory
        self.quarantined: dict[CodeRun, None] = {}
        self._deaths: list[tuple[float, CodeRun]] = []

    def note_death(self, code_run: CodeRun, now: float) -> None:
        self._deaths = [death for death in self._deaths if now - death[0] < self._memory]
        self._deaths.append((now, code_run))
        crashes = sum(known == code_run for _, known in self._deaths)
        if crashes >= (MAX_ENTITY_CRASHES if code_run.cause == Cause.ENTITY else MAX_CRASHES):
            self._quarantine(code_run)
            entity = code_run.entity
            runs = sum(other.entity == entity for other in self.quarantined)
            if entity and runs >= MAX_ENTITY_CRASHES:
                self._quarantine(CodeRun(Cause.ENTITY, entity))

    def _quarantine(self, code_run: CodeRun) -> None:
        if code_run not in self.quarantined:
            self.quarantined[code_run] = None
            log.error("%s keeps crashing its region, and is set aside", code_run)
