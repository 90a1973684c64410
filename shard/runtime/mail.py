"""Delivers what the last commit returned: messages, requests, replies, events and calls."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from shard.budget import TickBudget
from shard.clock import GameTime
from shard.dropped_mail import DropLog
from shard.entities.next_commit import NextCommit
from shard.entities.owned import EntitiesById, OwnedEntity
from shard.frames.publisher import Publisher
from shard.game.api_base import named_at
from shard.game.pending import Asker, Callback, OutsideCaller, split_reply, unpack_continuation
from shard.game.stored_object import StoredObject, Undelivered
from shard.game.transaction import hook
from shard.maps import MAIN, Zone
from shard.messages.calls import (
    BAD_ARGUMENTS,
    DELETE_PLAYER,
    NO_HANDLER,
    outcome_of_dropped,
    receipt,
)
from shard.messages.storage import NOBODY, DeliveryFailure, Mail, Purpose, by_sender, in_turns
from shard.runtime.answers import Answers, is_waiting
from shard.runtime.crash_marker import Cause, CrashMarker
from shard.runtime.failures import FAILED, Failure, Outcome, reason_of, without_exception
from shard.runtime.handler_runner import HandlerRunner
from shard.schema.encoding import is_readable, pack, unpack
from shard.schema.kinds import Kinds
from shard.schema.stored_calls import arguments_for, as_sent_today, reply_for
from shard.stats import ShardStats

UNRECORDED = "its target is gone, is logged out or cannot take it"
"""The reason for mail that release 0.1 returned, since it stored none."""

UNREADABLE = "its value cannot be decoded"
"""Release 0.1 stored replies and events without checking that they could be."""

_MAIL = int(Cause.MAIL)


@dataclass
class MailDelivery:
    _entities: EntitiesById
    _set_aside: Container[int]
    _kinds: Kinds
    _runner: HandlerRunner
    _answers: Answers
    _publisher: Publisher
    _next_commit: NextCommit
    _crash_marker: CrashMarker
    _budget: TickBudget
    _stats: ShardStats
    _time: GameTime
    _drop_log: DropLog = field(default_factory=DropLog)
    _last_turns: dict[int, float] = field(default_factory=dict)
    """While mail is waiting: since when each sender has waited for its turn."""

    def deliver(self, inbox: list[Mail]) -> None:
        """What is not delivered stays in the store, which offers it again.

        While the budget leaves mail waiting, zones take turns, and so do the senders to each.
        """
        earlier, now, takes_turns = self._last_turns, self._time.now, self._budget.has_backlog
        last_turns = self._last_turns = {}
        if takes_turns:
            last_turns |= {m.sender: earlier.get(m.sender, self._time.before) for m in inbox}
            queues, by_zone = by_sender(inbox), defaultdict[Zone, list[list[Mail]]](list)
            for sender in sorted(queues, key=last_turns.__getitem__):
                target = self._entities.get(queues[sender][0].target)
                by_zone[target.zone if target else MAIN].append(queues[sender])
            inbox = [*in_turns(map(in_turns, by_zone.values()))]
        for mail in inbox:
            is_set_aside = mail.target in self._set_aside  # its `StandIn` takes no mail
            owned = None if is_set_aside else self._entities.get(mail.target)
            # Returned mail may carry what was paid, and no mail may overtake `on_join`.
            waits = mail.returned if owned is None else owned.pending_hooks
            if not waits and (owned is not None or is_set_aside):
                if self._budget.is_spent():
                    return
                if takes_turns:
                    last_turns[mail.sender] = now
                self._next_commit.draft.consumed.append(mail.number)
                if not (self._crash_marker.enter(_MAIL, mail.target, mail.number) and owned):
                    self._return_to_sender(mail, DeliveryFailure.SET_ASIDE)
                elif (reason := self._deliver(owned, mail)) is not None:
                    self._return_to_sender(mail, reason)
                self._crash_marker.leave()

    def _return_to_sender(self, mail: Mail, reason: str) -> None:
        if mail.may_return:
            self._next_commit.draft.sent.append(mail.turned_back(reason))
        elif mail.returned:
            self._drop(mail, "its return has been set aside for crashing the region")
        else:
            self._drop(mail.turned_back(reason))

    def _drop(self, mail: Mail, why_not_returned: str = "") -> None:
        if mail.call:
            self._next_commit.draft.sent.append(receipt(mail.call, outcome_of_dropped(mail)))
        if mail.purpose == Purpose.EVENT:
            self._stats.dropped_events += 1
        else:
            self._stats.dropped_messages += 1
        self._drop_log.write(mail, self._time.now, why_not_returned)

    def _deliver(self, owned: OwnedEntity, mail: Mail) -> str | None:
        """Return the reason if the entity cannot take it."""
        if mail.returned:
            if why_dropped := self._deliver_returned(owned, mail):
                self._drop(mail, why_dropped)
        elif mail.purpose == Purpose.EVENT:
            if owned.session and not owned.connected:
                return "its target's client is not connected"
            if not is_readable(mail.arguments):
                return UNREADABLE
            self._publisher.add_events(owned, [], [mail.arguments])
        elif mail.purpose == Purpose.REPLY:
            error, value = split_reply(mail)
            if not self._continue(owned, mail, error, value):
                outcome = "it came late"
                if error is not None:
                    outcome = f"it says that the request failed ({unpack(value)})"
                self._drop(mail.turned_back(outcome), "no method or client is waiting for that")
        elif mail.purpose == Purpose.CALL:
            caller = OutsideCaller(mail.call)
            self._answers.send(owned, caller, self._run_external(owned, mail, caller))
        else:
            return self._run_handler(owned, mail)
        return None

    def _run_external(self, owned: OwnedEntity, mail: Mail, caller: OutsideCaller) -> Outcome:
        kind = owned.kind
        if mail.handler == DELETE_PLAYER and kind.is_player:
            return self._runner.call(owned, StoredObject.destroy, caller, NOBODY)
        try:
            handler = kind.external(mail.handler)
        except LookupError as error:
            return Failure(NO_HANDLER, str(error))
        try:
            arguments = handler.check.from_json(mail.arguments)
        except Exception as error:  # a game's own validator can raise anything
            return Failure(BAD_ARGUMENTS, reason_of(error))
        return self._runner.call(owned, partial(handler.call, arguments), caller, NOBODY)

    def _run_handler(self, owned: OwnedEntity, mail: Mail) -> str | None:
        handler = owned.kind.addressed.get(mail.handler)
        if handler is None:
            return DeliveryFailure.NO_SUCH_HANDLER
        try:
            arguments = arguments_for(owned.kind, handler, mail.arguments)
        except ValueError:
            return DeliveryFailure.BAD_ARGUMENTS
        if mail.purpose == Purpose.REQUEST:
            asker = Asker(mail.sender, unpack_continuation(mail.continuation))
            code = partial(handler.call, arguments)
            self._answers.send(owned, asker, self._runner.call(owned, code, asker, mail.sender))
            return None
        outcome = self._runner.run(owned, handler.method, mail.sender, handler.complete(arguments))
        if type(outcome) is Failure:
            return outcome.reason if outcome.code == "refused" else FAILED
        return None

    def _continue(self, owned: OwnedEntity, mail: Mail, error: str | None, value: bytes) -> bool:
        """Run a request's continuation with the encoded reply, or the encoded reason for an error.

        Return False if nothing took an outcome that was asked for, or that is a failure.
        """
        continuation = unpack_continuation(mail.continuation)
        waiting = continuation.waiting
        outcome: Outcome
        taken = is_waiting(waiting, owned)
        if error is not None:
            outcome = Failure(error, unpack(value))
            if error != "unknown" and continuation.otherwise is not None:
                reason = pack(without_exception(outcome.reason))  # the same on every world
                code, taken = partial(_call_back, continuation.otherwise, reason), True
                self._runner.run(owned, code, mail.sender)
        elif continuation.then is not None:
            code, taken = partial(_call_back, continuation.then, value), True
            outcome = self._runner.call(owned, code, waiting, mail.sender)
            if isinstance(outcome, Failure) and isinstance(waiting, Asker | OutsideCaller):
                # The request has had its effect, so no asker further up may undo its own.
                outcome = Failure("unknown", outcome.reason)
        else:
            outcome = value if is_readable(value) else Failure("unknown", UNREADABLE)
            taken |= waiting is None
        self._answers.send(owned, waiting, outcome)
        return taken

    def _deliver_returned(self, owned: OwnedEntity, mail: Mail) -> str | None:
        """Give mail back to its sender. Return the reason if that has no use for it."""
        if mail.reason is None:
            refused = mail.purpose == Purpose.MESSAGE and mail.continuation
            mail.reason = unpack(mail.continuation) if refused else UNRECORDED
        if mail.purpose == Purpose.REQUEST:
            taken = self._continue(owned, mail, "refused", pack(mail.reason))
            return None if taken else "no `otherwise` or client is waiting for it"
        target = named_at(mail.name) if mail.name else mail.sender
        if mail.purpose == Purpose.REPLY:
            error, value = split_reply(mail)
            set_aside = mail.reason == DeliveryFailure.SET_ASIDE
            waiting = unpack_continuation(mail.continuation).waiting
            if isinstance(waiting, Asker | OutsideCaller):
                why = f"its target was {'set aside' if set_aside else 'destroyed'} midway"
                self._answers.send(owned, waiting, Failure("unknown", why))
            if error is not None:
                return "a request that failed leaves nothing to take back"
            if not is_readable(value):
                return UNREADABLE
            reason = mail.reason if set_aside else "its asker is gone"
            undelivered = Undelivered(target, "reply", {"value": unpack(value)}, reason)
        elif is_readable(mail.arguments):
            name, arguments = as_sent_today(self._kinds, mail.handler, mail.arguments)
            undelivered = Undelivered(target, name, arguments, mail.reason)
        else:
            return UNREADABLE
        if "on_undelivered" not in owned.kind.hooks:
            return f"{owned.kind.name} has no on_undelivered"
        self._runner.run(owned, hook("on_undelivered", undelivered))
        return None


def _call_back(callback: Callback, first: bytes, entity: Any) -> Any:
    kind = entity._current_transaction.owned.kind
    handler = kind.method(callback.method)
    arguments = arguments_for(kind, handler.after_first, callback.arguments)
    return handler.call(reply_for(kind, handler, first) | arguments, entity)
