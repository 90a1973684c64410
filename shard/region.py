"""One region: runs its parts in order, for each step of a tick.

`Shard` decides when each step runs. Nothing here waits.
"""

from collections.abc import Iterable

from shard.aoi import Changes
from shard.budget import Queue
from shard.entities.table import GHOST
from shard.game.transaction import hook
from shard.machine import Address, Envelope, Message, gateway_address, region_address
from shard.messages.border import BorderBatch, Handoffs, MailPosted, Resync
from shard.messages.calls import AskExternals, AskOnline, SubmitCall
from shard.messages.operation import Examine
from shard.messages.players import FRAME_HEAD, CheckLogin, Frames, Inputs
from shard.messages.storage import Commit, Committed
from shard.messages.survey import AskReports, AskStoredFacts, AskSurveys
from shard.region_parts import RegionParts

PAUSE_SECONDS = 1.0
"""A longer gap between two ticks is an outage, through which nobody walks."""


class Region(RegionParts):
    def receive(self, sender: Address, message: Message) -> None:
        """Queue a message for the step that needs it."""
        if isinstance(message, (BorderBatch, Resync)):
            self.exchange.receive(sender.number, message)
            return
        self._idle_ticks = min(self._idle_ticks, 0)
        match message:
            case Inputs():
                self._connections.receive(sender.number, message)
                self._commands.receive(sender.number, message)
                self._steering.receive(message)
                self._round_trips.receive(message)
            case Handoffs():
                if self.exchange.receive(sender.number, message):
                    self._handoffs.receive(message)
                    # They wait for the sender's tick, which may be ahead of ours.
                    self._idle_ticks = min(self._idle_ticks, self.time.tick - message.tick)
            case CheckLogin():
                self._logins.receive(sender, message)
            case SubmitCall(call):
                self._calls.submit(call)
            case Examine() | AskOnline() | AskExternals():
                self._examiner.questions.append((sender, message))
            case AskSurveys():
                self._surveyor.ask(sender.number)
            case AskReports() | AskStoredFacts():
                self._reporter.receive(sender, message)

    def simulate(self, tick: int, *, last: bool, only_loads: bool = False) -> Commit:
        """Step 1. Return the commit for step 2. A process's `last` commit stores every walk.

        With `only_loads`, game code waits for the next tick, which will have its ghosts.
        """
        self._stats.begin_phase()
        territory = self.territory
        self.next_commit.stores_every_walk |= last
        has_work = self.game_calls or self.table_loader.has_work
        if self.entities or self.inbox or self._handoffs.stored or has_work:
            self._idle_ticks = min(self._idle_ticks, 0)
        if self._idle_ticks < self._dormant_after:
            self._replies += self._examiner.answers()
            self._begin_tick(tick)
            self._stats.end_phase("handoffs")
            if only_loads:
                self._timers.hold()
                self._movement.turn_due_corners()
            else:
                self._run_game_code()
            self._move_and_publish()
            self.instances.ask_store()
            self.table_loader.end_tick()
            self._stats.end_phase("tables")
        else:
            self._set_tick(tick)
        self.population.export_outsiders(self.teleporting)
        self._stats.end_phase("handoffs")
        commit = self.next_commit.close()
        commit.map_version, commit.settled = territory.newest.version, territory.settled
        self._adopted = commit.adopted
        self._stats.wall_edits += len(commit.walls)
        awaits_logins = bool(commit.hold_mail_for)
        self._idle_ticks = min(self._idle_ticks, 0) if awaits_logins else self._idle_ticks + 1
        self._stats.handoffs_out += len(self.population.departures)
        self._stats.end_phase("commit")
        return commit

    def tell_neighbours(self, committed: Committed) -> list[Envelope]:
        """Step 3: take in the store's answer, and send the border batches and published lines."""
        self._stats.begin_phase()
        self._handoffs.stored, self.inbox = committed.arrivals, committed.mail
        self.table_loader.slices, self.instances.answers = committed.slices, committed.instances
        self.next_commit.draft.followed += self._groups.follow(committed.links, committed.tick)
        if committed.wall_notices:
            self.walls.learn(committed.walls, committed.tick)
            self.next_commit.draft.followed += committed.wall_notices
        if committed.regions is not None:
            self.territory.learn(committed.regions)
        if committed.ids is not None:
            self.next_commit.add_ids(committed.ids)
        batches = self.exchange.batches(self._adopted, self._handoffs.new_owners())
        posted = MailPosted(committed.tick)
        batches += (Envelope(region_address(region), posted) for region in committed.too_early)
        self._stats.end_phase("border")
        return batches + self._channels.publish()

    def tell_clients(self) -> list[Envelope]:
        """Step 5: update the ghosts and the views, and make the frames and the handoffs."""
        stats, updates = self._stats, self._updates
        stats.begin_phase()
        resyncs = self.exchange.mirror()
        self._pursuits.awaits_ghosts = self.exchange.awaits_first_batch
        stats.end_phase("ghosts")
        if self._is_blank():
            stats.ticks += 1
            self._overload.end_tick(self.time.now)
            stats.mirrored_watchers = self.exchange.mirrored_watchers
            return resyncs + self._reporter.reports() + self._surveyor.surveys(self._adopted)
        self._sensors.note_watched(self.exchange.watched_rows(), updates.landed)
        self._hits.record()
        changes = self._removals.update_views(updates.jumped)
        stats.trap_passes += self._sensors.read(changes, self._removals)
        stats.end_phase("views")
        self._replies += self._reporter.reports()
        self._surroundings.publish()
        frames, dismissals = self._encoder.encode(changes), self._connections.dismissals
        self._channels.add_subscriptions(frames)
        for gateway in list(dismissals):
            batch = frames.setdefault(gateway, Frames(self.time.tick, b"", b""))
            batch.dismissals = dismissals.pop(gateway)
        handoffs = self._handoffs.messages()
        self.population.end_tick()
        self.aoi.end_tick()
        self.table.end_tick()
        updates.clear()
        stats.end_phase("frames")

        self._count(changes, frames.values())
        self._overload.end_tick(self.time.now)
        to_gateways = [Envelope(gateway_address(number), batch) for number, batch in frames.items()]
        replies, self._replies = self._replies, []
        return handoffs + to_gateways + replies + resyncs + self._surveyor.surveys(self._adopted)

    def check_invariants(self, commit: Commit) -> None:
        """Call it with what `simulate` has just returned."""
        self.table.check_invariants()
        self.population.check_invariants()
        named = [*(record.id for record in commit.records), *commit.walkers, *commit.destroyed]
        assert len(named) == len(set(named)), "a commit names an entity twice"
        assert len(commit.consumed) == len(set(commit.consumed)), "mail was delivered twice"

    def _is_blank(self) -> bool:
        """Whether it is dormant and has no ghosts, so that step 5 has nothing to show."""
        is_dormant = self._idle_ticks > self._dormant_after
        return is_dormant and not (self.table.row_of or self.table.removed or self.aoi.piled_up)

    def _set_tick(self, tick: int) -> None:
        self.time.set_tick(tick)
        self.territory.begin_tick(tick)
        self._removals.begin_tick(tick)
        self.walls.begin_tick(tick)
        if self.walls.changed:
            self.aoi.walls_changed(self.walls.changed)

    def _begin_tick(self, tick: int) -> None:
        gap, last_tick = self.time.of(tick - 1) - self.time.now, self.time.tick
        self._set_tick(tick)
        self._publisher.begin_tick(landed := self._movement.begin_tick(last_tick))
        self._views.begin_tick(landed)
        self._runner.begin_tick()
        if gap > PAUSE_SECONDS:
            self.population.resume_after(gap)
            last_tick = tick - 1  # nothing has moved in between
        self.table_loader.begin_tick()
        recovered, self._recovered = self._recovered, []
        self._loader.load(self._handoffs.take_arrivals(), recovered)
        self._rerouting.run(last_tick)
        self._clients.publish()

    def _run_game_code(self) -> None:
        runner, connections, end = self._runner, self._connections, self._stats.end_phase
        begin = self._budget.begin
        if self._must_populate:
            self._must_populate = False
            self.next_commit.draft.populated = runner.populate()
        while self.game_calls:
            runner.run_game(self.game_calls.pop(0))
        self._budget.begin_tick()
        begin(Queue.SENSORS)
        self._sensor_hooks.run()
        end("enter and leave hooks")
        self._replies += self._logins.verdicts()
        begin(Queue.LOGINS)
        connections.apply_attaches()
        end("logins and logouts")
        begin(Queue.COMMANDS)
        self._commands.apply()
        end("commands")
        begin(Queue.DISCONNECTIONS)
        connections.apply_detaches(self._commands.postponed)
        self._cameras.apply_settled()
        end("logins and logouts")
        inbox, self.inbox = self.inbox, []
        begin(Queue.MAIL)
        self._calls.deliver(inbox, self._mail.deliver)
        end("mail")
        begin(Queue.TIMERS)
        self._timers.fire(retiring=self.territory.vacated)
        end("timers")
        begin(Queue.INSTANCES)
        self.instances.run()
        begin(Queue.ARRIVALS)
        for owned, name, arguments in self._movement.follow_routes():
            runner.run(owned, hook(name, *arguments))
        end("movement")
        self._answers.expire()
        begin(Queue.LOGOUTS)
        connections.log_out_absent()
        end("logins and logouts")
        self.population.place_new()
        self._movement.apply_changes()
        begin(Queue.FOLLOWERS)
        for owned, name, arguments in self._movement.steer_followers():
            runner.run(owned, hook(name, *arguments))
        connections.dismiss_destroyed()

    def _move_and_publish(self) -> None:
        """Bring the table, which still shows the previous tick, up to what game code has done."""
        self.population.place_new()
        self._movement.apply_changes()
        self._stats.end_phase("movement")
        self._publisher.publish()
        self._views.apply_changes(self.teleporting)
        self._clients.publish()
        self._stats.end_phase("changes")
        self._movement.walk()
        self._history.start_over(self._updates.landed)
        self._stats.end_phase("movement")

    def _count(self, changes: Changes, frames: Iterable[Frames]) -> None:
        stats = self._stats
        stats.ticks += 1
        stats.enters += len(changes.entered)
        stats.leaves += len(changes.left)
        stats.pile_ups += self.aoi.piled_up
        stats.delayed_searches += self._searches.waiting
        stats.entities = len(self.entities)
        stats.ghosts = self.table.count(GHOST)
        stats.players = sum(len(batch.heads) for batch in frames) // FRAME_HEAD.itemsize
        stats.mirrored_watchers = self.exchange.mirrored_watchers
