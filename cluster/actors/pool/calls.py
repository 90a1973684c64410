"""Awaits Ray's calls from an event loop."""

import asyncio
from collections.abc import Coroutine
from typing import Any

import ray
from ray.exceptions import ActorDiedError, RayError

from cluster.coordinator.messages import COULD_NOT_START
from cluster.errors import UserError

_tasks: set[asyncio.Task[None]] = set()
"""The event loop itself keeps only a weak reference to a task."""


class ActorCallFailed(Exception):
    """The message says what happened to the process that was called."""


async def await_call(call: Any, seconds: float | None) -> Any:
    outcome = asyncio.wrap_future(call.future())
    outcome.add_done_callback(lambda done: done.cancelled() or done.exception())
    try:
        return await asyncio.wait_for(asyncio.shield(outcome), seconds)
    except TimeoutError:
        raise ActorCallFailed(f"its process did not answer within {seconds:g} s") from None
    except RayError as error:
        if isinstance(error, ActorDiedError) and error.actor_init_failed:
            cause = str(error).strip().splitlines()[-1]
            cause = cause.removeprefix(f"{UserError.__module__}.{UserError.__name__}: ")
            raise ActorCallFailed(f"{COULD_NOT_START}{cause:.300}") from None
        raise ActorCallFailed("its process died") from None


async def await_task(call: Any, seconds: float) -> Any:
    """A task for a node that has gone would wait in Ray for ever, so a late one is cancelled."""
    try:
        return await await_call(call, seconds)
    except ActorCallFailed:
        await asyncio.to_thread(ray.cancel, call)
        raise


def spawn(work: Coroutine[Any, Any, None]) -> None:
    _tasks.add(task := asyncio.create_task(work))
    task.add_done_callback(_tasks.discard)
