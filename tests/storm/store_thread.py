"""The store's writer thread on virtual time. A batch takes a while, and may fail."""

from concurrent.futures import Executor, Future
from functools import partial

from cluster.store.batching import RETRY_SECONDS
from cluster.store.errors import Outage
from shard.machine import STORE


class StoreThread(Executor):
    """A batch is stored at one moment and reported at a later one. Its process may die between."""

    def __init__(self, storm):
        self._storm = storm
        self.stalled_until = self.failing_until = 0.0

    def submit(self, serve, requests, now):
        storm, future = self._storm, Future()
        storm.counts["batch of several requests"] += len(requests) > 1
        process = next(p for p in storm.network.living if p.machine is serve.__self__)
        store = partial(self._store, process, future, serve, requests, now)
        storm.network.at(max(storm.now, self.stalled_until) + self._latency(), store)
        return future

    def _store(self, process, future, serve, requests, now):
        storm = self._storm
        if requests and process.alive:
            storm.triggers.fire(process, "batch", "store before its batch is stored")
        if not process.alive:
            return
        fails = storm.now < self.failing_until
        stored = not fails or storm.random.random() < 0.5
        if stored:
            answers = serve(requests, now)
            storm.recorder.served(requests, answers)
            if requests:
                storm.triggers.fire(process, "stored batch", "store after its batch is stored")
        if fails:
            storm.counts[f"failed batch that was {'stored' if stored else 'lost'}"] += bool(
                requests
            )
            storm.recorder.excuse(STORE, RETRY_SECONDS)
            finish = partial(future.set_exception, Outage("the database has gone away"))
        else:
            finish = partial(future.set_result, answers)
        storm.network.at(storm.now + self._latency(), finish)

    def _latency(self):
        return self._storm.random.uniform(0.0001, 0.0015)
