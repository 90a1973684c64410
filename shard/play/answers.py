"""Gets the outcome of a command or a request to whoever waits for it: a client or an entity."""

import heapq
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from shard.entities.population import Population
from shard.entities.resident import Resident
from shard.game import Pending, Refused
from shard.game.pending import Asker, Caller, hand_to, pack_continuation
from shard.game.values import pack, pack_untyped, unpack
from shard.messages.storage import Mail, Purpose
from shard.play.failures import FAILED, without_exception
from shard.play.handler_runner import HandlerFailed, HandlerRunner, reason_of

REPLY_SECONDS = 60.0
"""How long a client's call waits for a reply before its outcome is given as unknown."""

Waiting = Caller | Asker | None


class Answers:
    def __init__(self, runner: HandlerRunner, population: Population) -> None:
        self.unsent: defaultdict[Resident, list[bytes]] = defaultdict(list)
        """The results that no frame has carried yet."""
        self._runner = runner
        self._population = population
        self._deadlines: list[tuple[float, int, int]] = []

    def serve(
        self,
        resident: Resident,
        code: Callable[[Any], object],
        waiting: Waiting,
        sender: int | None = None,
        *,
        midway: bool = False,
    ) -> None:
        """Run a handler. Its outcome goes to `waiting`, now or after the request that it returns.

        If it fails `midway`, an earlier step has had its effect, so no asker may undo its own.
        """

        def run(entity: Any) -> bytes | None:
            result = code(entity)
            if isinstance(result, Pending):
                hand_to(result, waiting, entity._current_transaction)
                return None
            return None if waiting is None else pack_untyped(result, "the result")

        try:
            value = self._runner.run(resident, run, sender)
        except (Refused, HandlerFailed) as error:
            outcome = "failed" if isinstance(error, HandlerFailed) else "refused"
            if midway and isinstance(waiting, Asker):
                outcome = "unknown"
            reason = error.reason if isinstance(error, HandlerFailed) else reason_of(error)
            self.fail(resident, waiting, outcome, reason)
        else:
            if value is not None:
                self.answer(resident, waiting, None, value)
            elif isinstance(waiting, Caller) and resident.seat and self._awaits(resident, waiting):
                self._watch(resident.seat.waiting[waiting.number], resident.id, waiting.number)

    def expect(self, resident: Resident, call: Caller) -> None:
        assert resident.seat is not None
        resident.seat.waiting[call.number] = self._population.moment.now + REPLY_SECONDS
        self._population.journal.changed(resident)

    def fail(self, resident: Resident, waiting: Waiting, code: str, reason: str) -> None:
        if not self._runner.settings.local:  # the reason may be from a time when it was
            reason = without_exception(reason)
        self.answer(resident, waiting, code, pack(reason_of(reason)))

    def answer(self, resident: Resident, waiting: Waiting, error: str | None, value: bytes) -> None:
        outcome = pack(error) + value
        if isinstance(waiting, Asker):
            continuation = pack_continuation(waiting.continuation)
            reply = Mail(
                resident.id, waiting.entity, "", b"\x92" + outcome, Purpose.REPLY, continuation
            )
            self._population.journal.sent(reply)
        elif waiting is not None and resident.seat and self._awaits(resident, waiting):
            del resident.seat.waiting[waiting.number]
            entry = b"\x93" + pack(waiting.number) + outcome
            resident.seat.results.append((waiting.number, entry))
            self.unsent[resident].append(entry)
            if resident.id in self._population.residents:
                self._population.journal.changed(resident)

    def seat(self, resident: Resident, delay: float = 0.0) -> None:
        """Time the calls of a player from elsewhere, or give them longer after a pause."""
        if resident.seat and resident.seat.results and not self._runner.settings.local:
            results = resident.seat.results
            resident.seat.results = [(number, _for_public(entry)) for number, entry in results]
        waiting = resident.seat.waiting if resident.seat else {}
        for number in waiting:
            waiting[number] += delay
            self._watch(waiting[number], resident.id, number)
        if waiting and delay:
            self._population.journal.changed(resident)

    def resume_after(self, pause: float) -> None:
        entities, self._deadlines = {entity for _, entity, _ in self._deadlines}, []
        for entity in entities & self._population.residents.keys():
            self.seat(self._population.residents[entity], pause)

    def expire(self) -> None:
        while self._deadlines and self._deadlines[0][0] <= self._population.moment.now:
            deadline, entity, number = heapq.heappop(self._deadlines)
            resident = self._population.residents.get(entity)
            if resident and resident.seat and resident.seat.waiting.get(number) == deadline:
                reason = f"no reply came within {REPLY_SECONDS:g} s"
                self.fail(resident, Caller(resident.seat.session, number), "unknown", reason)

    def _watch(self, deadline: float, entity: int, number: int) -> None:
        heapq.heappush(self._deadlines, (deadline, entity, number))

    @staticmethod
    def _awaits(resident: Resident, call: Caller) -> bool:
        seat = resident.seat
        return seat is not None and seat.session == call.session and call.number in seat.waiting


def _for_public(entry: bytes) -> bytes:
    """A stored result without the exception that it was given while the world was local."""
    if FAILED.encode() not in entry:
        return entry
    number, error, reason = unpack(entry)
    return entry if error is None else pack((number, error, without_exception(reason)))
