"""Fires timers. One that is overdue fires once, and a repeating one keeps its rhythm.

A repeating timer's firing is not stored. A region fires every timer that is due on each tick, so
its last stored tick tells which firings have happened: see `Resident.skip_fired_timers`. That holds
only while the region runs the entity, so the entity is stored whenever that ends: at a handoff or
a logout, when it is set aside, and before the region retires.
"""

from functools import partial
from typing import Any

from shard.entities.population import Population
from shard.entities.resident import Timer
from shard.game.waiting import arguments_for
from shard.play.agenda import SLACK
from shard.play.handler_runner import HandlerRunner


class Timers:
    def __init__(self, runner: HandlerRunner, population: Population) -> None:
        self._runner = runner
        self._population = population
        self._retiring = False
        """The store may pass what is left here to another region at any time, as it has it."""

    def fire(self) -> None:
        runner, population = self._runner, self._population
        now = population.moment.now + SLACK
        self._store_before_retiring()
        for resident in runner.timers.take_due(population.moment.now):
            if resident.owed:
                continue  # it leaves on this tick, for the region that is to run its first hooks
            for timer in sorted((t for t in resident.timers if t.due <= now), key=lambda t: t.due):
                if resident.id not in population.residents or timer not in resident.timers:
                    continue
                resident.timers = tuple(t for t in resident.timers if t is not timer)
                if timer.period is not None:
                    resident.timers += (timer.next_after(now),)
                if timer.period is None or self._retiring:
                    population.journal.changed(resident)
                runner.run_hook(resident, partial(_fire, timer))
            runner.timers.watch(resident)

    def _store_before_retiring(self) -> None:
        population = self._population
        was_retiring, self._retiring = self._retiring, population.territory.vacated
        if self._retiring and not was_retiring:
            for resident in population.residents.values():
                if resident.timers:
                    population.journal.changed(resident)


def _fire(timer: Timer, entity: Any) -> None:
    kind = entity._current_transaction.resident.kind
    handler = kind.method(timer.method)
    handler.call(arguments_for(kind, handler, timer.arguments), entity)
