"""Fires timers. One that is overdue fires once, and a repeating one keeps its rhythm.

A repeating timer's firing is not stored. A region fires every timer that is due on each tick, so
its last stored tick tells which firings have happened: see `StoredState.skip_fired_timers`. That
holds only while the region runs the entity, so the entity is stored whenever that ends: at a
handoff or a logout, when it is set aside, before the region retires, and while a timer that is due
waits for the tick's budget.
"""

import math
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

from shard.budget import TickBudget
from shard.clock import GameTime
from shard.entities.next_commit import NextCommit
from shard.entities.owned import EntitiesById, OwnedEntity, Timer
from shard.entities.parts import Adoption, EntityPart
from shard.entities.schedule import SLACK, Schedule
from shard.runtime.handler_runner import HandlerRunner
from shard.schema.encoding import pack
from shard.schema.stored_calls import arguments_for

_NO_ARGUMENTS = pack({})
_due_time = attrgetter("due")


def next_timer(owned: OwnedEntity) -> float:
    earliest = math.inf
    for timer in owned.timers:
        if timer.due < earliest:
            earliest = timer.due
    return earliest


@dataclass
class Timers(EntityPart):
    _entities: EntitiesById
    _schedule: Schedule
    _runner: HandlerRunner
    _next_commit: NextCommit
    _budget: TickBudget
    _time: GameTime
    _retiring: bool = False

    def fire(self, *, retiring: bool) -> None:
        """A `retiring` region stores each firing, as its entities may be taken at any time."""
        if retiring and not self._retiring:
            for owned in self._entities.values():
                if owned.timers:
                    self._next_commit.store(owned)
        self._retiring, now = retiring, self._time.now + SLACK
        for owned in self._schedule.run_due(now, self._budget):
            # One with pending hooks leaves on this tick, for the region that is to run them.
            if len(owned.timers) == 1 and not owned.pending_hooks:
                self._fire(owned, owned.timers[0], now)
            elif not owned.pending_hooks:
                self._fire_several(owned, now)
            self._schedule.update(owned)
        for owned in self._schedule.postponed:
            self._pause(owned)

    def hold(self) -> None:
        """In place of `fire`, in a tick that runs no game code."""
        for owned in self._entities.values():
            if owned.timers and next_timer(owned) <= self._time.now + SLACK:
                self._pause(owned)

    def _fire_several(self, owned: OwnedEntity, now: float) -> None:
        due = sorted([timer for timer in owned.timers if timer.due <= now], key=_due_time)
        for place, timer in enumerate(due):
            if owned.id in self._entities and timer in owned.timers:
                if place and self._budget.is_spent():
                    self._pause(owned)
                    return
                self._fire(owned, timer, now)

    def _pause(self, owned: OwnedEntity) -> None:
        """Store that its timers have not fired, or a later owner would take it that they had."""
        if not owned.timers_paused and any(timer.period for timer in owned.timers):
            owned.timers_paused = True
            self._next_commit.store(owned)

    def _fire(self, owned: OwnedEntity, timer: Timer, now: float) -> None:
        others = () if len(owned.timers) == 1 else [t for t in owned.timers if t is not timer]
        owned.timers = (*others, timer.next_after(now)) if timer.period else (*others,)
        if timer.period is None or self._retiring or owned.timers_paused:
            owned.timers_paused = False
            self._next_commit.store(owned)
        method = owned.kind.without_arguments.get(timer.method)
        if method is not None and timer.arguments == _NO_ARGUMENTS:
            self._runner.run(owned, method, None, {})
        else:
            self._runner.run(owned, partial(_call, timer))

    def restore(self, owned: OwnedEntity, adoption: Adoption) -> None:
        owned.skip_fired_timers(adoption.last_run)
        if owned.timers_paused:
            owned.timers_paused = False
            self._next_commit.store(owned)
        self._schedule.update(owned)

    def check_invariants(self) -> None:
        self._schedule.check_invariants()


def _call(timer: Timer, entity: Any) -> None:
    kind = entity._current_transaction.owned.kind
    handler = kind.method(timer.method)
    handler.call(arguments_for(kind, handler, timer.arguments), entity)
