"""A process that writes to the store. The first opens the world, and any others then join it."""

import asyncio
import contextlib
from pathlib import Path

from cluster.coordinator.messages import Report
from cluster.metrics.series import STORE_SERIES
from cluster.roles.base import MemberProcess
from cluster.store import Store, join_store, open_store
from cluster.store.batching import BatchingStoreService
from cluster.store.errors import Outage
from cluster.store.interface import log
from shard.machine import STORE

_SLOW_SECONDS, _WARNING_SECONDS = 5.0, 60.0
"""How long the store is slow before the log says so, and before it says so again."""

_OPEN_SECONDS = 20.0
"""How long a new process waits for the database before it reports why it is waiting."""


class StoreProcess(MemberProcess):
    async def open(self) -> None:
        loop, self._warn_at = asyncio.get_running_loop(), self._clock() + _SLOW_SECONDS

        def wake() -> None:
            loop.call_soon_threadsafe(self._driver.wake)

        is_first, side = self._address == STORE, None
        if not isinstance(self._world.store, Path):
            side = BatchingStoreService(self._join_store, wake)
            side.measures_size = False
        open_own = self._open_store if is_first else self._join_store
        self._store = store = BatchingStoreService(open_own, wake, side=side)
        store.measures_size = is_first
        self._resources.callback(store.close)
        with contextlib.suppress(Outage, TimeoutError):  # the store keeps trying
            await asyncio.wait_for(asyncio.wrap_future(store.start()), _OPEN_SECONDS)
        self._export(lambda: store, STORE_SERIES)
        self._drive_member(store, self._report)

    async def close(self) -> None:
        await super().close()
        await asyncio.to_thread(self._store.close)

    def _report(self) -> Report:
        store = self._store
        stats = {
            "dropped_messages": store.dropped_mail,
            "dropped_events": store.dropped_events,
            "paused_commits": int(store.commits_are_paused),
            "commit_ticks": round(store.commit_seconds * self._world.file.world.tick_rate, 2),
        }
        if stats["commit_ticks"] <= 1:
            self._warn_at = max(self._warn_at, self._clock() + _SLOW_SECONDS)
        elif self._clock() > self._warn_at:
            self._warn_at = self._clock() + _WARNING_SECONDS
            log.warning(
                "the store is slow: a commit takes %.0f ms, which is longer than a tick, so "
                "regions skip ticks; check the database's load and the network to it",
                store.last_commit_seconds * 1000,
            )
        return Report(store.store is not None, stats, trouble=store.trouble)

    def _join_store(self) -> Store:
        return join_store(self._world.store, self._world.settings, self._config.run_id)

    def _open_store(self) -> Store:
        world, layout, run = self._world, self._world.file.cluster, self._config.run_id
        shards = 0 if self._context.appointment.world_exists else layout.shards
        return open_store(
            world.store, world.settings, shards, self._clock(), run, sync=layout.store_sync
        )
