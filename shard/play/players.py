"""The players of a region: joining, connections, the grace period and logging out."""

import heapq
from collections import defaultdict
from operator import methodcaller

from shard.entities.population import Population
from shard.entities.resident import OFF_MAP, Resident, Seat
from shard.entities.table import NO_GATEWAY
from shard.frames.assembly import last_frame
from shard.game.pending import Caller
from shard.game.values import pack
from shard.messages.play import (
    GATEWAY_SILENCE_SECONDS,
    SNAPSHOT,
    Attach,
    Detach,
    Dismissal,
    Ending,
    InputBatch,
    Inputs,
)
from shard.messages.storage import generation_of
from shard.play.answers import Answers
from shard.play.commands import apply_run
from shard.play.handler_runner import HandlerRunner
from shard.play.logins import LOGIN_SECONDS, PendingLogins
from shard.play.requests import Requests

_LOST = "the world's store has lost its latest changes"


class Players:
    def __init__(self, runner: HandlerRunner, population: Population, answers: Answers) -> None:
        self._runner = runner
        self._answers = answers
        self._generation = generation_of(population.journal.commit.epoch)
        self._population = population
        self._attaches: Requests[Attach] = Requests(lambda attach: (attach.ticket,))
        self._detaches: Requests[Detach] = Requests(lambda detach: (detach.ticket, detach.logout))
        self._runs: Requests[InputBatch] = Requests(
            lambda run: (run.ticket, run.acknowledged, run.inputs[-1].number if run.inputs else 0)
        )
        self.logins = PendingLogins(runner, population)
        self._deadlines: list[tuple[float, int]] = []
        self._gateways_heard: dict[int, float] = {}
        self._unsent = answers.unsent
        """Has each player whose seat has changed, if need be with no result."""
        self._afresh: dict[Resident, bool] = {}
        """Those that are to get a snapshot, and whether their client has had a view before."""
        self.dismissals: defaultdict[int, list[Dismissal]] = defaultdict(list)
        """By gateway, to go out with this tick's frames."""

    def receive(self, gateway: int, inputs: Inputs) -> None:
        now = self._gateways_heard[gateway] = self._population.moment.now
        self._attaches.add(inputs.attaches, gateway, now)
        self._runs.add(inputs.runs, gateway, now)
        self._detaches.add(inputs.detaches, gateway, now)

    def seat(self, resident: Resident, seat: Seat, *, continues: bool) -> None:
        """Take on a player from elsewhere. If it `continues`, its client needs no snapshot."""
        now = self._population.moment.now
        self._unsent[resident] = [entry for _, entry in seat.results]
        if seat.events:
            self._population.emitted(resident, [], list(seat.events))
            seat.events = ()
            self._population.journal.changed(resident)
        if seat.kicked is not None:
            self._runner.kick(resident, seat.kicked)
        if not continues:
            self._afresh[resident] = True
        if resident.newest_session > seat.session:
            seat.gateway, seat.leaves_at = None, now + LOGIN_SECONDS
        if seat.gateway is not None:
            self._gateways_heard[seat.gateway] = now
        elif seat.leaves_at is not None:
            heapq.heappush(self._deadlines, (seat.leaves_at, resident.id))

    def resume_after(self, pause: float) -> None:
        """A pause of the region counts against no grace period, and as no gateway's silence."""
        population = self._population
        self.logins.resume_after(pause)
        self._gateways_heard = dict.fromkeys(self._gateways_heard, population.moment.now)
        self._deadlines = [(deadline + pause, entity) for deadline, entity in self._deadlines]
        for entity in {entity for _, entity in self._deadlines}:
            resident = population.residents.get(entity)
            if resident and resident.seat and resident.seat.leaves_at is not None:
                resident.seat.leaves_at += pause
                population.journal.changed(resident)

    def apply_inputs(self) -> None:
        now = self._population.moment.now
        self.logins.reach_verdicts()
        self._attaches.serve(self._attach, now)
        self._runs.serve(self._run, now)
        self._detaches.serve(self._detach, now)
        self._drop_silent_gateways()

    def _drop_silent_gateways(self) -> None:
        for gateway, heard in list(self._gateways_heard.items()):
            if self._population.moment.before - heard > GATEWAY_SILENCE_SECONDS:
                del self._gateways_heard[gateway]
                for resident in list(self._population.residents.values()):
                    if resident.seat and resident.seat.gateway == gateway:
                        self._disconnect(resident, resident.seat, logout=False)

    def log_out_absent(self) -> None:
        population = self._population
        kicked, self._runner.kicked = self._runner.kicked, []
        for entity in kicked:
            resident = population.residents.get(entity)
            # One that owes hooks leaves on this tick, and takes the kick along.
            if (
                resident
                and (seat := resident.seat)
                and seat.kicked is not None
                and not resident.owed
            ):
                self._see_off(resident, Ending.KICKED, seat.kicked)
                self._log_out(resident, seat)
        self.logins.end_tick()
        while self._deadlines and self._deadlines[0][0] <= population.moment.now:
            deadline, entity = heapq.heappop(self._deadlines)
            resident = population.residents.get(entity)
            if resident and resident.seat and resident.seat.leaves_at == deadline:
                self._log_out(resident, resident.seat)

    def dismiss_destroyed(self) -> None:
        for resident in self._runner.destroyed_players:
            self._see_off(resident, Ending.EXPIRED, "the player was destroyed")
        self._runner.destroyed_players.clear()

    def _see_off(self, resident: Resident, ending: Ending, reason: str = "") -> None:
        """End its session, and give the client the results and events that it is still owed."""
        if (seat := resident.seat) and seat.gateway is not None:
            events = self._population.own_events.get(resident, [])
            results = [entry for _, entry in seat.results]
            frame = last_frame(self._population.moment.tick, seat.applied, events, results)
            dismissal = Dismissal(resident.id, seat.ticket, ending, reason, frame)
            self.dismissals[seat.gateway].append(dismissal)

    def publish(self) -> None:
        """Show changed seats to the frame encoder. A teleport's result waits for its landing."""
        population = self._population
        for resident in list(self._unsent):
            results = self._unsent.pop(resident)
            seat, row = resident.seat, resident.row
            if seat is None or row == OFF_MAP or resident.id not in population.residents:
                continue
            client = population.table.clients[row]
            client["gateway"] = NO_GATEWAY if seat.gateway is None else seat.gateway
            client["ticket"] = seat.ticket
            if resident in self._afresh:
                client["framed"], client["applied"] = SNAPSHOT, 0
                client["recalls"] = self._afresh[resident]
                results = [entry for _, entry in seat.results]
                own = {name: resident.props[name] for name in resident.kind.own}
                population.news.own_changes[row] = [pack((resident.id, own))]
                population.news.results.pop(row, None)
                population.news.views[row] = [population.focus.describe(resident)]
            if resident.id in population.landing:
                self._unsent[resident] = results
                continue
            client["applied"] = seat.applied
            if results:
                population.news.results[row] += results
        self._afresh.clear()

    def _attach(self, attach: Attach, gateway: int) -> bool:
        if attach.entity in self._population.set_aside:
            self._refuse(attach, gateway, "this player cannot be run, and has been set aside")
            return True
        if was_pending := self.logins.is_pending(attach.entity):
            if not self.logins.is_newest(attach.entity, attach.session):
                replaced = Dismissal(attach.entity, attach.ticket, Ending.REPLACED)
                self.dismissals[gateway].append(replaced)
                return True
            if reason := self.logins.let_in(attach.entity, attach.application):
                self._refuse(attach, gateway, reason)
                return True
        resident = self._population.residents.get(attach.entity)
        if resident is None or resident.seat is None:
            return was_pending  # then its `on_spawn` has destroyed it
        seat = resident.seat
        is_old = attach.session < resident.newest_session
        if is_old or attach.ticket < seat.ticket:
            ending = Ending.REPLACED if is_old else Ending.SUPERSEDED
            self.dismissals[gateway].append(Dismissal(resident.id, attach.ticket, ending))
            return True
        if joins := attach.session > seat.session:
            self._see_off(resident, Ending.REPLACED)
            seat = resident.seat = Seat(attach.session, joined=seat.joined, kicked=seat.kicked)
            resident.newest_session = attach.session
            if not was_pending and (
                reason := self.logins.objection(resident.id, attach.application)
            ):
                self._refuse(attach, gateway, reason)
                self._log_out(resident, seat)
                return True
        elif attach.ticket > seat.ticket and seat.generation < self._generation:
            # Only the gateway of its last connection knew which of its calls have been lost.
            lost = Dismissal(resident.id, attach.ticket, Ending.EXPIRED, f"{_LOST}; log in again")
            self.dismissals[gateway].append(lost)
            return True
        elif attach.ticket > seat.ticket and seat.gateway is not None:
            superseded = Dismissal(resident.id, seat.ticket, Ending.SUPERSEDED)
            self.dismissals[seat.gateway].append(superseded)
        returns = seat.gateway is None
        seat.ticket, seat.gateway, seat.leaves_at = attach.ticket, gateway, None
        seat.generation = self._generation
        self._population.journal.changed(resident)
        self._unsent.setdefault(resident, [])
        self._afresh[resident] = not joins
        if joins:
            seat.joined = True
            resident.owed += ("on_join",)
            self._runner.run_owed(resident)
        elif returns:
            self._runner.run_hook(resident, methodcaller("on_reconnect"))
        return True

    def _refuse(self, attach: Attach, gateway: int, reason: str) -> None:
        refusal = Dismissal(attach.entity, attach.ticket, Ending.REFUSED, reason)
        self.dismissals[gateway].append(refusal)

    def _run(self, run: InputBatch, gateway: int) -> bool:
        resident = self._population.residents.get(run.entity)
        if resident is None or resident.seat is None or run.ticket > resident.seat.ticket:
            return False
        if run.ticket < resident.seat.ticket:
            return True
        if resident.owed:
            return False
        self._unsent.setdefault(resident, [])
        if run.awaited or resident.seat.generation != self._generation:
            self._end_lost_calls(resident, resident.seat, run.awaited)
        return apply_run(self._runner, self._population, self._answers, resident, run)

    def _end_lost_calls(self, resident: Resident, seat: Seat, awaited: list[int]) -> None:
        """A call is stored before it is shown as applied, so only the store can have lost one."""
        if seat.generation != self._generation:
            seat.generation = self._generation
            self._population.journal.changed(resident)
        for number in awaited:
            if number > seat.applied:
                seat.applied, call = number, Caller(seat.session, number)
                self._answers.expect(resident, call)
                self._answers.fail(resident, call, "unknown", _LOST)

    def _detach(self, detach: Detach, gateway: int) -> bool:
        if self.logins.is_pending(detach.entity):
            # Nobody can resume before a welcome, so each ticket is a session of its own.
            if self.logins.is_newest(detach.entity, detach.ticket):
                self.logins.turn_away(detach.entity)
            return True
        resident = self._population.residents.get(detach.entity)
        if resident is None or resident.seat is None or resident.owed:
            return False  # no hook may overtake an `on_join` that is to run in another region
        seat = resident.seat
        if resident.newest_session > seat.session:
            return True  # it is here for a newer login
        if detach.ticket == seat.ticket and (seat.gateway is not None or detach.logout):
            self._disconnect(resident, seat, logout=detach.logout)
        return True

    def _disconnect(self, resident: Resident, seat: Seat, *, logout: bool) -> None:
        grace = 0 if logout else self._population.settings.grace
        seat.gateway, seat.leaves_at = None, self._population.moment.now + grace
        heapq.heappush(self._deadlines, (seat.leaves_at, resident.id))
        self._population.journal.changed(resident)
        self._unsent.setdefault(resident, [])
        if not logout:
            self._runner.run_hook(resident, methodcaller("on_disconnect"))

    def _log_out(self, resident: Resident, seat: Seat) -> None:
        population = self._population
        if seat.joined:
            self._runner.run_hook(resident, methodcaller("on_logout"))
        if resident.id in population.residents:
            before = population.moment.before
            resident.set_motion(resident.leg.stopped(before)._replace(start=before), None)
            resident.seat, resident.held_events = Seat(seat.session, seat.ticket), ()
            population.remove(resident)
            population.journal.gave_up(resident.to_record(None))
