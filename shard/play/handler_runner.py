"""Runs each handler or hook in a transaction, and applies the effects of those that return."""

import logging
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from random import Random
from typing import Any, TypeVar

from shard.clock import Moment
from shard.entities.leg import Leg
from shard.entities.population import Population
from shard.entities.resident import Resident, Seat
from shard.entities.sensors import OWN_VIEW
from shard.game import Entity, Game, Player, Refused
from shard.game.game import seal
from shard.game.read_only import changes_undone, running
from shard.game.transaction import NO_TRANSACTION, EntityTransaction, Transaction
from shard.game.walker import on_map, revise_walk
from shard.messages.storage import NOBODY
from shard.play.agenda import Agenda, route_due, timer_due
from shard.play.cameras import Cameras
from shard.play.crash_marker import Cause, CrashMarker
from shard.play.failures import FAILED, with_exception
from shard.play.surroundings import Surroundings
from shard.stats import ShardStats, sampling_weights
from shard.views import cut_to

log = logging.getLogger("worldshard.game")

T = TypeVar("T")


class HandlerFailed(Exception):
    """Game code raised. That has been logged and counted, and its effects are discarded."""

    reason = FAILED
    """For the client that waits. On a local world it names the exception."""


def reason_of(refusal: object) -> str:
    """As text that can be encoded, whatever the game put in it."""
    try:
        return str(refusal)[:1000].encode(errors="replace").decode()
    except Exception:
        log.exception("the reason for a refusal cannot be turned into text")
        return "it was refused"


def _populate(game: Game) -> None:
    """It runs once and on one shard, so what it changes of the game object must not last."""
    with changes_undone():
        game.populate()


class HandlerRunner:
    def __init__(self, population: Population, stats: ShardStats) -> None:
        self.settings = population.settings
        self.game = population.game
        seal(self.game)
        self.timers = Agenda(population.residents, timer_due)
        self.routes = Agenda(
            population.residents, partial(route_due, tick_seconds=self.settings.tick_seconds)
        )
        self.cameras = Cameras(population)
        self.surroundings = Surroundings(population)
        self.destroyed_players: list[Resident] = []
        self.kicked: list[int] = []
        """The players that are to be logged out for a kick."""
        self.on_error: Callable[[Exception], None] | None = None
        self.crash_marker = CrashMarker()
        self._population = population
        self._journal = population.journal
        self._rules = population.rules
        self._stats = stats
        for name in (type(self.game).__name__, *(kind.name for kind in self._rules.kinds)):
            stats.handler_failures[name] = 0  # a series that appears at 1 shows no increase
        self._draws: dict[int, int] = {}
        """By entity: how many of this tick's handlers have asked for randomness."""
        self._weights = sampling_weights()
        self._pending_spawns: deque[Resident] = deque()

    @property
    def moment(self) -> Moment:
        return self._population.moment

    def begin_tick(self) -> None:
        self._draws = {}
        self._weights = sampling_weights()

    def random_for(self, entity: int) -> Random:
        """For one handler. A generator takes 2.5 kB, so none is kept for the next."""
        tick = 0 if entity == NOBODY else self.moment.tick
        earlier = self._draws.get(entity, 0)
        self._draws[entity] = earlier + 1
        return Random(f"{self.settings.seed} {entity} {tick}{f' {earlier}' if earlier else ''}")

    def build(self, entity: Entity, entity_id: int | None = None) -> Resident:
        """A resident as `entity` describes it, which is not in the world yet."""
        if "_blueprint" not in getattr(entity, "__dict__", ()):
            raise TypeError(f"cannot spawn {entity!r}; describe a new one, as in Wolf(at=(1, 2))")
        at, given = vars(entity)["_blueprint"]
        kind = self._rules.kind_named(type(entity).__name__)
        props = kind.defaults | {name: kind.checked(name, value) for name, value in given.items()}
        leg = Leg.standing(*on_map(at, self.settings), self.moment.before)
        entity_id = entity_id or self._journal.new_id()
        resident = Resident(kind.name, props, id=entity_id, kind=kind, packed_leg=leg.pack())
        resident.schema_version = kind.cls.schema_version
        resident.view, resident.owed = kind.cls.first_view, ("on_spawn",)
        if kind.is_player:
            resident.has_world_view = resident.view is None
            resident.view, resident.seat = resident.view or self.settings.view, Seat()
        return resident

    def expect_service(self, kind_name: str, name: str) -> None:
        """Give the store what it needs to make this service, if there is none yet."""
        services, address = self._journal.commit.services, f"{kind_name}:{name}"
        if address not in services:
            kind = self._rules.kind_named(kind_name)
            if not kind.is_service:
                raise TypeError(f"{kind_name} is not a Service")
            new = Resident(kind.name, {"name": name}, owed=("on_spawn",), id=NOBODY, kind=kind)
            new.schema_version = kind.cls.schema_version
            new.props = kind.defaults | new.props
            services[address] = new.to_record(None).state

    def admit(self, resident: Resident) -> None:
        self._population.take_in(resident)
        self.timers.watch(resident)
        self.routes.watch(resident)
        self.cameras.watch(resident)

    def restore(self, resident: Resident, *, announced: bool) -> None:
        """Admit a stored entity, within today's limits. Its last owner may have `announced` it."""
        if resident.has_world_view:
            resident.view = self.settings.view
        elif resident.view is not None and self.settings.max_radius is not None:
            resident.view = cut_to(resident.view, self.settings.max_radius)
        if resident.timers_paused:
            resident.timers_paused = False
            self._journal.changed(resident)
        self.cameras.hold_to_limits(resident)
        self._population.focus.assume_announced(resident, everything=announced)
        self.admit(resident)

    def kick(self, resident: Resident, reason: str) -> None:
        """It is stored with the player, so no handoff or crash before the logout can lose it."""
        if resident.seat is not None:
            resident.seat.kicked = reason_of(reason)
            self.kicked.append(resident.id)
            self._journal.changed(resident)

    def run(self, resident: Resident, code: Callable[[Any], T], sender: int | None = None) -> T:
        """Run `code` with the entity as its argument. It may raise Refused or Failed."""
        self.crash_marker.enter(Cause.ENTITY, resident.id)
        try:
            result = self._run_transaction(resident, code, sender)
        except (Refused, HandlerFailed):
            self.crash_marker.leave()
            raise
        if self._pending_spawns:
            self._apply_spawns()
        self.crash_marker.leave()
        return result

    def run_hook(
        self, resident: Resident, code: Callable[[Any], object], sender: int | None = None
    ) -> None:
        """Run code that nobody waits for."""
        try:
            self.run(resident, code, sender)
        except (Refused, HandlerFailed):
            return

    def run_owed(self, resident: Resident) -> None:
        if resident.owed:
            self.crash_marker.enter(Cause.ENTITY, resident.id)
            self._run_owed_hooks(resident)
            self._apply_spawns()
            self.crash_marker.leave()

    def populate(self) -> bool:
        """Return whether that went well."""
        try:
            self.run_game(_populate)
        except Refused as refusal:
            self._failure(type(self.game).__name__, NOBODY, refusal)
        except HandlerFailed:
            pass
        else:
            return True
        return False

    def try_populate(self) -> None:
        """Run `populate` to no effect, and let whatever it raises escape."""
        self.game._current_transaction = running.transaction = Transaction(self, NOBODY)
        try:
            _populate(self.game)
        finally:
            running.transaction = None

    def run_game(self, code: Callable[[Game], T], seed: int = NOBODY) -> T:
        """Run `code` with the game object as its argument. It may raise Refused or Failed."""
        transaction = self.game._current_transaction = running.transaction = Transaction(
            self, NOBODY, seed
        )
        try:
            result = code(self.game)
        except Refused:
            raise
        except Exception as error:
            raise self._failure(type(self.game).__name__, NOBODY, error) from None
        finally:
            self.game._current_transaction, running.transaction = NO_TRANSACTION, None
        self._journal.commit.sent += transaction.mail
        self._pending_spawns += transaction.spawns
        self._apply_spawns()
        return result

    def new_player(self, entity_id: int, make: Callable[[Game], Player]) -> Resident:
        def build(game: Game) -> Resident:
            player = make(game)
            if not isinstance(player, Player):
                raise TypeError(f"new_player must return a Player, not {player!r}")
            return self.build(player, entity_id)

        resident = self.run_game(build, entity_id)
        self._pending_spawns.append(resident)
        self._apply_spawns()
        return resident

    def _apply_spawns(self) -> None:
        while self._pending_spawns:
            resident = self._pending_spawns.popleft()
            self.admit(resident)
            self._run_owed_hooks(resident)

    def _run_owed_hooks(self, resident: Resident) -> None:
        self._journal.changed(resident)
        while resident.owed and self._population.keeps(resident):
            hook, resident.owed = resident.owed[0], resident.owed[1:]
            if hook in resident.kind.hooks:
                with suppress(Refused, HandlerFailed):
                    self._run_transaction(resident, getattr(resident.kind.cls, hook), None)
            if resident.id not in self._population.residents:
                return

    def _run_transaction(
        self, resident: Resident, code: Callable[[Any], T], sender: int | None
    ) -> T:
        kind, transaction = resident.kind, EntityTransaction(self, resident, sender)
        entity = object.__new__(kind.cls)
        slots = vars(entity)
        slots["_current_transaction"] = running.transaction = transaction
        stats, weight = self._stats, next(self._weights)
        began = stats.stopwatch() if weight else 0.0
        try:
            result = code(entity)
            if transaction.destroyed:
                entity.on_destroy()
            writes = kind.changes(resident, transaction.writes) if transaction.writes else {}
            if (
                "speed" in transaction.writes or "layer" in transaction.writes
            ) and not kind.is_service:
                revise_walk(transaction)
        except Refused:
            raise
        except Exception as error:
            raise self._failure(kind.name, resident.id, error, transaction.handler) from None
        finally:
            slots["_current_transaction"], running.transaction = NO_TRANSACTION, None
            if weight:
                stats.handler_seconds[kind.name] += weight * (stats.stopwatch() - began)
                stats.handler_calls[kind.name] += weight
        self._make_effects(transaction, writes)
        return result

    def _make_effects(self, transaction: EntityTransaction, writes: dict[str, Any]) -> None:
        population, resident = self._population, transaction.resident
        self._journal.commit.sent += transaction.mail
        self._pending_spawns += transaction.spawns
        if transaction.events or transaction.own_events:
            population.emitted(resident, transaction.events, transaction.own_events)
        if transaction.kick is not None and not transaction.destroyed:
            self.kick(resident, transaction.kick)
        senses = transaction.view, transaction.camera, transaction.revealed_to, transaction.traps
        if senses != (resident.view, resident.camera, resident.revealed_to, resident.traps):
            self._change_senses(resident, transaction)
        if writes:
            population.write(resident, writes)
        if "steers_camera" in writes:
            self.cameras.hold_to_limits(resident)
        if transaction.held_events:
            resident.held_events += tuple(transaction.held_events)
        if transaction.motion is not None:
            resident.set_motion(*transaction.motion)
            population.rerouted(resident)
            self.routes.watch(resident)
            if (
                transaction.sender is not None
            ):  # its message is used up, so a crash must keep the walk
                self._journal.changed(resident)
        if transaction.groups != resident.groups:
            resident.groups = transaction.groups
            self._journal.regrouped(resident)
            population.refocused(resident)
        if transaction.timers != resident.timers:
            resident.timers = transaction.timers
            self.timers.watch(resident)
            self._journal.changed(resident)
        resident.numbers_used = transaction.numbers_used
        if (
            transaction.destroyed
        ):  # last, since its place and traits at the end decide who is shown that
            if resident.seat:
                self.destroyed_players.append(resident)
            population.destroy(resident)

    def _change_senses(self, resident: Resident, transaction: EntityTransaction) -> None:
        self._population.focus.before_hiding_changes(resident)
        resident.has_world_view &= transaction.view == resident.view
        resident.steered &= transaction.camera == resident.camera
        resident.view, resident.camera = transaction.view, transaction.camera
        resident.revealed_to, resident.traps = transaction.revealed_to, transaction.traps
        sensors, told = (
            {OWN_VIEW, *(trap.number for trap in transaction.traps)},
            resident.told or {},
        )
        resident.told = {sensor: told[sensor] for sensor in told if sensor in sensors} or None
        self._population.refocused(resident)

    def _failure(
        self, name: str, entity: int, error: Exception, handler: Callable[..., Any] | None = None
    ) -> HandlerFailed:
        self._stats.handler_failures[name] += 1
        who = name if entity == NOBODY else f"{name} {entity}"
        log.error("%s raised on tick %d and was rolled back", who, self.moment.tick, exc_info=error)
        if self.on_error:
            self.on_error(error)
        failed = HandlerFailed()
        if self.settings.local:
            failed.reason = with_exception(error, type(self.game), handler)
        return failed
