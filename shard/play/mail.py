"""Delivers the mail that the last commit returned: messages, requests, replies and events."""

import logging
from functools import partial
from operator import methodcaller
from typing import Any

from shard.entities.population import Population
from shard.entities.resident import Resident
from shard.game import Refused, Undelivered
from shard.game.actor import named_at
from shard.game.pending import Asker, Callback, unpack_sequel
from shard.game.values import pack, unpack
from shard.messages.storage import Mail, Purpose
from shard.play.answers import FAILURE, Answers
from shard.play.stage import Failed, Stage, reason_of
from shard.play.trail import SET_ASIDE, Cause

log = logging.getLogger("worldshard.shard")

UNREACHABLE = "its target is gone, is logged out or cannot take it"


class Post:
    def __init__(self, stage: Stage, population: Population, answers: Answers) -> None:
        self._stage = stage
        self._population = population
        self._answers = answers

    def deliver(self, inbox: list[Mail]) -> None:
        """Mail for an entity that is not here stays in the store, which offers it again."""
        population, journal, trail = self._population, self._population.journal, self._stage.trail
        for mail in inbox:
            resident = population.residents.get(mail.target)
            # Returned mail may carry what was paid, and no mail may overtake `on_join`.
            waits = mail.returned if resident is None else resident.owed
            if not waits and (resident is not None or mail.target in population.set_aside):
                journal.commit.consumed.append(mail.number)
                may_run = trail.enter(Cause.MAIL, mail.target, mail.number)
                if not (may_run and resident and self._take(resident, mail)) and mail.may_return:
                    journal.sent(mail.turned_back())
                elif not may_run:
                    log.error("dropped %.2000r, since %s", mail, SET_ASIDE)
                trail.leave()

    def _take(self, resident: Resident, mail: Mail) -> bool:
        if mail.returned:
            self._take_back(resident, mail)
        elif mail.purpose == Purpose.EVENT:
            self._population.emitted(resident, [], [mail.arguments])
        elif mail.purpose == Purpose.REPLY:
            self._conclude(resident, mail, *unpack(mail.arguments))
        else:
            return self._handle(resident, mail)
        return True

    def _handle(self, resident: Resident, mail: Mail) -> bool:
        handler = resident.kind.addressed.get(mail.handler)
        if handler is None:
            return False
        try:
            code = partial(handler.call, handler.check(unpack(mail.arguments)))
        except ValueError:
            return False
        if mail.purpose == Purpose.REQUEST:
            asker = Asker(mail.sender, unpack_sequel(mail.sequel))
            self._answers.serve(resident, code, asker, mail.sender)
            return True
        try:
            self._stage.run(resident, code, mail.sender)
        except (Refused, Failed) as error:
            mail.sequel = pack(reason_of(error) if isinstance(error, Refused) else FAILURE[1])
            return False
        return True

    def _conclude(self, resident: Resident, mail: Mail, error: str | None, value: Any) -> None:
        sequel = unpack_sequel(mail.sequel)
        if error is None and sequel.then is not None:
            code = partial(_call_back, sequel.then, value)
            self._answers.serve(resident, code, sequel.waiting, mail.sender, midway=True)
            return
        if error not in (None, "unknown") and sequel.otherwise is not None:
            self._stage.run_hook(
                resident, partial(_call_back, sequel.otherwise, value), mail.sender
            )
        self._answers.answer(resident, sequel.waiting, error, pack(value))

    def _take_back(self, resident: Resident, mail: Mail) -> None:
        if mail.purpose == Purpose.REQUEST:
            self._conclude(resident, mail, "refused", UNREACHABLE)
            return
        target = named_at(mail.name) if mail.name else mail.sender
        if mail.purpose == Purpose.REPLY:
            error, value = unpack(mail.arguments)
            if isinstance(waiting := unpack_sequel(mail.sequel).waiting, Asker):
                self._answers.fail(resident, waiting, "unknown", "its target was destroyed midway")
            if error is not None:
                return
            undelivered = Undelivered(target, "reply", {"value": value}, "its asker is gone")
        else:
            name, reason = mail.handler.rpartition(".")[2], unpack(mail.sequel or pack(UNREACHABLE))
            undelivered = Undelivered(target, name, unpack(mail.arguments), reason)
        self._stage.run_hook(resident, methodcaller("on_undelivered", undelivered))


def _call_back(callback: Callback, first: Any, entity: Any) -> Any:
    handler = entity._turn.resident.kind.method(callback.method)
    arguments = {handler.parameters[0]: first} | unpack(callback.arguments)
    return handler.call(handler.check(arguments), entity)
