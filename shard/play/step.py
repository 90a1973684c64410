"""Step 1 from start to end, in the order in which its parts run."""

import logging
from collections.abc import Callable
from contextlib import suppress

from shard.arrays import unpacked
from shard.border.exchange import COAST_SECONDS
from shard.border.handoff import Arrivals, Incoming
from shard.clock import Moment
from shard.entities.population import Population
from shard.entities.resident import OFF_MAP, Resident, with_timers_paused
from shard.entities.sight import SEEN, Carried
from shard.frames.pacing import Pacer
from shard.game import Game, GameError, Refused
from shard.messages.play import SNAPSHOT
from shard.messages.storage import Mail, Opened
from shard.play.agenda import SLACK
from shard.play.answers import Answers
from shard.play.crash_marker import SET_ASIDE, Cause
from shard.play.handler_runner import HandlerFailed, HandlerRunner
from shard.play.hooks import tell_readings
from shard.play.mail import MailDelivery
from shard.play.players import Players
from shard.play.routes import follow_routes, steer_followers
from shard.play.timers import Timers
from shard.stats import ShardStats

PAUSE_SECONDS = 1.0
"""A longer gap between two ticks is an outage, through which nobody walks."""

log = logging.getLogger("worldshard.shard")


class Play:
    def __init__(
        self, population: Population, pacer: Pacer, stats: ShardStats, opened: Opened
    ) -> None:
        self._pacer = pacer
        self._population = population
        self._stats = stats
        self.runner = HandlerRunner(population, stats)
        self._answers = Answers(self.runner, population)
        self._post = MailDelivery(self.runner, population, self._answers, stats)
        self._timers = Timers(self.runner, population)
        self._stored = [Incoming(record, opened.last_tick, None) for record in opened.residents]
        self._populate = opened.populate
        self.players = Players(self.runner, population, self._answers)
        self.arrivals = Arrivals(opened.last_tick)
        self.inbox: list[Mail] = []
        self.game_calls: list[Callable[[Game], object]] = []
        """For the game object to run in the next tick."""

    def run(self, moment: Moment) -> None:
        population, runner, players = self._population, self.runner, self.players
        gap = moment.before - population.moment.now
        population.begin_tick(moment)
        runner.begin_tick()
        if gap > PAUSE_SECONDS:
            population.resume_after(gap)
            population.journal.delayed_walks()
            players.resume_after(gap)
            self._answers.resume_after(gap)
            runner.routes.watch_all()
        self._adopt()
        players.publish()
        if self._populate:
            self._populate = False
            population.journal.commit.populated = runner.populate()
        while self.game_calls:
            with suppress(Refused, HandlerFailed):
                runner.run_game(self.game_calls.pop(0), seed=-1)
        tell_readings(runner, population)
        players.apply_inputs()
        runner.cameras.apply_settled()
        self._post.deliver(self.inbox)
        self.inbox = []
        self._timers.fire()
        follow_routes(runner, population)
        self._answers.expire()
        players.log_out_absent()
        steer_followers(runner, population)
        players.dismiss_destroyed()
        population.settle()
        players.publish()
        population.choose_departures()

    def _adopt(self) -> None:
        population = self._population
        arrivals = self.arrivals.take(population.moment.tick)
        population.journal.commit.adopted += [incoming.record.id for incoming in arrivals]
        adopted = []
        for place, incoming in enumerate(arrivals + self._stored):
            if not incoming.record.state:
                self.players.logins.expect(incoming.record)
                continue
            arrives = place < len(arrivals)
            # One that arrives was stored as it left. Any other may have run since it was stored.
            last = Moment.of(incoming.tick, population.settings.tick_rate)
            last_run = None if arrives else last.now + SLACK
            try:
                if not self.runner.crash_marker.enter(Cause.ENTITY, incoming.record.id):
                    raise GameError(SET_ASIDE)
                resident = Resident.from_record(incoming.record, population.rules)
                if resident.awaits_login:
                    self.players.logins.expect(incoming.record, resident)
                else:
                    resident.skip_fired_timers(last_run)
                    self._admit(resident, incoming, arrives=arrives)
                    adopted.append((resident, incoming))
            except GameError as error:
                population.set_aside.add(incoming.record.id)
                log.error("entity %d stays in the store, unused: %s", incoming.record.id, error)
                if paused := with_timers_paused(incoming.record, last_run):
                    population.journal.commit.records.append(paused)
            self.runner.crash_marker.leave()
        self._stored, self._stats.set_aside = [], len(population.set_aside)
        for resident, _ in adopted:
            self.runner.run_owed(resident)
        population.place_newcomers()
        for resident, (_, tick, handoff) in adopted:
            if resident.row != OFF_MAP:
                client = population.table.clients[resident.row]
                client["heard"] = tick
                if handoff is not None:
                    client["framed"] = handoff.framed
                    population.table.watched[resident.row] = handoff.watched
                    if handoff.pace is not None:
                        self._pacer.carry(resident.row, handoff.pace)
                    if handoff.readings is not None:
                        population.sensors.readings[resident.id] = handoff.readings
                    seen, in_range = unpacked(handoff.seen, SEEN), unpacked(handoff.in_range, "<i8")
                    population.sight.carried[resident.row] = Carried(seen, in_range)

    def _admit(self, resident: Resident, incoming: Incoming, *, arrives: bool) -> None:
        moment, handoff = self._population.moment, incoming.handoff
        last = Moment.of(incoming.tick, self._population.settings.tick_rate)
        # After an outage it goes on from where it was last seen, and its grace period starts over.
        outage = moment.before - last.now
        if outage > COAST_SECONDS:
            resident.set_motion(resident.leg.delayed(outage), resident.course)
            self._population.journal.walked(resident, moment.now)
            self._population.journal.delayed_walks()
            if resident.seat and resident.seat.leaves_at is not None:
                resident.seat.leaves_at += outage
                self._population.journal.changed(resident)
        logs_in = resident.seat is not None and resident.seat.session < resident.newest_session
        if arrives and not (logs_in or resident.owed):
            self._stats.handoffs_in += 1
            self._stats.handoff_latency.observe(round(moment.now - last.now, 6))
        self.runner.restore(resident, announced=handoff is not None)
        if resident.seat is not None:
            self._population.tombstones.hear_of(resident.seat.tombstones or {})
            resident.seat.tombstones = None
            continues = handoff is not None and handoff.framed != SNAPSHOT
            self._answers.seat(resident, outage if outage > COAST_SECONDS else 0.0)
            self.players.seat(resident, resident.seat, continues=continues)
