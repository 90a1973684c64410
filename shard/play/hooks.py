"""Tells entities who has entered and left their views and traps, and whether they are watched.

Hooks run on the difference from what they were last told, which is stored with their effects. So
they stay balanced through handoffs and crashes.
"""

from functools import partial
from operator import methodcaller
from typing import Any

from shard.entities.population import Population
from shard.entities.resident import Resident
from shard.entities.sensors import methods_of
from shard.game import GameError
from shard.game.entity_view import entity_view
from shard.game.handlers import classes_noticed
from shard.messages.border import Readings
from shard.play.handler_runner import HandlerRunner


def tell_readings(runner: HandlerRunner, population: Population) -> None:
    unread, population.sensors.readings = population.sensors.readings, {}
    for entity in sorted(unread):
        if resident := population.residents.get(entity):
            _tell_watched(runner, population, resident)
            for sensor in sorted(unread[entity].inside):
                _tell_sensor(runner, population, resident, sensor, unread[entity])


def _tell_watched(runner: HandlerRunner, population: Population, resident: Resident) -> None:
    watched = runner.surroundings.watched(resident)
    if watched != resident.told_watched and resident.kind.hooks & {"on_watched", "on_unwatched"}:
        resident.told_watched = watched
        population.journal.changed(resident)
        runner.run_hook(resident, methodcaller("on_watched" if watched else "on_unwatched"))


def _tell_sensor(
    runner: HandlerRunner,
    population: Population,
    resident: Resident,
    sensor: int,
    readings: Readings,
) -> None:
    inside, table = readings.inside[sensor], population.table
    told = resident.told.get(sensor, {}) if resident.told else {}
    for entity in [*sorted(told.keys() - inside), *(e for e in inside if e not in told)]:
        enter, leave = methods_of(resident, sensor)
        if resident.id not in population.residents or not (enter or leave):
            return  # an earlier hook has destroyed the entity, or cancelled the trap
        if entity in told:
            destroyed = entity in readings.destroyed.get(sensor, ())
            method, other = leave, _departed(population, entity, told.pop(entity), destroyed)
        else:
            snapshot = readings.entered.get(entity) or table.snapshot(table.last_row_of(entity))
            method, other = enter, runner.surroundings.view_of(entity, snapshot)
            told[entity] = type(other).__name__
        by_sensor = (resident.told or {}) | {sensor: told}
        resident.told = {number: ids for number, ids in by_sensor.items() if ids} or None
        population.journal.changed(resident)
        if method:
            runner.run_hook(resident, partial(_call, method, other))


def _departed(population: Population, entity: int, kind: str, destroyed: bool) -> Any:
    try:
        return entity_view(population.rules.kind_named(kind), entity, None, destroyed=destroyed)
    except GameError:
        return None  # the game no longer has its class, so no hook is for it


def _call(name: str, other: Any, entity: Any) -> None:
    method = getattr(type(entity), name)
    if isinstance(other, classes_noticed(method)):
        method(entity, other)
