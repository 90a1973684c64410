"""Loads the records that come to a region, and adopts each unless it awaits a login or tables."""

import logging
from dataclasses import dataclass

from shard.border.handoff import Incoming
from shard.clock import GameTime
from shard.entities.next_commit import NextCommit
from shard.entities.owned import OwnedEntity, StandIn, with_timers_paused
from shard.entities.parts import Adoption
from shard.entities.population import Population
from shard.messages.storage import Record
from shard.players.logins import PendingLogins
from shard.runtime.crash_marker import SET_ASIDE, Cause, CrashMarker
from shard.runtime.handler_runner import HandlerRunner
from shard.runtime.table_loading import TableLoader
from shard.runtime.time_limit import TimeLimit
from shard.schema.errors import GameError
from shard.schema.kinds import Kinds
from shard.settings import COAST_SECONDS
from shard.stats import ShardStats

log = logging.getLogger("worldshard.shard")


@dataclass
class Loader:
    _population: Population
    _kinds: Kinds
    _logins: PendingLogins
    _tables: TableLoader
    _runner: HandlerRunner
    _next_commit: NextCommit
    _crash_marker: CrashMarker
    _time_limit: TimeLimit
    _stats: ShardStats
    _time: GameTime

    def load(self, arriving: list[Incoming], recovered: list[Incoming]) -> None:
        """`recovered` are those that the region owned already when this process took it over."""
        self._next_commit.draft.adopted += [record.id for record, _ in arriving]
        if not (arriving or recovered):
            return
        with self._time_limit.exempt():  # for `migrate`
            adopted = [self._load(record, adoption) for record, adoption in arriving + recovered]
        self._stats.set_aside = len(self._population.set_aside)
        for owned in filter(None, adopted):
            self._runner.run_pending_hooks(owned)
        self._population.place_new()

    def _load(self, record: Record, adoption: Adoption) -> OwnedEntity | None:
        if not record.state:
            self._logins.add(record)
            return None
        owned = self._decode(record, adoption.last_run)
        if owned is None or owned.id in self._tables.services:
            return None
        if owned.awaits_login:
            self._logins.add(record, owned)
            return None
        time, last_shown = self._time, self._time.of(adoption.last_tick)
        logs_in = owned.session is not None and owned.session.number < owned.newest_session
        if adoption.last_run is None and not (logs_in or owned.pending_hooks):
            self._stats.handoffs_in += 1
            self._stats.handoff_latency.observe(round(time.now - last_shown, 6))
        if (gap := time.before - last_shown) > COAST_SECONDS:
            adoption = Adoption(adoption.last_tick, gap, adoption.last_run, adoption.packed)
        self._population.adopt(owned, adoption)
        return owned

    def _decode(self, record: Record, last_run: float | None) -> OwnedEntity | None:
        """Set it aside if the game's code cannot load it, or has kept crashing on it."""
        owned = None
        try:
            if not self._crash_marker.enter(Cause.ENTITY, record.id):
                raise GameError(SET_ASIDE)
            owned = OwnedEntity.from_record(record, self._kinds)
            if owned.kind.tables:
                self._tables.start(owned, last_run)
        except GameError as error:
            self._population.set_aside.add(record.id)
            log.error("entity %d stays in the store, unused: %s", record.id, error)
            paused = with_timers_paused(record, last_run)
            owned = StandIn.of(paused or record, self._kinds)
            if paused and owned:
                self._next_commit.store(owned)
            elif paused:
                self._next_commit.draft.records.append(paused)
        self._crash_marker.leave()
        return owned
