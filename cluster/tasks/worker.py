"""A worker: asks the store for due tasks, starts them, and reports how each try has ended.

It holds only the tries that it is running. All that wait, for a turn or for a retry, are in the
store, so a new process carries on where a lost one was.
"""

import logging
import math
from collections import Counter
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from shard.game.code import GameCode
from shard.game.tasks import KEY, Task, TaskFailure
from shard.histogram import Histogram
from shard.machine import STORE, Address, Machine, Message
from shard.messages.tasks import AskTasks, Attempt, AttemptEnd, DueTasks, Share, jittered
from shard.runtime.failures import reason_of, with_exception
from shard.schema.encoding import pack, pack_untyped
from shard.schema.errors import Refused
from shard.schema.migrations import all_names
from shard.schema.stored_calls import arguments_for

log = logging.getLogger("worldshard.tasks")

Start = Callable[[Task[Any], dict[str, Any]], Future[Any]]
"""Starts a task with these arguments, and has the worker advanced when it is done. The worker
cancels the future if it stops waiting."""

LONGEST_BACKOFF = 60.0
MAX_LOSSES = 8
"""A task with a limit on its retries is given up once so many workers have ended while it ran."""

MAX_ABANDONED = 500
"""A function with so many threads stuck in tries that have timed out starts no further try."""

RESTART_SECONDS = 60.0
"""Only a new process is rid of such threads. A worker runs at least this long before it asks."""

LEAST_PAUSE, REPEAT_SECONDS = 0.005, 0.5
"""Between two requests to the store, and before one that has no answer is sent again."""

COUNT_SECONDS = 5.0
"""How often the first worker, which has a share of every function, has the backlog counted."""

LOG_SECONDS = 10.0
"""One failure of each function is logged in this time, and the rest are only counted."""

OUTCOMES = "returned", "refused", "raised", "timed_out"
DURATION_SECONDS = 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0


@dataclass
class WorkerStats:
    running_tasks: int = 0
    running: dict[str, int] = field(default_factory=dict)
    delays: dict[str, float] = field(default_factory=dict)
    backlog: dict[str, int] = field(default_factory=dict)
    abandoned: int = 0
    stuck: list[str] = field(default_factory=list)
    """The functions that have MAX_ABANDONED threads."""
    tries: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By function and one of the OUTCOMES."""
    given_up: Counter[str] = field(default_factory=Counter)
    duration: Histogram = field(default_factory=lambda: Histogram(DURATION_SECONDS))


class _Running(NamedTuple):
    attempt: Attempt
    task: Task[Any]
    result: Future[Any]
    began: float


class Worker(Machine):
    misfit: str | None = None
    has_started = True

    def __init__(
        self,
        number: int,
        workers: int,
        code: GameCode,
        nonce: bytes,
        start: Start,
        abandoned: Callable[[], Counter[str]] = Counter,
    ) -> None:
        """`nonce` is random, and new for each process. `abandoned` counts threads by function."""
        super().__init__()
        self.stats = WorkerStats()
        self.takes_tasks = True
        self.has_answer = False
        self._number, self._workers = number, workers
        self._pausing = False
        self._start, self._abandoned = start, abandoned
        self._restart_from: float | None = None
        self._is_leaving = False
        self._running: dict[int, _Running] = {}
        self._ended: list[AttemptEnd] = []
        self._request = AskTasks(nonce, 0, [], [])
        self._awaits_answer = False
        self._asked_at = self._counted_at = -math.inf
        self._logged_at: dict[str, float] = {}
        self.switch_to(code, 0)

    def switch_to(self, code: GameCode, first_tick: int) -> None:
        """Tries that are running go on to their end, in the code that they began with."""
        self.code, self._settings = code, code.settings
        self._game, self._tasks = code.rules.game, code.rules.tasks
        self.stats.backlog = {}
        for task in self._tasks.values():  # so that Prometheus sees each count's first rise
            self.stats.tries.update({(task.__name__, outcome): 0 for outcome in OUTCOMES})
            self.stats.given_up[task.__name__] += 0

    def check_against(self, code: GameCode | None) -> None:
        """A worker stores nothing that new code could fail to load."""

    def set_paused(self, paused: bool) -> None:
        self._pausing = paused

    @property
    def paused_after(self) -> int | None:
        """0 once it can be given no task, which might be one that new code has asked for."""
        return 0 if self._pausing and not (self._awaits_answer and self._request.shares) else None

    @property
    def is_idle(self) -> bool:
        """It runs nothing, and the store knows of all that it has run."""
        return not (self._running or self._ended or self._awaits_answer)

    @property
    def must_restart(self) -> bool:
        """To be rid of its abandoned threads. No try is cut short by that."""
        return self._is_leaving and self.is_idle

    def receive(self, sender: Address, message: Message, now: float) -> None:
        asked = (self._request.nonce, self._request.serial) if self._awaits_answer else None
        if isinstance(message, DueTasks) and (message.nonce, message.serial) == asked:
            self._awaits_answer, self.has_answer = False, True
            self.stats.delays = dict.fromkeys(self._tasks, 0.0) | message.delays
            if message.backlog:
                self._counted_at = now
                self.stats.backlog = {
                    task.__name__: sum(message.backlog.get(name, 0) for name in all_names(task))
                    for task in self._tasks.values()
                }
            for attempt in message.attempts:
                self._begin(attempt, now)

    def advance(self, now: float) -> float:
        deadline = math.inf
        for running in list(self._running.values()):
            if running.result.done() or now >= running.began + running.task.timeout:
                self._finish(running, now)
            else:
                deadline = min(deadline, running.began + running.task.timeout)
        if now >= self._next_request():
            if not self._awaits_answer:
                nonce, serial = self._request.nonce, self._request.serial + 1
                recount = self._number == 0 and now >= self._counted_at + COUNT_SECONDS
                self._request = AskTasks(nonce, serial, self._shares(now), self._ended, recount)
                self._ended = []
            self._awaits_answer, self._asked_at = True, now
            self.send(STORE, self._request)
        counts = Counter(running.task.__name__ for running in self._running.values())
        self.stats.running = {name: counts[name] for name in self.stats.given_up}
        self.stats.running_tasks = len(self._running)
        return min(deadline, self._next_request())

    def check_invariants(self) -> None:
        for task, count in Counter(running.task for running in self._running.values()).items():
            assert count <= task.concurrency, f"too many of {task.__name__} are running"

    def _next_request(self) -> float:
        if self._awaits_answer:
            return self._asked_at + REPEAT_SECONDS
        if self._ended:
            return self._asked_at + LEAST_PAUSE
        return self._asked_at + self._settings.tick_seconds if self.takes_tasks else math.inf

    def _shares(self, now: float) -> list[Share]:
        """A function's concurrency is divided among the workers, or among as many as it allows."""
        shares, end_by = [], self._plan_restart(now)
        for name, task in self._tasks.items() if self.takes_tasks and not self._pausing else ():
            if self._number < (workers := min(self._workers, task.concurrency)):
                names = all_names(task)  # each name that it has had gets the room in turn
                held = [number for number, r in self._running.items() if r.attempt.task in names]
                room = max(0, len(range(self._number, task.concurrency, workers)) - len(held))
                if task.__name__ in self.stats.stuck or now + task.timeout >= end_by:
                    room = 0
                has_turn = name == names[self._request.serial % len(names)]
                shares.append(Share(name, self._number, workers, room * has_turn, held))
        return shares

    def _plan_restart(self, now: float) -> float:
        """Return the time by which a new try would have to end, so as not to put a restart off."""
        abandoned = self._abandoned()
        self.stats.abandoned = abandoned.total()
        self.stats.stuck = [name for name, count in abandoned.items() if count >= MAX_ABANDONED]
        if self._restart_from is None:
            self._restart_from = now + RESTART_SECONDS
        if not self.stats.stuck or now < self._restart_from:
            return math.inf
        if not self._running:
            self._is_leaving, self.takes_tasks = True, False
        return max((r.began + r.task.timeout for r in self._running.values()), default=now)

    def _begin(self, attempt: Attempt, now: float) -> None:
        task = self._tasks[attempt.task]
        if attempt.losses >= MAX_LOSSES and task.retries is not None:
            self._give_up(attempt, task, TaskFailure.CRASHED)
            return
        try:
            arguments = task.handler.complete(arguments_for(None, task.handler, attempt.arguments))
        except ValueError as error:
            result: Future[Any] = Future()
            result.set_exception(error)
        else:
            result = self._start(task, arguments | ({KEY: attempt.key} if task.takes_key else {}))
        self._running[attempt.number] = _Running(attempt, task, result, now)

    def _finish(self, running: _Running, now: float) -> None:
        attempt, task, result, began = self._running.pop(running.attempt.number)
        self.stats.duration.observe(now - began)
        error: BaseException | None
        if result.cancelled():  # asyncio does this for a coroutine that raises CancelledError
            error = CancelledError("the task raised this before its timeout")
        elif result.cancel():
            error = TimeoutError(f"after {task.timeout:g} s")
        else:
            error = result.exception()
        if error is None:
            outcome = "returned"
            self._end(attempt, self._encoded(attempt, task, result.result()))
        elif isinstance(error, Refused):
            outcome = "refused"
            self._end(attempt, pack(("refused", reason_of(error))))
        else:
            outcome = "timed_out" if isinstance(error, TimeoutError) else "raised"
            self._fail(attempt, task, error, now)
        self.stats.tries[task.__name__, outcome] += 1

    def _encoded(self, attempt: Attempt, task: Task[Any], value: object) -> bytes:
        try:
            return b"\x92" + pack(None) + pack_untyped(value, "its result")
        except ValueError as error:  # it has had its effect, so `otherwise` must not run
            log.error("the task %s %s has run, but %s", task.__name__, attempt.key, error)
            return pack(("unknown", "the task's result cannot be sent"))

    def _fail(self, attempt: Attempt, task: Task[Any], error: BaseException, now: float) -> None:
        if now >= self._logged_at.get(task.__name__, -math.inf) + LOG_SECONDS:
            self._logged_at[task.__name__] = now
            text = "try %d of the task %s %s failed; more failures are only counted for %g s"
            which = attempt.failures + 1, task.__name__, attempt.key
            log.warning(text, *which, LOG_SECONDS, exc_info=error)
        if task.retries is None or attempt.failures < task.retries:
            longest = max(LONGEST_BACKOFF, task.backoff)
            delay = min(task.backoff * 2.0 ** min(attempt.failures, 64), longest)
            self._end(attempt, None, jittered(delay, f"{attempt.key} {attempt.failures}"))
        elif isinstance(error, TimeoutError):
            self._give_up(attempt, task, TaskFailure.TIMED_OUT)
        elif self._settings.local and isinstance(error, Exception):
            self._give_up(attempt, task, with_exception(error, self._game, task.function))
        else:
            self._give_up(attempt, task, TaskFailure.RAISED)

    def _give_up(self, attempt: Attempt, task: Task[Any], reason: str) -> None:
        """Each is logged, since someone may have to look its key up at the outside service."""
        self.stats.given_up[task.__name__] += 1
        log.error("gave up the task %s %s: %r", task.__name__, attempt.key, str(reason))
        self._end(attempt, pack(("failed", str(reason))))

    def _end(self, attempt: Attempt, outcome: bytes | None, delay: float = 0.0) -> None:
        self._ended.append(
            AttemptEnd(attempt.number, attempt.key, attempt.failures, outcome, delay)
        )
