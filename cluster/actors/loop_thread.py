"""Runs a role's event loop on a thread of its own, leaving the other threads to Ray's calls."""

import asyncio
import logging
import os
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

import uvloop

from cluster.errors import UserError
from cluster.roles.base import MustRestart, WorldProcess

log = logging.getLogger(__name__)

P = TypeVar("P", bound=WorldProcess)
T = TypeVar("T")

_SWITCH_SECONDS = 0.001
"""The longest that a scrape or one of Ray's threads holds the GIL while the loop waits."""


class LoopThread(Generic[P]):
    """The constructor raises a failure to open. A later failure exits, to get a replacement."""

    def __init__(self, create: Callable[[], P]) -> None:
        sys.setswitchinterval(_SWITCH_SECONDS)
        opened: Future[P] = Future()
        main = self._main(create, opened)
        threading.Thread(target=uvloop.run, args=(main,), name="service", daemon=True).start()
        self.process = opened.result()

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def call(self, function: Callable[[], T]) -> T:
        """Run `function` on the loop's thread."""

        async def run() -> T:
            return function()

        return self.wait_for(run())

    async def _main(self, create: Callable[[], P], opened: Future[P]) -> None:
        self._loop = asyncio.get_running_loop()
        try:
            process = create()
            await process.open()
        except BaseException as error:
            opened.set_exception(error)
            return
        opened.set_result(process)
        try:
            await process.run()
        except BaseException as error:
            unexpected = not isinstance(error, MustRestart | UserError)
            log.error("ending this process, to be replaced: %s", error, exc_info=unexpected)
            os._exit(1)
        await asyncio.Event().wait()
