"""Sets aside the game code that was running each time that a region died."""

import logging

from shard.runtime.crash_marker import Cause, CodeRun

log = logging.getLogger(__name__)

MEMORY_SECONDS = 300.0

MAX_CRASHES = 2
"""A message, input or login is set aside once this many regions have died running it."""

MAX_ENTITY_CRASHES = 3
"""An entity is set aside once this many regions have died in its timers and hooks, or once this
many of its messages, inputs and logins are set aside."""


class CrashTracker:
    def __init__(self, memory: float = MEMORY_SECONDS) -> None:
        self._memory = memory
        self.set_aside: dict[CodeRun, None] = {}
        self._deaths: list[tuple[float, CodeRun]] = []

    def note_death(self, code_run: CodeRun, now: float) -> None:
        self._deaths = [death for death in self._deaths if now - death[0] < self._memory]
        self._deaths.append((now, code_run))
        crashes = sum(known == code_run for _, known in self._deaths)
        if crashes >= (MAX_ENTITY_CRASHES if code_run.cause == Cause.ENTITY else MAX_CRASHES):
            self._add(code_run)
            entity = code_run.entity
            runs = sum(other.entity == entity for other in self.set_aside)
            if entity and runs >= MAX_ENTITY_CRASHES:
                self._add(CodeRun(Cause.ENTITY, entity))

    def clear(self) -> None:
        """New code gets a new chance."""
        self.set_aside, self._deaths = {}, []

    def _add(self, code_run: CodeRun) -> None:
        if code_run not in self.set_aside:
            self.set_aside[code_run] = None
            log.error("%s keeps crashing its region, and is set aside", code_run)
