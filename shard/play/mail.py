"""Delivers the mail that the last commit returned: messages, requests, replies and events."""

from functools import partial
from operator import methodcaller
from typing import Any

from shard.dropped_mail import DropLog
from shard.entities.population import Population
from shard.entities.resident import Resident
from shard.game import Refused, Undelivered
from shard.game.actor import named_at
from shard.game.pending import Asker, Callback, Caller, split_reply, unpack_continuation
from shard.game.values import is_readable, pack, unpack
from shard.game.waiting import arguments_for, as_sent_today, reply_for
from shard.messages.storage import DeliveryFailure, Mail, Purpose
from shard.play.answers import Answers
from shard.play.crash_marker import Cause
from shard.play.failures import FAILED, without_exception
from shard.play.handler_runner import HandlerFailed, HandlerRunner, reason_of
from shard.stats import ShardStats

UNRECORDED = "its target is gone, is logged out or cannot take it"
"""The reason for mail that release 0.1 returned, since it stored none."""

UNREADABLE = "its value cannot be decoded"
"""Release 0.1 stored replies and events without checking that."""


class MailDelivery:
    def __init__(
        self, runner: HandlerRunner, population: Population, answers: Answers, stats: ShardStats
    ) -> None:
        self._runner = runner
        self._population = population
        self._answers = answers
        self._stats = stats
        self._drop_log = DropLog()

    def deliver(self, inbox: list[Mail]) -> None:
        """Mail for an entity that is not here stays in the store, which offers it again."""
        population, journal, crash_marker = (
            self._population,
            self._population.journal,
            self._runner.crash_marker,
        )
        for mail in inbox:
            resident = population.residents.get(mail.target)
            # Returned mail may carry what was paid, and no mail may overtake `on_join`.
            waits = mail.returned if resident is None else resident.owed
            if not waits and (resident is not None or mail.target in population.set_aside):
                journal.commit.consumed.append(mail.number)
                if not (crash_marker.enter(Cause.MAIL, mail.target, mail.number) and resident):
                    self._turn_back(mail, DeliveryFailure.SET_ASIDE)
                elif (reason := self._take(resident, mail)) is not None:
                    self._turn_back(mail, reason)
                crash_marker.leave()

    def _turn_back(self, mail: Mail, reason: str) -> None:
        if mail.may_return:
            self._population.journal.sent(mail.turned_back(reason))
        elif mail.returned:
            self._drop(mail, "its return has been set aside for crashing the region")
        else:
            self._drop(mail.turned_back(reason))

    def _drop(self, mail: Mail, why_not_returned: str = "") -> None:
        if mail.purpose == Purpose.EVENT:
            self._stats.dropped_events += 1
        else:
            self._stats.dropped_messages += 1
        self._drop_log.write(mail, self._population.moment.now, why_not_returned)

    def _take(self, resident: Resident, mail: Mail) -> str | None:
        """Return the reason if the entity cannot take it."""
        if mail.returned:
            self._take_back(resident, mail)
        elif mail.purpose == Purpose.EVENT:
            if resident.seat and not resident.connected:
                return "its target's client is not connected"
            if not is_readable(mail.arguments):
                return UNREADABLE
            self._population.emitted(resident, [], [mail.arguments])
        elif mail.purpose == Purpose.REPLY:
            error, value = split_reply(mail)
            if not self._conclude(resident, mail, error, value):
                outcome = "it came late"
                if error is not None:
                    outcome = f"it says that the request failed ({unpack(value)})"
                self._drop(mail.turned_back(outcome), "no method or client is waiting for that")
        else:
            return self._handle(resident, mail)
        return None

    def _handle(self, resident: Resident, mail: Mail) -> str | None:
        handler = resident.kind.addressed.get(mail.handler)
        if handler is None:
            return DeliveryFailure.NO_SUCH_HANDLER
        try:
            code = partial(handler.call, arguments_for(resident.kind, handler, mail.arguments))
        except ValueError:
            return DeliveryFailure.BAD_ARGUMENTS
        if mail.purpose == Purpose.REQUEST:
            asker = Asker(mail.sender, unpack_continuation(mail.continuation))
            self._answers.serve(resident, code, asker, mail.sender)
            return None
        try:
            self._runner.run(resident, code, mail.sender)
        except (Refused, HandlerFailed) as error:
            return reason_of(error) if isinstance(error, Refused) else FAILED
        return None

    def _conclude(self, resident: Resident, mail: Mail, error: str | None, value: bytes) -> bool:
        """Return False if nothing took an outcome that was asked for, or that is a failure.

        `value` is the encoded reply, or the encoded reason for the error.
        """
        continuation, answers = unpack_continuation(mail.continuation), self._answers
        if error is None and continuation.then is not None:
            code = partial(_call_back, continuation.then, value)
            answers.serve(resident, code, continuation.waiting, mail.sender, midway=True)
            return True
        taken = _is_there(continuation.waiting, resident)
        if error is None:
            if is_readable(value):
                answers.answer(resident, continuation.waiting, None, value)
            else:
                answers.fail(resident, continuation.waiting, "unknown", UNREADABLE)
            return taken or continuation.waiting is None
        reason = unpack(value)
        if error != "unknown" and continuation.otherwise is not None:
            taken = True
            told = pack(without_exception(reason))  # the game runs the same on every world
            self._runner.run_hook(
                resident, partial(_call_back, continuation.otherwise, told), mail.sender
            )
        answers.fail(resident, continuation.waiting, error, reason)
        return taken

    def _take_back(self, resident: Resident, mail: Mail) -> None:
        if mail.reason is None:
            refused = mail.purpose == Purpose.MESSAGE and mail.continuation
            mail.reason = unpack(mail.continuation) if refused else UNRECORDED
        if mail.purpose == Purpose.REQUEST:
            if not self._conclude(resident, mail, "refused", pack(mail.reason)):
                self._drop(mail, "no `otherwise` or client is waiting for it")
            return
        target = named_at(mail.name) if mail.name else mail.sender
        if mail.purpose == Purpose.REPLY:
            error, value = split_reply(mail)
            set_aside = mail.reason == DeliveryFailure.SET_ASIDE
            if isinstance(waiting := unpack_continuation(mail.continuation).waiting, Asker):
                fate = "set aside" if set_aside else "destroyed"
                self._answers.fail(resident, waiting, "unknown", f"its target was {fate} midway")
            if error is not None:
                self._drop(mail, "a request that failed leaves nothing to take back")
                return
            if not is_readable(value):
                self._drop(mail, UNREADABLE)
                return
            reason = mail.reason if set_aside else "its asker is gone"
            undelivered = Undelivered(target, "reply", {"value": unpack(value)}, reason)
        elif is_readable(mail.arguments):
            name, arguments = as_sent_today(self._population.rules, mail.handler, mail.arguments)
            undelivered = Undelivered(target, name, arguments, mail.reason)
        else:
            self._drop(mail, UNREADABLE)
            return
        if "on_undelivered" in resident.kind.hooks:
            self._runner.run_hook(resident, methodcaller("on_undelivered", undelivered))
        else:
            self._drop(mail, f"{resident.kind.name} has no on_undelivered")


def _is_there(waiting: Caller | Asker | None, resident: Resident) -> bool:
    """A client stops waiting when its call times out or its session ends."""
    if isinstance(waiting, Caller) and (seat := resident.seat):
        return seat.session == waiting.session and waiting.number in seat.waiting
    return isinstance(waiting, Asker)


def _call_back(callback: Callback, first: bytes, entity: Any) -> Any:
    kind = entity._current_transaction.resident.kind
    handler = kind.method(callback.method)
    arguments = arguments_for(kind, handler.after_first, callback.arguments)
    return handler.call(reply_for(kind, handler, first) | arguments, entity)
