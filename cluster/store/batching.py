"""The store's state machine. A thread serves all waiting requests as one database transaction."""

import math
from collections.abc import Callable, Hashable
from concurrent.futures import Executor, Future, ThreadPoolExecutor

from cluster.store.errors import Outage
from cluster.store.interface import REQUESTS, Store, StoreRequest, log
from shard.histogram import Histogram
from shard.machine import Address, Machine, Message
from shard.messages.storage import Commit, Committed, Open, Opened

IDLE_SECONDS = 1.0
"""A store that is asked nothing for this long serves an empty batch, which renews its lease."""

RETRY_SECONDS = 0.25
SLOW_SECONDS = 2.0
SIZE_SECONDS = 10.0
MAX_WAITING = 20_000

_Batch = dict[Hashable, tuple[Address, Message]]


class BatchingStoreService(Machine):
    """Only `close` blocks. `advance` raises if the store is lost for good.

    Args:
        open_store: Called on the thread, and again after each `Outage` that it raises.
        wake: Called from the thread when `advance` is due.
        thread: Runs the batches. The simulation passes one that works on virtual time.
    """

    def __init__(
        self,
        open_store: Callable[[], Store],
        wake: Callable[[], object],
        thread: Executor | None = None,
    ) -> None:
        super().__init__()
        self.store: Store | None = None
        self.trouble: str | None = None
        """Why requests go unanswered. Their senders wait and ask again."""
        self._open_store = open_store
        self._wake = wake
        self._thread = thread or ThreadPoolExecutor(1, "store")
        self._waiting: _Batch = {}
        self._batch: _Batch = {}
        self._answers: Future[list[Message | None]] | None = None
        self._began = self._retry_at = -math.inf
        self._failed_to_write = False
        self._sized_at = -math.inf
        self.batch_duration = Histogram()
        self.requests = self.size = self.dropped_mail = self.dropped_events = 0

    @property
    def stalled(self) -> int:
        return int(self.trouble is not None)

    def start(self) -> Future[list[Message | None]]:
        """Open the store ahead of the first request."""
        return self._thread.submit(self._serve, [], 0.0)

    def close(self) -> None:
        self._wake = lambda: None
        self._thread.shutdown()
        if self.store is not None:
            self.store.close()

    def receive(self, sender: Address, message: Message, now: float) -> None:
        if isinstance(message, REQUESTS) and len(self._waiting) < MAX_WAITING:
            key = _request_key(sender, message)
            if key not in self._batch:
                self._waiting.setdefault(key, (sender, message))

    def advance(self, now: float) -> float:
        if self._answers is not None and self._answers.done():
            self._finish(self._answers, now)
        if self._answers is None:
            due = self._retry_at if self._waiting else self._began + IDLE_SECONDS
            if now < due:
                return due
            self._begin(now)
        if now < self._began + SLOW_SECONDS:
            return self._began + SLOW_SECONDS
        self._set_trouble(self.trouble or f"the database has not answered for {SLOW_SECONDS:g} s")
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

    def _set_trouble(self, trouble: str | None) -> None:
        if trouble is None and self.trouble is not None:
            log.info("the store works again")
        elif trouble != self.trouble:
            log.error("the world is paused: %s", trouble)
        self.trouble = trouble

    def _begin(self, now: float) -> None:
        self._batch, self._waiting, self._began = self._waiting, {}, now
        requests = [
            StoreRequest(sender.number, message) for sender, message in self._batch.values()
        ]
        self._answers = self._thread.submit(self._serve, requests, now)
        self._answers.add_done_callback(lambda _: self._wake())

    def _serve(self, requests: list[StoreRequest], now: float) -> list[Message | None]:
        if self.store is None:
            self.store = self._open_store()
        if now - self._sized_at >= SIZE_SECONDS:
            self.size, self._sized_at = self.store.size(), now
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
            self._set_trouble(str(outage))
            self._retry_at = now + RETRY_SECONDS
            self._failed_to_write |= writes
            return
        if batch:
            self.requests += len(batch)
            self.batch_duration.observe(now - self._began)
        if writes or not self._failed_to_write:  # a full disk can still be read
            self._failed_to_write = False
            self._set_trouble(None)
        for (sender, _), answer in zip(batch.values(), answers, strict=True):
            if answer is not None:
                self.send(sender, answer)


def _request_key(sender: Address, message: Message) -> Hashable:
    """A key that the repeats of a costly request share, so that it is served only once."""
    if isinstance(message, Commit):
        return sender, message.epoch, message.tick
    return (sender, message.nonce) if isinstance(message, Open) else object()
