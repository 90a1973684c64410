"""Turns walkers at their waypoints, and tells them when a walk or a pursuit has ended."""

from operator import methodcaller

from shard.entities.course import Pursuit, Route
from shard.entities.population import Population
from shard.entities.resident import Resident
from shard.entities.walks import awaits_search
from shard.play.agenda import SLACK, route_due
from shard.play.handler_runner import HandlerRunner


def follow_routes(runner: HandlerRunner, population: Population) -> None:
    moment = population.moment
    _serve_searches(runner, population)
    for resident in runner.routes.take_due(moment.now):
        route = resident.own_course
        due = route_due(resident, population.settings.tick_seconds)
        is_due = due <= moment.now + SLACK
        if is_due and isinstance(route, Route) and route.hook and not route.waypoints:
            resident.set_motion(resident.leg.as_of(due), None)
            population.journal.changed(resident)
            runner.run_hook(resident, methodcaller(route.hook))
        if resident.id in population.residents:
            _turn_corners(population, resident)
            runner.routes.watch(resident)


def steer_followers(runner: HandlerRunner, population: Population) -> None:
    outcomes = population.steer_followers()
    for entity in outcomes.lost:
        resident = population.residents[entity]
        assert isinstance(resident.own_course, Pursuit)
        target = resident.own_course.target
        resident.set_motion(resident.leg.stopped(population.moment.before), None)
        population.rerouted(resident)
        population.journal.changed(resident)
        runner.run_hook(resident, methodcaller("on_lost", target))
    for entity in outcomes.cut_off:
        resident = population.residents[entity]
        pursuit = resident.own_course
        assert isinstance(pursuit, Pursuit)
        population.journal.changed(resident)
        if pursuit.no_way:
            method = resident.kind.renamed_methods.get(pursuit.no_way, pursuit.no_way)
            runner.run_hook(resident, methodcaller(method, pursuit.target))


def _serve_searches(runner: HandlerRunner, population: Population) -> None:
    for entity in population.searches.next_in_line():
        resident = population.residents.get(entity)
        if resident and isinstance(order := resident.own_course, Route) and awaits_search(order):
            layer, time = resident.trait("layer"), population.moment.before
            resident.set_motion(*population.walks.plan(resident, layer, resident.leg, order, time))
            population.rerouted(resident)
            runner.routes.watch(resident)


def _turn_corners(population: Population, resident: Resident) -> None:
    while isinstance(route := resident.own_course, Route) and route.waypoints:
        reached = route_due(resident, 0.0)
        if reached > population.moment.now:
            return
        resident.set_motion(*population.walks.turn_corner(resident, route, reached))
        population.rerouted(resident)
