"""Applies players' numbered inputs, each once and in order: moves, cameras and commands."""

from dataclasses import dataclass
from functools import partial
from typing import NoReturn

from shard.budget import TickBudget
from shard.clock import GameTime
from shard.entities.next_commit import NextCommit
from shard.entities.owned import EntitiesById, OwnedEntity, PlayerSession
from shard.frames.clients import ClientRows
from shard.game.pending import Caller
from shard.interest.client_cameras import ClientCameras
from shard.interest.hits import HitQueries
from shard.messages.players import CallInput, InputBatch, Inputs, MoveInput
from shard.messages.storage import generation_of
from shard.players.request_queue import RequestQueue
from shard.runtime.answers import Answers
from shard.runtime.crash_marker import SET_ASIDE, Cause, CrashMarker
from shard.runtime.failures import CHANGES_LOST, Failure, Outcome
from shard.runtime.handler_runner import HandlerRunner
from shard.schema.encoding import unpack

MAX_UNANSWERED = 1024
"""A region applies no more calls of a player who has this many unacknowledged results."""

INPUTS_PER_TICK = 64
"""A region applies at most this many inputs of one player in a tick. The rest wait."""


def _newness(batch: InputBatch) -> tuple[int, ...]:
    return batch.ticket, batch.acknowledged, batch.inputs[-1].number if batch.inputs else 0


@dataclass
class Commands:
    _entities: EntitiesById
    _teleporting: EntitiesById
    _runner: HandlerRunner
    _answers: Answers
    _cameras: ClientCameras
    _clients: ClientRows
    _hits: HitQueries
    _next_commit: NextCommit
    _crash_marker: CrashMarker
    _budget: TickBudget
    _time: GameTime

    def __post_init__(self) -> None:
        self._generation = generation_of(self._next_commit.draft.epoch)
        self._batches: RequestQueue[InputBatch] = RequestQueue(self._time, _newness)
        self.postponed: set[int] = set()
        """The players whose inputs this tick's budget has left waiting."""

    def receive(self, gateway: int, inputs: Inputs) -> None:
        self._batches.add(inputs.batches, gateway)

    def apply(self) -> None:
        """A player whose inputs the budget cuts short goes to the back of the queue."""
        self.postponed.clear()
        for batch, gateway in self._batches.waiting():
            owned = self._entities.get(batch.entity)
            if owned is None or owned.session is None or batch.ticket > owned.session.ticket:
                continue  # the player or its attach has yet to arrive
            if batch.ticket < owned.session.ticket:
                self._batches.done(batch)
            elif self._budget.is_spent():
                self._postpone(batch, gateway)
            elif not owned.pending_hooks and self._apply(owned, owned.session, batch):
                self._batches.done(batch)
            elif self._budget.is_spent():
                self._batches.done(batch)
                self._postpone(batch, gateway)

    def _postpone(self, batch: InputBatch, gateway: int) -> None:
        self._batches.postpone(batch, gateway)
        self.postponed.add(batch.entity)

    def _apply(self, owned: OwnedEntity, session: PlayerSession, batch: InputBatch) -> bool:
        """Apply what is new in `batch`. Return False if some of it has to wait for a later tick."""
        self._clients.session_changed(owned)
        if batch.awaited or session.generation != self._generation:
            self._fail_lost_calls(owned, session, batch.awaited)
        if session.results:
            session.results = [r for r in session.results if r[0] > batch.acknowledged]
        count = 0
        for entry in batch.inputs:
            if entry.number <= session.applied:
                continue
            if owned.id not in self._entities or session.kicked is not None:
                break
            is_full = len(session.results) + len(session.waiting) >= MAX_UNANSWERED
            if count == INPUTS_PER_TICK or is_full or owned.id in self._teleporting:
                return False
            if count and self._budget.is_spent():
                return False
            session.applied, count = entry.number, count + 1
            number = (session.number & 0x7FFFFFFF) << 32 | entry.number & 0xFFFFFFFF
            may_run = self._crash_marker.enter(Cause.INPUT, owned.id, number)
            if isinstance(entry, CallInput):
                caller = self._answers.expect(owned, session, entry.number)
                set_aside = None if may_run else Failure("failed", SET_ASIDE)
                self._answers.send(owned, caller, set_aside or self._call(owned, entry, caller))
            elif may_run and isinstance(entry, MoveInput):
                self._runner.move(owned, entry.x, entry.y)
            elif may_run and not isinstance(entry, MoveInput):  # a new input fails the type check
                self._cameras.request(owned, session, entry)
            self._crash_marker.leave()
        return True

    def _call(self, owned: OwnedEntity, call: CallInput, caller: Caller) -> Outcome:
        handler = owned.kind.commands.get(call.command)
        if handler is None:
            return Failure("unknown_command", f"there is no command {call.command!r:.80}")
        try:
            arguments = handler.check.from_outside(unpack(call.arguments))
        except ValueError as error:
            return Failure("bad_arguments", str(error))
        except Exception as error:  # from a validator of the game's, so it counts as the handler's
            return self._runner.call(owned, partial(_raise, error), caller)
        self._hits.drawn = None if call.drawn is None else (owned.id, call.drawn)
        outcome = self._runner.call(owned, partial(handler.call, arguments), caller)
        self._hits.drawn = None
        return outcome

    def _fail_lost_calls(
        self, owned: OwnedEntity, session: PlayerSession, awaited: list[int]
    ) -> None:
        """Fail the calls that a frame has shown as applied, and that the store has lost since."""
        if session.generation != self._generation:
            session.generation = self._generation
            self._next_commit.store(owned)
        for number in awaited:
            if number > session.applied:
                session.applied = number
                caller = self._answers.expect(owned, session, number)
                self._answers.send(owned, caller, Failure("unknown", CHANGES_LOST))


def _raise(error: Exception, entity: object) -> NoReturn:
    raise error
