"""Where tasks run: each `def` on a thread of its own, and every `async def` on one event loop.

Neither is the worker's own loop, so a task that blocks holds up no heartbeat.
"""

import asyncio
import inspect
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from typing import Any

from shard.game.tasks import Task


class TaskThreads:
    def __init__(self, on_done: Callable[[], object]) -> None:
        """`on_done` is called from any thread."""
        self._on_done = on_done
        self._threads: dict[Future[Any], str] = {}
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="async tasks", daemon=True).start()

    def close(self) -> None:
        """Tasks that are still running are abandoned."""
        self._on_done = lambda: None
        self._loop.call_soon_threadsafe(self._loop.stop)

    def abandoned(self) -> Counter[str]:
        """By function: threads still in a try that has timed out. Python cannot end them."""
        return Counter(name for result, name in self._threads.copy().items() if result.cancelled())

    def start(self, task: Task[Any], arguments: dict[str, Any]) -> Future[Any]:
        if inspect.iscoroutinefunction(task.function):
            result = asyncio.run_coroutine_threadsafe(awaited(task.function, arguments), self._loop)
        else:
            result = Future()
            self._threads[result] = task.__name__
            work = partial(self._call, task.function, result), arguments, result
            run = partial(copy_context().run, self._run)  # so that the log names the worker
            threading.Thread(target=run, args=work, name=task.__name__, daemon=True).start()
        result.add_done_callback(lambda _: self._on_done())
        return result

    def _call(self, function: Callable[..., Any], result: Future[Any], /, **arguments: Any) -> Any:
        """An `async def` behind a plain decorator looks like a `def` until it has been called."""
        if not inspect.isawaitable(value := function(**arguments)):
            return value
        rest = asyncio.run_coroutine_threadsafe(awaited(lambda: value, {}), self._loop)
        result.add_done_callback(lambda _: rest.cancel())
        return rest.result()

    def _run(self, *work: Any) -> None:
        run_into(*work)
        del self._threads[work[-1]]


def run_into(function: Callable[..., Any], arguments: dict[str, Any], result: Future[Any]) -> None:
    """`result` stays pending meanwhile, so that it can be cancelled."""
    with suppress(InvalidStateError):
        try:
            value = function(**arguments)
        except BaseException as error:
            result.set_exception(error)
        else:
            result.set_result(value)


async def awaited(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    try:
        return await function(**arguments)
    except (SystemExit, KeyboardInterrupt) as error:  # these would end the loop of all tasks
        raise RuntimeError("a task must not end its process") from error
