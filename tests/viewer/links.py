"""A slow or broken link between the browser and a world."""

import asyncio
import threading
from contextlib import contextmanager

from benchmarks.delaying_proxy import DelayingProxy


class Link:
    """A `DelayingProxy` in a thread of its own, since Playwright's loop has the test's."""

    def __init__(self, world, round_trip=0.0):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._proxy = DelayingProxy(world.port, round_trip, jitter=round_trip / 10)

    def __enter__(self):
        self._thread.start()
        self._run(self._proxy.__aenter__())
        self.url = f"ws://{self._proxy.address}"
        return self

    def __exit__(self, *_):
        self._run(self._proxy.__aexit__())
        self._run(_cancel_the_rest())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def cut(self):
        self._call(self._proxy.cut)

    @contextmanager
    def stalled(self):
        stall = self._proxy.stalled()
        self._call(stall.__enter__)
        try:
            yield
        finally:
            self._call(lambda: stall.__exit__(None, None, None))

    def _call(self, function):
        async def call():
            function()

        self._run(call())

    def _run(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)


async def _cancel_the_rest():
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)
