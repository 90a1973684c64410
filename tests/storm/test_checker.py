"""The checker objects when a part of the product is taken out."""

import ast
import math
import traceback
from itertools import pairwise
from pathlib import Path

import pytest
from msgspec.structs import replace

from cluster.coordinator.member_table import MemberTable
from cluster.simulation import LinkConditions
from cluster.store.logic.calls import new_calls
from cluster.tasks.worker import Worker
from gateway.sessions.channels import GatewayChannels
from gateway.sessions.line_log import LineLog
from shard.border.ghosts import Ghosts
from shard.entities.owned import OwnedEntity
from shard.entities.table import Table
from shard.frames.encoder import FrameEncoder
from shard.frames.surroundings import Surroundings
from shard.game.table_edits import TableEdit
from shard.interest.area_of_interest import AreaOfInterest
from shard.interest.sensors import Sensors
from shard.machine import Role, region_address
from shard.messages.storage import Commit, Committed
from shard.movement.rerouting import Rerouting
from shard.movement.walls import Walls
from shard.players.commands import Commands
from shard.players.connections import Connections
from shard.runtime.effects import Effects
from shard.runtime.mail import MailDelivery
from shard.runtime.timers import Timers
from shard.shard import Phase, Shard
from tests.storm import storm
from tests.storm.checker import violations
from tests.storm.faults import hang
from tests.storm.maps import MapsStorm
from tests.storm.runs import run_seed

REGION = region_address(0)


def no_fencing(patch):
    """Every commit bears the region's newest epoch, so the store cannot tell a zombie's."""
    send, receive, newest = Shard.send, Shard.receive, {}

    def send_as_newest(self, to, message):
        if isinstance(message, Commit):
            key = self._settings.seed, self.number
            newest[key] = max(newest.get(key, 0), self.epoch)
            message = replace(message, epoch=newest[key], acknowledged=None, saw_loss=False)
        send(self, to, message)

    def receive_any_epoch(self, sender, message, now):
        if isinstance(message, Committed):
            message = replace(message, epoch=self.epoch)
        receive(self, sender, message, now)

    patch.setattr(Shard, "send", send_as_newest)
    patch.setattr(Shard, "receive", receive_any_epoch)


def no_commit_before_send(patch):
    """Frames leave as soon as the tick has run, ahead of its commit."""
    start_tick = Shard._start_tick

    def start_and_tell(self, region, tick):
        start_tick(self, region, tick)
        self._outbox += region.tell_neighbours(Committed(self.epoch, tick, 0.0, [], []))
        self._outbox += region.tell_clients()

    def take_answer(self, sender, message, now):
        answers = isinstance(message, Committed) and self.phase is Phase.COMMITTING
        if answers and (message.epoch, message.tick) == (self.epoch, self.tick):
            self._clock.observe(message.world_time, self._first_asked, now)
            self.region.tell_neighbours(message)
            self._end_tick(now)
        else:
            receive(self, sender, message, now)

    receive = Shard.receive
    patch.setattr(Shard, "_start_tick", start_and_tell)
    patch.setattr(Shard, "receive", take_answer)


def no_command_deduplication(patch):
    apply = Commands._apply

    def apply_all(self, owned, session, batch):
        if batch.inputs:
            session.applied = batch.inputs[0].number - 1
        return apply(self, owned, session, batch)

    patch.setattr(Commands, "_apply", apply_all)


def mail_delivered_twice(patch):
    deliver = MailDelivery.deliver
    patch.setattr(MailDelivery, "deliver", lambda self, inbox: deliver(self, inbox + inbox[:1]))


def timers_not_handed_off(patch):
    def drop_single_timers(self, owned, new_owner):
        if new_owner is not None:
            owned.timers = tuple(timer for timer in owned.timers if timer.period)

    patch.setattr(Timers, "save", drop_single_timers)


def hooks_not_handed_off(patch):
    def forget_reported(self, owned, new_owner):
        if new_owner is not None:
            owned.reported = None

    patch.setattr(Sensors, "save", forget_reported)


def players_run_before_their_login(patch):
    patch.setattr(OwnedEntity, "awaits_login", False)


def kicks_wait_for_the_end_of_the_tick(patch):
    kick, log_out_absent, delayed = Effects.kick, Connections.log_out_absent, []

    def kick_and_log_out(self):
        while delayed:
            kick(*delayed.pop())
        log_out_absent(self)

    patch.setattr(Effects, "kick", lambda *arguments: delayed.append(arguments))
    patch.setattr(Connections, "log_out_absent", kick_and_log_out)


def firings_forgotten_in_a_crash(patch):
    patch.setattr(OwnedEntity, "skip_fired_timers", lambda self, last_run: None)


def firings_skipped_while_away(patch):
    restore = Timers.restore

    def skip_and_restore(self, owned, adoption):
        restore(self, owned, adoption._replace(last_run=self._time.before))

    patch.setattr(Timers, "restore", skip_and_restore)


def walks_never_stored(patch):
    patch.setattr("shard.entities.next_commit.WALK_SAVED_WITHIN", math.inf)


def ghosts_never_hidden(patch):
    patch.setattr(Ghosts, "_set_visibility", lambda self, row, visibility: None)


def repeated_lines_are_taken(patch):
    take = LineLog.take
    patch.setattr(LineLog, "take", lambda self, *batch: (self._taken.clear(), take(self, *batch)))


def gateways_keep_old_subscriptions(patch):
    subscribe = GatewayChannels.subscribe

    def add(self, session, channels):
        subscribe(self, session, channels and session.channels | channels)

    patch.setattr(GatewayChannels, "subscribe", add)


def a_new_key_for_each_try(patch):
    begin = Worker._begin

    def begin_with_another_key(self, attempt, now):
        begin(self, replace(attempt, key=f"{attempt.key} {attempt.failures}"), now)
        running = self._running[attempt.number]
        self._running[attempt.number] = running._replace(attempt=attempt)

    patch.setattr(Worker, "_begin", begin_with_another_key)


def repeated_calls_are_sent(patch):
    def all_calls(plan, calls, time):
        new_calls(plan, calls, time)
        return [call.mail for call in calls]

    patch.setattr("cluster.store.logic.commit.new_calls", all_calls)


def edits_follow_a_state_that_has_them(patch):
    patch.setattr(FrameEncoder, "_is_up_to_date", lambda self, watchers, rows: watchers < 0)


def rows_not_rolled_back(patch):
    patch.setattr(TableEdit, "roll_back", lambda self: None)


def long_wait_for_neighbours(patch):
    patch.setattr("shard.shard.BORDER_TIMEOUT", 5)


@pytest.mark.parametrize(
    ("sabotage", "checks"),
    [
        pytest.param(no_fencing, {"one_owner"}, marks=pytest.mark.long),
        pytest.param(no_commit_before_send, {"what_was_seen_holds"}, marks=pytest.mark.long),
        (no_command_deduplication, {"commands_once_and_in_order"}),
        (mail_delivered_twice, {"messages_once_and_in_order", "totals_unchanged"}),
        pytest.param(timers_not_handed_off, {"timers_once"}, marks=pytest.mark.long),
        (hooks_not_handed_off, {"hooks_balanced"}),
        (players_run_before_their_login, {"players_run_only_while_logged_in"}),
        (kicks_wait_for_the_end_of_the_tick, {"no_input_after_a_kick"}),
        (firings_forgotten_in_a_crash, {"repeating_timers_once_a_period"}),
        (firings_skipped_while_away, {"repeating_timers_once_a_period"}),
        pytest.param(walks_never_stored, {"walks_rewind_a_second_at_most"}, marks=pytest.mark.long),
        (ghosts_never_hidden, {"nothing_hidden_sent", "views_healed"}),
        (repeated_lines_are_taken, {"lines_committed_once_and_in_order"}),
        (gateways_keep_old_subscriptions, {"lines_only_for_subscribers"}),
        (a_new_key_for_each_try, {"one_charge_and_one_item"}),
        (repeated_calls_are_sent, {"calls_once_and_as_their_receipts_say"}),
        pytest.param(
            edits_follow_a_state_that_has_them, {"bags_follow_the_log"}, marks=pytest.mark.long
        ),
        (rows_not_rolled_back, {"tables_follow_the_log"}),
        (long_wait_for_neighbours, {"faults_stay_local"}),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_checker_catches(sabotage, checks, monkeypatch):
    sabotage(monkeypatch)
    monkeypatch.setattr(Shard, "check_invariants", lambda self: None)  # they would fail first
    monkeypatch.setattr(storm, "RECOVERY_SECONDS", 2.0)
    silent = set(checks)
    for seed in range(80):  # which seed shows a fault shifts with the product
        silent -= run_seed(seed).violations.keys()
        if not silent:
            break

    assert not silent


def reraise(self, error):
    """The game's `swing` may notice a sabotage first, and name no cause."""
    if all(frame.name != "swing" for frame in traceback.extract_tb(error.__traceback__)):
        raise error


def without(part, method):
    return lambda patch: patch.setattr(part, method, lambda *_: None)


@pytest.mark.parametrize(
    ("sabotage", "complaint"),
    [
        (mail_delivered_twice, "mail was delivered twice"),
        (without(Timers, "restore"), "are not scheduled"),
        (without(Table, "set_leg"), "is shown off its leg"),
        (without(Table, "remove"), "not the owned entities"),
        (without(Connections, "restore"), "would never"),
        (without(Table, "set_states"), "is shown stale"),
    ],
    ids=["mail", "timers", "legs", "rows", "sessions", "states"],
)
def test_an_invariant_names_the_cause(sabotage, complaint, monkeypatch):
    sabotage(monkeypatch)
    monkeypatch.setattr(storm.Storm, "_raised", reraise)

    with pytest.raises(AssertionError, match=complaint):
        list(map(run_seed, range(12)))  # not every storm does what the sabotage spoils


@pytest.mark.long
@pytest.mark.parametrize(
    ("sabotage", "check"),
    [
        (without(Walls, "_apply"), "walls_are_as_built"),
        (without(Rerouting, "_plan_again"), "nobody_walks_into_a_wall"),
        (without(Surroundings, "publish"), "clients_have_the_walls"),
        (without(AreaOfInterest, "walls_changed"), "sight_follows_the_doors"),
    ],
    ids=["edits", "walks", "clients", "doors"],
)
def test_the_checker_catches_walls_that_are_ignored(sabotage, check, monkeypatch):
    sabotage(monkeypatch)

    assert any(check in run_seed(seed, kind=MapsStorm).violations for seed in range(20))


def test_nothing_but_the_coordinator_replaces_a_process_that_hangs(monkeypatch):
    monkeypatch.setattr(storm, "FAULTS", {lambda *_: None: 1})
    monkeypatch.setattr(storm, "STORM_TICKS", 5)
    monkeypatch.setattr(storm, "RECOVERY_SECONDS", 4.0)

    class Hanging(storm.Storm):
        def _recover(self):
            hang(self, self.any_process(Role.REGION))
            super()._recover()

    assert run_seed(0, kind=Hanging).violations == {}
    monkeypatch.setattr(MemberTable, "_timeout_for", lambda self, slot: math.inf)
    errors = run_seed(0, kind=Hanging).trace.errors
    assert errors == ["the world never came to rest: a process hangs"]


def test_a_region_may_wait_once_after_a_clock_jump_however_many_commits_are_lost_first(monkeypatch):
    monkeypatch.setattr(storm, "FAULTS", {lambda *_: None: 1})
    waits = []

    class Jumping(storm.Storm):
        def _inject_faults(self):
            self.conditions, dropped = LinkConditions(), []

            def first_copies_are_lost(sender, sent):
                is_commit = sender == REGION and isinstance(sent.message, Commit)
                if not is_commit or len(dropped) == 6 or sent.message.tick in dropped:
                    return True
                dropped.append(sent.message.tick)
                self._link_fault("lost", sender, sent.to)
                return False

            self.network.filters.append(first_copies_are_lost)
            self.recorder.excuse_jump(self.network.processes[REGION])
            self.network.skew(REGION, jump=2.0)
            super()._inject_faults()
            later = (c for c in self.trace.history if c.region == 0 and c.tick > dropped[-1])
            waits.extend(b.time - a.time for a, b in pairwise(later))

    for seed in range(3, 15):  # whether it has to wait depends on the links' delays
        waits.clear()
        outcome = run_seed(seed, kind=Jumping)
        assert outcome.violations == {}
        if long_waits := sum(wait > 2.5 / outcome.trace.tick_rate for wait in waits):
            break

    assert long_waits == 1


def test_the_checker_catches_a_store_that_has_lost_a_player():
    trace = run_seed(0).trace
    richest = max(trace.sessions, key=lambda session: sum(len(c.results) for c in session.calls))
    trace.stored = [entity for entity in trace.stored if entity.id != richest.entity]

    assert {"nothing_lost_or_doubled", "results_hold"} <= violations(trace).keys()


CHECKS = sorted(path.stem for path in Path(__file__).parent.glob("*_checks.py"))


@pytest.mark.parametrize("module", ["checker", "entity_logs", "trace", *CHECKS])
def test_the_checker_imports_nothing_of_the_product(module):
    nodes = list(ast.walk(ast.parse(Path(__file__).with_name(f"{module}.py").read_text())))
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    imported |= {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    allowed = {
        "collections",
        "dataclasses",
        "functools",
        "itertools",
        "math",
        "msgpack",
        "re",
        "typing",
    }

    assert imported <= allowed | {f"tests.storm.{name}" for name in ("entity_logs", *CHECKS)}
