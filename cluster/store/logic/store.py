"""One writer's side of an open world: answers batches of requests, and settles conflicts."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from cluster.store import limits
from cluster.store import statements as sql
from cluster.store.dropped_mail import DroppedMail
from cluster.store.errors import Outage
from cluster.store.format import Row, with_journals_applied
from cluster.store.interface import Connection, WriteConflict, log
from cluster.store.logic.accounts import Accounts
from cluster.store.logic.answers import Incoming, arrival_of, mail_for
from cluster.store.logic.calls import forget_receipts, look_up
from cluster.store.logic.commit import CommitPlanner, NotOwned, note_commit
from cluster.store.logic.fencing import is_plainly_valid, refusal
from cluster.store.logic.groups import Memberships
from cluster.store.logic.mail import AddressBook, Names, Router
from cluster.store.logic.map_changes import change_map, current_map
from cluster.store.logic.plan import Plan, WorldRow
from cluster.store.logic.region_state import RegionState
from cluster.store.logic.tables import Sweeper, slice_reads, slices_for, slices_in
from cluster.store.logic.tasks import serve_worker
from cluster.store.logic.walls import all_walls, announced_walls
from shard.machine import Message
from shard.messages.calls import FindPlayers, ForgetReceipts, ReadReceipt
from shard.messages.map_changes import AskMap, SetGoal, SetMap
from shard.messages.players import Locate, LoginRequest
from shard.messages.storage import Arrival, Commit, Committed, Fenced, Open, Opened
from shard.messages.tasks import AskTasks
from shard.region_map import RegionMap

REQUESTS = (
    *(Commit, Open, LoginRequest, Locate, AskMap, SetMap, SetGoal),
    *(AskTasks, ReadReceipt, FindPlayers, ForgetReceipts),
)

ATTEMPTS = 6
"""How often a request is planned. After that it goes unanswered, and its sender asks again."""

SORTING_ROUNDS = 4
"""How often mail that cannot be delivered is sent on before the regions are answered anyway."""

IDLE_REGION_SECONDS = 30.0

_REMEMBERED_TARGETS = 100_000

_OWNERSHIP = {
    *(sql.WRITE_LEG, sql.WRITE_STATE, sql.WRITE_ENTITY, sql.GIVE_UP),
    *(sql.ADOPT, sql.NO_ENTITY, sql.TAKE_MAIL, sql.STILL_OWNED),
}
"""The statements that fail for a commit that touches what its region does not own."""


class StoreRequest(NamedTuple):
    region: int
    """The sender of a `Commit` or an `Open`."""
    message: Any


Answers = list[Message | None]
Serve = Callable[[Sequence[StoreRequest], float], Answers]


class Store:
    """For one thread at a time. Any call may raise `Outage` or `LeaseLost`."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.dropped = DroppedMail()
        self._world = WorldRow(connection)
        self._states: dict[int, RegionState] = {}
        self._book = AddressBook()
        self._sweeper = Sweeper()
        self._blocked: set[int] = set()
        """The regions whose commit keeps meeting a lock. Each repeat is tried alone and once,
        because a try holds up this writer's other regions."""
        self._is_stale = False
        self._active: set[int] = set()
        self._swept_at = -math.inf
        self.shared_time: Callable[[float], float] = connection.shared_time
        """Turns this process's time into that of the clock which all writers go by."""

    @property
    def regions(self) -> RegionMap:
        return self._world.regions

    def world_time(self, now: float) -> float:
        return self._world.time(now)

    def forget(self) -> None:
        """Drop all that this writer remembers of the database."""
        self._is_stale = True
        self._states.clear()
        self._book.clear()

    def close(self) -> None:
        self.connection.close()

    def rows(self, table: str) -> Iterator[Row]:
        """A table as a backup would have it. Nothing may write meanwhile."""
        return iter(with_journals_applied(self.connection.rows)(table))

    def arrivals(self, region: int) -> list[Arrival]:
        found = self.connection.run({}, {sql.ARRIVALS: [(region, 1 << 62)]})
        return [arrival_of(row) for row in found[sql.ARRIVALS]]

    def player_named(self, address: str) -> int | None:
        return Names(self._plan(), self._book).player(address)

    def service_named(self, address: str) -> int | None:
        return next((entity for (entity,) in self._plan().read(sql.SERVICE, address)), None)

    def look_up(self, questions: Sequence[ReadReceipt | FindPlayers]) -> Answers:
        plan = self._plan()
        return look_up(plan, Names(plan, self._book), questions)

    def serve(self, requests: Sequence[StoreRequest], now: float) -> Answers:
        """Apply each request whole or not at all, and answer once all are stored.

        Repeating a request changes nothing. An empty batch checks that the store still works, and
        that this process still holds it.
        """
        try:
            if self._is_stale or not requests:
                self._world.refresh()
                self._is_stale = False
            self._forget_idle_regions(requests, now)
            now = self.shared_time(now)
            answers: dict[int, Message | None] = {}
            for serve, places in self._transactions(requests):
                served = self._settle(serve, [requests[place] for place in places], now)
                answers.update(zip(places, served, strict=True))
        except Outage:  # the database that comes back may not be the one that was remembered
            self.forget()
            raise
        return [answers[place] for place in range(len(requests))]

    def open_region(self, region: int, nonce: bytes, now: float) -> Any:
        return self.serve([StoreRequest(region, Open(nonce))], now)[0]

    def commit(self, region: int, commit: Commit, now: float) -> Any:
        return self.serve([StoreRequest(region, commit)], now)[0]

    def login(self, login: LoginRequest, now: float) -> Any:
        return self.serve([StoreRequest(0, login)], now)[0]

    def _plan(self) -> Plan:
        return Plan(self.connection, self._world)

    def _forget_idle_regions(self, requests: Sequence[StoreRequest], now: float) -> None:
        """Such a region has retired, or has gone to another writer."""
        self._active.update(region for region, _ in requests)
        if now - self._swept_at > IDLE_REGION_SECONDS:
            self._states = {r: state for r, state in self._states.items() if r in self._active}
            self._active, self._swept_at = set(), now

    def _transactions(self, requests: Sequence[StoreRequest]) -> list[tuple[Serve, list[int]]]:
        """One commit of each region shares a transaction. So do all logins, and all lookups."""
        rounds: list[dict[int, int]] = []
        logins: list[int] = []
        lookups: list[int] = []
        opens: list[tuple[Serve, list[int]]] = []
        alone: list[tuple[Serve, list[int]]] = []
        for place, (region, message) in enumerate(requests):
            if isinstance(message, Commit) and region in self._blocked:
                alone.append((self._commit, [place]))
            elif isinstance(message, Commit):
                if not rounds or region in rounds[-1]:
                    rounds.append({})
                rounds[-1][region] = place
            elif isinstance(message, LoginRequest | Locate):
                logins.append(place)
            elif isinstance(message, Open):
                opens.append((self._open, [place]))
            elif isinstance(message, ReadReceipt | FindPlayers):
                lookups.append(place)
            elif isinstance(message, AskTasks | ForgetReceipts):
                alone.append((self._tasks_or_receipts, [place]))
            else:
                alone.append((self._map, [place]))
        commits: list[tuple[Serve, list[int]]] = [(self._commit, [*r.values()]) for r in rounds]
        shared: list[tuple[Serve, list[int]]] = [(self._log_in, logins), (self._look_up, lookups)]
        return opens + commits + [each for each in shared if each[1]] + alone

    def _settle(self, serve: Serve, requests: Sequence[StoreRequest], now: float) -> Answers:
        """Serve them together. If that fails, find the request at fault by halves."""
        region, message = requests[0]
        is_fresh = False
        for attempt in range(ATTEMPTS):
            try:
                return serve(requests, now)
            except (WriteConflict, NotOwned, ValueError) as error:
                statement = error.statement if isinstance(error, WriteConflict) else None
                if statement is sql.STILL_SERVICE:
                    self._book.services.clear()
                elif statement in (sql.HOLD_REGION, sql.TAKE_IDS):
                    self._world.refresh()
                elif len(requests) > 1:
                    first, second = requests[: len(requests) // 2], requests[len(requests) // 2 :]
                    return self._settle(serve, first, now) + self._settle(serve, second, now)
                elif isinstance(error, ValueError):
                    return [_unstorable(requests[0], error)]
                elif isinstance(message, Commit):
                    met_a_lock = isinstance(error, WriteConflict) and statement is None
                    if met_a_lock and (attempt or region in self._blocked):
                        self._blocked.add(region)
                        return [None]
                    is_not_owned = isinstance(error, NotOwned) or statement in _OWNERSHIP
                    if is_not_owned and is_fresh:
                        reason = f"region {region} wrote an entity or mail that is not its own"
                        return [Fenced(message.epoch, reason)]
                    if is_fresh := is_not_owned or statement is sql.ADVANCE:
                        self._states.pop(region, None)
        log.warning("a %s met other writers %d times, and waits", type(message).__name__, ATTEMPTS)
        return [None] * len(requests)

    def _commit(self, requests: Sequence[StoreRequest], now: float) -> Answers:
        refusals = {region: self._refusal(region, commit, now) for region, commit in requests}
        commits = {region: commit for region, commit in requests if refusals[region] is None}
        if not commits:
            return list(refusals.values())
        states = self._load(list(commits))
        plan = self._plan()
        planner = CommitPlanner(plan, self._book)
        fresh = {region: c for region, c in commits.items() if c.tick > states[region].tick}
        for commit in fresh.values():
            planner.want(commit)
        planned, ids = [], {}
        for region, commit in commits.items():
            state = states[region]
            # A repeat writes the row too, so that its answer also waits for any standby.
            new = state.tick, state.settled
            if region in fresh:
                new = commit.tick, commit.map_version * commit.settled
                entry = planner.add(state, commit)
                planned.append((state, commit, entry, state.append(plan, entry)))
            plan.write(sql.ADVANCE, region, commit.epoch, state.nonce or b"", state.tick, *new)
            ids[region] = plan.take_ids(limits.ID_BLOCK) if commit.want_ids else None
        planner.finish()
        reads = Incoming.reads(states) | {sql.WORLD: [(self._world.changes,)]}
        reads[sql.SUMMARY] = [(entity,) for commit in fresh.values() for entity in commit.adopted]
        reads[sql.OWNER_AHEAD] = [(r, to, commits[r].tick) for r, to in planner.router.awaited]
        reads |= slice_reads(commits) | self._sweeper.plan(plan, commits, now)
        if named := [(name,) for commit in commits.values() for name in commit.instances]:
            reads[sql.SERVICE] = named
        found = plan.commit(reads)
        instances: dict[str, int] = dict(found.get(sql.SERVICE, ()))
        self._sweeper.learn(found, now)
        slices = slices_in(found)
        too_early: dict[int, set[int]] = {region: set() for region in commits}
        for region, owner in found[sql.OWNER_AHEAD]:
            if owner not in commits:
                too_early[region].add(owner)

        self._blocked.difference_update(commits)
        for state, commit, entry, compaction in planned:
            state.appended(entry, *compaction)
            note_commit(state, commit, entry)
        for row in found[sql.WORLD]:
            self._world.update(row)
        self._remember(planner.names.services)
        self.dropped.add(planner.router.dropped, now)
        incoming = self._sorted_out(states, Incoming(states, found), now)
        notices = incoming.wall_notices
        walls = announced_walls(plan, notices) if notices else {}

        def answer(region: int, commit: Commit) -> Committed:
            mail = mail_for(states[region], commit.hold_mail_for)
            regions = None if commit.map_version == self.regions.version else self.regions
            head = commit.epoch, commit.tick, self.world_time(now), incoming.arrivals[region]
            links, others = incoming.links[region], sorted(too_early[region])
            rows = slices_for(commit, slices)
            ids_by_name = {name: instances[name] for name in commit.instances if name in instances}
            news = rows, ids_by_name, walls.get(region, []), list(notices.get(region, ()))
            return Committed(*head, mail, ids[region], links, regions, others, *news)

        return [refusals[region] or answer(region, commit) for region, commit in requests]

    def _refusal(self, region: int, commit: Commit, now: float) -> Fenced | None:
        state = self._states.get(region)
        if state is not None and is_plainly_valid(commit, state, self._world):
            return None
        self._world.refresh()
        return refusal(self._plan(), region, commit, now)

    def _load(self, regions: list[int]) -> dict[int, RegionState]:
        if missing := [region for region in regions if region not in self._states]:
            plan = self._plan()
            for query in (sql.REGION, sql.JOURNAL, sql.OWNED):
                plan.want(query, missing)
            states = {region: _state_of(plan, region) for region in missing}
            Incoming(states, self.connection.run({}, Incoming.reads(states)))
            self._states |= states
        return {region: self._states[region] for region in regions}

    def _sorted_out(
        self, states: dict[int, RegionState], incoming: Incoming, now: float
    ) -> Incoming:
        """Send on the mail that these regions cannot deliver, and read what they have then."""
        with suppress(WriteConflict):  # what is left stays in the table until their next commits
            for _ in range(SORTING_ROUNDS):
                if not incoming.has_undeliverable:
                    break
                plan = self._plan()
                incoming.sort_out(plan, router := Router(plan, self._book))
                accounts = Accounts(plan, groups := Memberships(plan))
                accounts.load_for_calls(router.called, self._world.tick(now))
                accounts.write()
                groups.write()
                incoming = Incoming(states, plan.commit(Incoming.reads(states)))
                self.dropped.add(router.dropped, now)
        return incoming

    def _remember(self, services: dict[str, int]) -> None:
        if len(self._book.services) + len(self._book.allowances) > _REMEMBERED_TARGETS:
            self._book.clear()
        self._book.services |= services

    def _open(self, requests: Sequence[StoreRequest], now: float) -> Answers:
        [(region, request)], world, plan = requests, self._world, self._plan()
        world.refresh()
        if not (rows := plan.read(sql.REGION, region)):
            return [Fenced.for_retired(region, epoch=0)]
        [(epoch, nonce, _, _)] = rows
        if nonce != request.nonce:
            plan.write(sql.TAKE_OVER, region, epoch, request.nonce)
            Memberships(plan).queue_all_links(region)
        ids = plan.take_ids(limits.ID_BLOCK)
        plan.commit()

        # No older process can commit any more, so these reads agree with each other.
        known = self._states.pop(region, None)
        if known and (known.epoch, known.nonce) == (epoch, nonce):
            for row in self._plan().read(sql.REGION, region):
                if row[2] == known.tick:  # its journal, which is slow to read, is as remembered
                    known.epoch, known.nonce, _, known.settled = row
                    self._states[region] = known
        state = self._load([region])[region]
        if state.nonce != request.nonce:
            return [None]  # a still newer process has taken it over
        rows = self.connection.run({}, {sql.ENTITIES: [(region,)]})[sql.ENTITIES]
        records = [arrival_of(row).record for row in rows]
        for record in records:
            record.leg = state.legs.get(record.id, record.leg)
            record.state = state.states.get(record.id, record.state)
        world.refresh()
        populate = not world.populated and region == min(world.regions.bounds)
        head = request.nonce, state.epoch, world.time(now), state.tick
        return [Opened(*head, world.regions, records, ids, populate, all_walls(plan))]

    def _log_in(self, requests: Sequence[StoreRequest], now: float) -> Answers:
        plan = self._plan()
        accounts = Accounts(plan, groups := Memberships(plan))
        answers = accounts.serve([message for _, message in requests], self._world.tick(now))
        accounts.write()
        groups.write()
        for row in plan.commit({sql.WORLD: [(self._world.changes,)]})[sql.WORLD]:
            self._world.update(row)
        return answers

    def _look_up(self, requests: Sequence[StoreRequest], now: float) -> Answers:
        return self.look_up([message for _, message in requests])

    def _tasks_or_receipts(self, requests: Sequence[StoreRequest], now: float) -> Answers:
        [(_, message)], plan = requests, self._plan()
        answer: Message | None
        if isinstance(message, AskTasks):
            self._world.refresh()  # a writer that serves no region hears of no change otherwise
            answer = serve_worker(plan, message, self._world.time(now))
        else:
            answer = forget_receipts(plan, self._world.time(now))
        if plan.writes:
            plan.commit()
        return [answer]

    def _map(self, requests: Sequence[StoreRequest], now: float) -> Answers:
        [(_, message)], plan = requests, self._plan()
        self._world.refresh()
        if isinstance(message, SetMap):
            change_map(plan, message.regions, self._world.tick(now))
        elif isinstance(message, SetGoal):
            plan.write(sql.SET_GOAL, message.goal)
        if plan.writes:
            plan.commit()
            self._world.refresh()
        return [current_map(self._plan())]


def _state_of(plan: Plan, region: int) -> RegionState:
    if not (rows := plan.read(sql.REGION, region)):
        raise WriteConflict(sql.ADVANCE)  # it has just retired
    state = RegionState(region, rows[0], plan.read(sql.JOURNAL, region))
    state.learn(plan.read(sql.OWNED, region))
    return state


def _unstorable(request: StoreRequest, reason: object) -> Fenced | None:
    """A region would repeat such a commit for ever, so it is made to start again."""
    region, message = request
    log.error("refused a %s that cannot be stored: %s", type(message).__name__, reason)
    if isinstance(message, Commit):
        return Fenced(message.epoch, f"region {region} made a commit that cannot be stored")
    return None
