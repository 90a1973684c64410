"""The store's only writer."""

import asyncio
import contextlib

from cluster.coordinator.messages import Report
from cluster.errors import UserError
from cluster.metrics.collector import StatsCollector
from cluster.metrics.series import STORE_SERIES
from cluster.roles.base import Member, Unfit
from cluster.store import Outage, Store, StoreError, open_store
from cluster.store.batching import BatchingStoreService

_OPEN_SECONDS = 20.0
"""How long a new process waits for the database before it reports in, and says why it waits."""


class StoreMember(Member):
    async def open(self) -> None:
        loop = asyncio.get_running_loop()
        self._store = store = BatchingStoreService(
            self._open_store, lambda: loop.call_soon_threadsafe(self._driver.wake)
        )
        try:
            with contextlib.suppress(Outage, TimeoutError):  # it goes on trying
                await asyncio.wait_for(asyncio.wrap_future(store.start()), _OPEN_SECONDS)
        except StoreError as error:
            raise UserError(str(error)) from None
        labels = {"world": self._world.name}
        self._registry.register(StatsCollector(lambda: store, STORE_SERIES, labels))
        self._join(store, self._report)

    async def run(self) -> None:
        try:
            await super().run()
        except StoreError as error:
            raise Unfit(str(error)) from None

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
        world, layout, run = self._world, self._world.file.cluster, self._context.plan.run
        shards = 0 if self._context.world_exists else layout.shards
        return open_store(
            world.store, world.settings, shards, self._clock(), run, sync=layout.store_sync
        )
