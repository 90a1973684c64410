"""The process that runs the game's tasks."""

import asyncio
import contextlib
import math
import os

from cluster.coordinator.code_follower import CodeFollower
from cluster.coordinator.messages import Report
from cluster.metrics.series import WORKER_SERIES
from cluster.roles.base import MemberProcess, MustRestart, until
from cluster.tasks.threads import TaskThreads
from cluster.tasks.worker import Worker
from shard.runtime.time_limit import TimeLimit

LATE_SECONDS = 5.0
"""`status` names a function whose tasks wait this long for their turn."""

_FINISH_SECONDS = 3.0
"""How long a world that stops waits for running tasks. The rest run again after the next `up`."""


class WorkerProcess(MemberProcess):
    async def open(self) -> None:
        world, number, loop = self._world, self._address.number, asyncio.get_running_loop()
        threads = TaskThreads(lambda: loop.call_soon_threadsafe(self._driver.wake))
        self._resources.callback(threads.close)
        loader, workers = self._context.code, world.file.cluster.task_workers
        code, limit = loader.install(loader.bundles.current()), TimeLimit(math.inf)
        self._worker = worker = Worker(
            number, workers, code, os.urandom(16), threads.start, threads.abandoned
        )
        self._export(lambda: worker.stats, WORKER_SERIES, worker=str(number))
        # It loads no version ahead: a running task could import from one that is then refused.
        follower = CodeFollower(worker, lambda _: worker.code, limit.exempt()(loader.install))
        self._drive_member(worker, self._report, time_limit=limit, follower=follower)

    async def close(self) -> None:
        self._worker.takes_tasks = False
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(until(lambda: self._worker.is_idle, 0.02), _FINISH_SECONDS)

    def _report(self) -> Report:
        stats, trouble = self._worker.stats, None
        stuck = f"threads of {', '.join(stats.stuck)} are stuck past their timeout"
        if self._worker.must_restart:
            raise MustRestart(f"{stuck}; give their I/O a timeout too")
        delay, name = max(((d, name) for name, d in stats.delays.items()), default=(0, ""))
        if stats.stuck:
            trouble = f"too many {stuck}, so those tasks wait"
        elif delay >= LATE_SECONDS:
            trouble = f"tasks of {name} have been waiting for {delay:.0f} s"
        counts: dict[str, float] = {"running_tasks": stats.running_tasks}
        return Report(self._worker.has_answer, counts, trouble=trouble, backlog=stats.backlog)
