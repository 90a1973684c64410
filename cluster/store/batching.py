"""The store's state machine. A thread serves all waiting requests as one database transaction."""

import math
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Executor, Future, ThreadPoolExecutor

from cluster.store.errors import Outage
from cluster.store.interface import log
from cluster.store.logic.store import REQUESTS, Store, StoreRequest
from shard.histogram import Histogram
from shard.machine import Address, Machine, Message
from shard.messages.storage import Commit, Committed, Open, Opened

IDLE_SECONDS = 1.0
"""A store that is asked nothing for this long serves an empty batch, which renews its lease."""

RETRY_SECONDS = 0.25
SLOW_SECONDS = 2.0
RECOVERED_SECONDS = 5.0
"""The log waits this long to say that the store works again, since a full disk comes and goes."""

GATHER_SECONDS = 0.002, 0.015
"""Regions tick together. If batches take long, one waits for their other commits for up to half
that time, within these bounds. A commit that misses a batch would take two round trips."""

EMPTY_GATHER_SECONDS = 0.004
"""Commits that change nothing wait this long for the others, as a batch costs more than they do."""

SIZE_SECONDS = 10.0
MAX_WAITING = 20_000

_Batch = dict[Hashable, tuple[Address, Message]]


class BatchingStoreService(Machine):
    """Only `close` blocks. `advance` raises if the store is lost for good.

    Args:
        open_store: Called on the thread, and again after each `Outage` that it raises.
        wake: Called from the thread when `advance` is due.
        thread: Runs the batches. The simulation passes one that works on virtual time.
        side: Gets the requests that are not a region's, so that no commit waits for their reads.
    """

    def __init__(
        self,
        open_store: Callable[[], Store],
        wake: Callable[[], object],
        thread: Executor | None = None,
        side: "BatchingStoreService | None" = None,
    ) -> None:
        super().__init__()
        self.store: Store | None = None
        self._trouble: str | None = None
        self._open_store = open_store
        self._wake = wake
        self._side = side
        self._thread = thread or ThreadPoolExecutor(1, "store")
        self._waiting: _Batch = {}
        self._batch: _Batch = {}
        self._answers: Future[list[Message | None]] | None = None
        self._began = self._retry_at = -math.inf
        self._failed_to_write = self._opens_wait = False
        self._sized_at = -math.inf
        self.measures_size = True
        self._serves = "commits" if side else "commits and logins"
        if side:
            side._serves = "logins"
        self._logged_trouble: str | None = None
        self._troubled_at = self._waiting_since = -math.inf
        self._committers: OrderedDict[Address, float] = OrderedDict()
        """When each region that has lately sent a commit last did, the earliest first."""
        self.commit_seconds = self.last_commit_seconds = 0.0
        """How long a batch of commits has lately taken, and how long the last did."""
        self.batch_duration: Histogram = side.batch_duration if side else Histogram()
        self._requests = self.size = self.dropped_mail = self.dropped_events = 0

    @property
    def trouble(self) -> str | None:
        """Why requests go unanswered. Their senders wait and ask again."""
        return self._trouble or (self._side.trouble if self._side else None)

    @property
    def commits_are_paused(self) -> bool:
        return self._trouble is not None

    @property
    def stalled(self) -> int:
        return int(self.trouble is not None)

    @property
    def requests(self) -> int:
        return self._requests + (self._side.requests if self._side else 0)

    def start(self) -> Future[list[Message | None]]:
        """Open the store ahead of the first request."""
        return self._thread.submit(self._serve, [], 0.0)

    def close(self) -> None:
        self._wake = lambda: None
        if self._side:
            self._side.close()
        self._thread.shutdown()
        if self.store is not None:
            self.store.close()

    def receive(self, sender: Address, message: Message, now: float) -> None:
        if self._side and not isinstance(message, Commit | Open):
            self._side.receive(sender, message, now)
        elif isinstance(message, REQUESTS) and len(self._waiting) < MAX_WAITING:
            key = _request_key(sender, message)
            if not self._waiting:
                self._waiting_since = now
            if key not in self._batch:
                self._waiting.setdefault(key, (sender, message))

    def advance(self, now: float) -> float:
        if self._side is None or self.store is None:
            return self._advance(now)
        due = self._side.advance(now)
        self._outbox += self._side.take_outbox()
        return min(due, self._advance(now))

    def _advance(self, now: float) -> float:
        if self._answers is not None and self._answers.done():
            self._finish(self._answers, now)
        if self._answers is None:
            due = (
                max(self._retry_at, self._gathered_at())
                if self._waiting
                else self._began + IDLE_SECONDS
            )
            if now < due:
                return due
            self._begin(now)
        if now < self._began + SLOW_SECONDS:
            return self._began + SLOW_SECONDS
        silent = f"the database has not answered for {SLOW_SECONDS:g} s"
        self._set_trouble(self._trouble or silent, now)
        return math.inf

    def check_invariants(self) -> None:
        assert self._answers or not self._batch, "a batch is not being served"
        assert self._waiting.keys().isdisjoint(self._batch), "a request waits while it is served"
        newest: dict[Address, int] = {}
        for to, answer in self._outbox:
            if isinstance(answer, Committed | Opened):
                assert answer.epoch >= newest.get(to, 0), f"{to} is answered for an earlier epoch"
                newest[to] = answer.epoch
        commits = [(to, a.epoch, a.tick) for to, a in self._outbox if isinstance(a, Committed)]
        assert len(commits) == len(set(commits)), f"a commit is answered twice: {commits}"

    def _gathered_at(self) -> float:
        least, most = GATHER_SECONDS
        patience = min(self.commit_seconds / 2, most)
        if len(self._waiting) >= len(self._committers) or self._opens_wait:
            return -math.inf
        if patience >= least:
            return self._waiting_since + patience
        if all(_is_empty_commit(message) for _, message in self._waiting.values()):
            return self._waiting_since + EMPTY_GATHER_SECONDS
        return -math.inf

    def _set_trouble(self, trouble: str | None, now: float) -> None:
        self._trouble = trouble
        if trouble is not None:
            if trouble != self._logged_trouble:
                log.error("this writer's %s are paused: %s", self._serves, trouble)
            self._logged_trouble, self._troubled_at = trouble, now
        elif self._logged_trouble and now - self._troubled_at >= RECOVERED_SECONDS:
            log.info("the store works again for %s", self._serves)
            self._logged_trouble = None

    def _begin(self, now: float) -> None:
        # One `Open` at a time, so that its region loads while the next one's entities are read.
        opens = [key for key, (_, message) in self._waiting.items() if isinstance(message, Open)]
        later = {key: self._waiting.pop(key) for key in opens[1:]}
        self._batch, self._waiting, self._began = self._waiting, later, now
        self._opens_wait = bool(later)
        requests = [
            StoreRequest(sender.number, message) for sender, message in self._batch.values()
        ]
        self._answers = self._thread.submit(self._serve, requests, now)
        self._answers.add_done_callback(lambda _: self._wake())

    def _serve(self, requests: list[StoreRequest], now: float) -> list[Message | None]:
        if self.store is None:
            self.store = self._open_store()
        if self.measures_size and now - self._sized_at >= SIZE_SECONDS:
            self.size, self._sized_at = self.store.connection.size(), now
        answers = self.store.serve(requests, now)
        dropped = self.store.dropped
        self.dropped_mail, self.dropped_events = dropped.messages, dropped.events
        return answers

    def _finish(self, done: Future[list[Message | None]], now: float) -> None:
        batch, self._batch, self._answers = self._batch, {}, None
        writes = any(isinstance(message, Commit | Open) for _, message in batch.values())
        try:
            answers = done.result()
        except Outage as outage:
            self._set_trouble(str(outage), now)
            self._retry_at = now + RETRY_SECONDS
            self._failed_to_write |= writes
            return
        if batch:
            self._requests += len(batch)
            self.batch_duration.observe(now - self._began)
        if committers := [to for to, message in batch.values() if isinstance(message, Commit)]:
            # One long batch, such as a large region's first, says little of the next.
            self.last_commit_seconds = now - self._began
            taken = min(self.last_commit_seconds, 2 * self.commit_seconds + 0.05)
            self.commit_seconds += (taken - self.commit_seconds) / 4
            for region in committers:
                self._committers[region] = now
                self._committers.move_to_end(region)
            while next(iter(self._committers.values())) <= self._began - IDLE_SECONDS:
                self._committers.popitem(last=False)
        if writes or not self._failed_to_write:  # a full disk can still be read
            self._failed_to_write = False
            self._set_trouble(None, now)
        for (sender, _), answer in zip(batch.values(), answers, strict=True):
            if answer is not None:
                self.send(sender, answer)


def _is_empty_commit(message: Message) -> bool:
    if not isinstance(message, Commit) or message.tables or message.slices or message.walls:
        return False
    return not (
        message.records or message.walkers or message.sent or message.consumed or message.destroyed
    )


def _request_key(sender: Address, message: Message) -> Hashable:
    """A key that the repeats of a costly request share, so that it is served only once."""
    if isinstance(message, Commit):
        return sender, message.epoch, message.tick
    return (sender, message.nonce) if isinstance(message, Open) else object()
