"""A worker alone, before a store that always has more tasks for it."""

from collections import Counter
from concurrent.futures import Future
from itertools import count
from types import SimpleNamespace

from cluster.tasks.worker import MAX_ABANDONED, RESTART_SECONDS, Worker
from shard.game.code import GameCode
from shard.machine import STORE
from shard.messages.tasks import Attempt, DueTasks
from shard.schema.encoding import pack
from shard.settings import WorldSettings
from worldshard import Game, task


@task(timeout=1, concurrency=100, retries=None)
def hang(): ...


@task(timeout=30, concurrency=1)
def slow(): ...


@task(timeout=2, concurrency=1)
def quick(): ...


class Bench:
    def __init__(self, **seconds):
        """Each function's tries take so long."""
        tasks = {each.__name__: each for each in (hang, slow, quick) if each.__name__ in seconds}
        rules = SimpleNamespace(game=Game, tasks=tasks)
        self.worker = Worker(
            0, 1, GameCode(WorldSettings(), rules), b"", self._start, self.abandoned
        )
        self.worker.send = lambda _, request: self._requests.append(request)
        self.now, self.tries, self.ended = 0.0, [], []
        self._seconds, self._requests, self._numbers = seconds, [], count()

    def abandoned(self):
        return Counter(name for name, _, result in self.tries if result.cancelled())

    def starts(self, function):
        return [began for name, began, _ in self.tries if name == function]

    def step(self):
        self.now += 0.5
        for name, began, result in self.tries:
            if self.now >= began + self._seconds[name] and not result.done():
                result.set_result(None)
        self.worker.advance(self.now)
        while self._requests:
            asked = self._requests.pop()
            self.ended += asked.ended
            names = [share.task for share in asked.shares for _ in range(share.room)]
            due = [Attempt(next(self._numbers), name, name, pack({}), 0, 0) for name in names]
            self.worker.receive(STORE, DueTasks(asked.nonce, asked.serial, due, {}), self.now)

    def _start(self, task, arguments):
        self.tries.append((task.__name__, self.now, Future()))
        return self.tries[-1][-1]


def test_stuck_threads_hold_back_only_their_function_and_a_restart_cuts_no_try_short():
    bench = Bench(hang=1e9, slow=25, quick=0.5)
    while not bench.worker.must_restart and bench.now < 200:
        bench.step()

    assert bench.abandoned() == {"hang": MAX_ABANDONED}
    assert bench.starts("slow") == [0.5, 25.5, 50.5]
    assert RESTART_SECONDS < 75 <= bench.starts("quick")[-1] <= bench.now < 77
    assert len(bench.ended) == len(bench.tries)
    assert {end.key for end in bench.ended if end.outcome is None} == {"hang"}


def test_a_function_goes_on_without_a_restart_when_its_threads_end():
    bench = Bench(hang=1e9)
    while bench.now < 10:
        bench.step()
    assert bench.worker.stats.stuck == ["hang"]
    bench.tries.clear()
    bench.step()

    assert (len(bench.tries), bench.worker.stats.stuck) == (hang.concurrency, [])


def test_a_task_that_raises_cancelled_error_has_not_timed_out():
    bench = Bench(slow=25)
    bench.step()
    bench.tries[0][-1].cancel()
    bench.step()

    assert +bench.worker.stats.tries == {("slow", "raised"): 1}
