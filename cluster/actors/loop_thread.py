"""Runs a service on a thread of its own, leaving the main thread to Ray's calls."""

import asyncio
import logging
import os
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

import uvloop

from cluster.roles.base import BaseService, Unfit

log = logging.getLogger(__name__)

S = TypeVar("S", bound=BaseService)
T = TypeVar("T")

_SWITCH_SECONDS = 0.001
"""The longest that a scrape or one of Ray's threads keeps the interpreter from the loop."""


class ServiceThread(Generic[S]):
    """A failure to open is raised here. A later one ends the process, which is then replaced."""

    def __init__(self, create: Callable[[], S]) -> None:
        sys.setswitchinterval(_SWITCH_SECONDS)
        opened: Future[S] = Future()
        live = self._live(create, opened)
        threading.Thread(target=uvloop.run, args=(live,), name="service", daemon=True).start()
        self.service = opened.result()

    def close(self) -> None:
        self.wait_for(self.service.close())

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def call(self, function: Callable[[], T]) -> T:
        """Run it on the service's thread."""

        async def run() -> T:
            return function()

        return self.wait_for(run())

    async def _live(self, create: Callable[[], S], opened: Future[S]) -> None:
        self._loop = asyncio.get_running_loop()
        try:
            service = create()
            await service.open()
        except BaseException as error:
            opened.set_exception(error)
            return
        opened.set_result(service)
        try:
            await service.run()
        except BaseException as error:
            unforeseen = not isinstance(error, Unfit)
            log.error("ending this process, to be replaced: %s", error, exc_info=unforeseen)
            os._exit(1)
        await asyncio.Event().wait()
