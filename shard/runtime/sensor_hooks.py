"""Runs the hooks for who has entered or left a view or a trap, and for being watched.

Hooks run on the difference between a sensor's reading and what was last reported to them, which is
stored with their effects. So enters and leaves stay balanced through handoffs and crashes. One
that has gone right through a trap enters, in its turn, and leaves at once.
"""

from dataclasses import dataclass

from shard.budget import TickBudget
from shard.entities.next_commit import NextCommit
from shard.entities.owned import EntitiesById, OwnedEntity
from shard.game.transaction import hook
from shard.interest.queries import GameQueries
from shard.interest.sensors import WATCH_HOOKS, Readings, Sensors, methods_of
from shard.runtime.handler_runner import HandlerRunner


@dataclass
class SensorHooks:
    _entities: EntitiesById
    _sensors: Sensors
    _queries: GameQueries
    _runner: HandlerRunner
    _next_commit: NextCommit
    _budget: TickBudget

    def run(self) -> None:
        for entity, readings in self._sensors.unreported():
            if owned := self._entities.get(entity):
                self._report_watched(owned)
                if not all(
                    self._report_sensor(owned, n, readings) for n in sorted(readings.inside)
                ):
                    self._sensors.postpone(entity, readings)
                    return
            if self._budget.is_spent():
                return

    def _report_watched(self, owned: OwnedEntity) -> None:
        watched = self._queries.watched(owned)
        if watched != owned.reported_watched and owned.kind.hooks & WATCH_HOOKS:
            owned.reported_watched = watched
            self._next_commit.store(owned)
            self._runner.run(owned, hook("on_watched" if watched else "on_unwatched"))

    def _report_sensor(self, owned: OwnedEntity, sensor: int, readings: Readings) -> bool:
        """Return False if the budget has left some hooks waiting."""
        inside, passed = readings.inside[sensor], readings.passed.get(sensor, {})
        known = owned.reported.get(sensor, {}) if owned.reported else {}
        turns = sorted(known.keys() - inside)
        for entity in inside:
            if entity not in known:
                turns += (entity, entity) if entity in passed else (entity,)
        for entity in turns:
            enter, leave = methods_of(owned, sensor)
            if owned.id not in self._entities or not (enter or leave):
                break  # an earlier hook has destroyed the entity, or cancelled the trap
            if self._budget.is_spent():
                return False
            if entity in known:
                destroyed = entity in readings.destroyed.get(sensor, ())
                method, other = leave, self._queries.departed(entity, known.pop(entity), destroyed)
            else:
                if shown := passed.pop(entity, None):
                    inside.remove(entity)  # so it leaves even if the budget ends here
                shown = shown or readings.entered.get(entity)
                method, other = enter, self._queries.view_of(entity, shown)
                known[entity] = type(other).__name__
            by_sensor = (owned.reported or {}) | {sensor: known}
            owned.reported = {number: ids for number, ids in by_sensor.items() if ids} or None
            self._next_commit.store(owned)
            kind = owned.kind
            if method and isinstance(other, kind.hook_classes(getattr(kind.cls, method))):
                self._runner.run(owned, hook(method, other))
        return True
