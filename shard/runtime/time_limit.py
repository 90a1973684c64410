"""Interrupts a handler that runs for too long.

Someone outside the handler says how much time passes: a thread, or the simulation. To interrupt, it
swaps the transaction behind `self` for one whose every use raises `Interrupted`. The runner finds
the swap when the handler ends, and rolls it back even if it has caught the exception.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from shard.game.transaction import Transaction

log = logging.getLogger("worldshard.game")

TRANSACTION = "_current_transaction"
"""The attribute that holds the transaction, in the object that a handler gets as `self`."""

SHORTENING, SHORTEST_SECONDS = 4, 0.02
"""Each interruption of a method divides its limit by the first, down to the second."""

MEMORY_SECONDS = 300.0
"""A method gets the whole limit back this long after it was interrupted under that."""

MARGIN = 3
"""A method has at least this many times the longest run that it has completed in that time."""

NOTED_SECONDS = SHORTEST_SECONDS / MARGIN


class Interrupted(BaseException):
    """Not an `Exception`, so that a game's `except Exception` lets it pass."""


class Interruption:
    """Stands in for the transaction of a handler that has been interrupted."""

    def __init__(self, reason: str) -> None:
        vars(self)["reason"] = reason

    def __getattr__(self, name: str) -> NoReturn:
        raise Interrupted

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise Interrupted

    def stop(self) -> NoReturn:
        raise Interrupted


class TimeLimit:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.running: dict[str, Any] = {}
        """The attributes of the `self` of the handler that runs, or that ran last."""
        self.spent = 0.0
        """The least that the handler which is running has taken."""
        self.is_exempt = False
        """Game code runs that has no limit."""
        self._transaction: object = None
        self._time = 0.0
        self._offenders: dict[str, tuple[int, float]] = {}
        """By method: how often it has been interrupted, and when first."""
        self._longest: dict[str, tuple[float, float]] = {}
        """By method: its longest run lately, and when that ended."""

    @property
    def shortest(self) -> float:
        """The limit of the method that has the least time."""
        return min(map(self._limit_of, self._offenders), default=self.seconds)

    @property
    def interruption(self) -> Interruption | None:
        """That of the handler which is running, if it has been interrupted."""
        transaction = self.running.get(TRANSACTION)
        return transaction if type(transaction) is Interruption else None

    @contextmanager
    def exempt(self) -> Iterator[None]:
        before, self.is_exempt = self.is_exempt, True
        try:
            yield
        finally:
            self.is_exempt = before

    def reset(self, seconds: float) -> None:
        """Give every method the whole of this limit, as befits new code."""
        self.seconds, self.running, self._transaction = seconds, {}, None
        self._longest = {}
        self._offenders = {}

    def note_completed(self, method: str, seconds: float) -> None:
        if seconds >= self._longest_run(method) and not self.is_exempt:
            self._longest[method] = seconds, self._time

    def note_time(self, seconds: float, stack: Callable[[], str]) -> None:
        """So many seconds have passed since the last call. Any thread may call it."""
        self._time += seconds
        for method, (_, first) in list(self._offenders.items()):
            if self._time - first > MEMORY_SECONDS:
                self._offenders.pop(method, None)
        attributes = self.running
        transaction = attributes.get(TRANSACTION)
        if type(transaction) is Interruption:
            self.spent += seconds
        elif not isinstance(transaction, Transaction) or transaction is not self._transaction:
            self._transaction, self.spent = transaction, 0.0
        elif not self.is_exempt:
            self.spent += seconds
            if self.spent >= self._limit_of(method := transaction.describe()):
                self._interrupt(attributes, transaction, method, stack())

    def _limit_of(self, method: str) -> float:
        count, _ = self._offenders.get(method, (0, 0.0))
        shortened: float = self.seconds / SHORTENING ** min(count, 20)
        least = max(SHORTEST_SECONDS, MARGIN * self._longest_run(method))
        return max(shortened, min(least, self.seconds))

    def _longest_run(self, method: str) -> float:
        seconds, ended = self._longest.get(method, (0.0, 0.0))
        return seconds if self._time - ended <= MEMORY_SECONDS else 0.0

    def _interrupt(
        self, attributes: dict[str, Any], transaction: Transaction, method: str, stack: str
    ) -> None:
        interruption = Interruption(f"{method} ran for over {self._limit_of(method):g} s")
        # Python changes threads only at a call or a loop, so the handler cannot end in between.
        if attributes[TRANSACTION] is not transaction:
            return
        attributes[TRANSACTION] = interruption
        count, first = self._offenders.get(method, (0, self._time))
        self._offenders[method] = (count := count + 1), first
        if count.bit_count() == 1:
            entity = f" in entity {transaction.id}" if transaction.id else ""
            what = f"{interruption.reason}{entity}, so it is interrupted and rolled back"
            record = log.makeRecord(
                log.name, logging.ERROR, "", 0, "%s (%d so far)", (what, count), None, sinfo=stack
            )
            log.handle(record)
