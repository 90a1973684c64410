"""The process that is the store's only writer."""

import asyncio
import contextlib

from cluster.coordinator.messages import Report
from cluster.metrics.series import STORE_SERIES
from cluster.roles.base import MemberProcess
from cluster.store import Store, open_store
from cluster.store.batching import BatchingStoreService
from cluster.store.errors import Outage

_OPEN_SECONDS = 20.0
"""How long a new process waits for the database before it reports why it is waiting."""


class StoreProcess(MemberProcess):
    async def open(self) -> None:
        loop = asyncio.get_running_loop()
        self._store = store = BatchingStoreService(
            self._open_store, lambda: loop.call_soon_threadsafe(self._driver.wake)
        )
        with contextlib.suppress(Outage, TimeoutError):  # the store keeps trying
            await asyncio.wait_for(asyncio.wrap_future(store.start()), _OPEN_SECONDS)
        self._export(lambda: store, STORE_SERIES)
        self._drive_member(store, self._report)

    async def close(self) -> None:
        await super().close()
        await asyncio.to_thread(self._store.close)

    def _report(self) -> Report:
        store = self._store
        return Report(
            ready=store.store is not None,
            stats={"dropped_messages": store.dropped_mail, "dropped_events": store.dropped_events},
            trouble=store.trouble,
        )

    def _open_store(self) -> Store:
        world, layout, run = self._world, self._world.file.cluster, self._config.run_id
        shards = 0 if self._context.appointment.world_exists else layout.shards
        return open_store(
            world.store, world.settings, shards, self._clock(), run, sync=layout.store_sync
        )
