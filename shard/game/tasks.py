"""Tasks: functions that run outside any region, and so may block and do I/O."""

import inspect
import math
from collections.abc import Callable, Coroutine, Iterable
from enum import StrEnum
from functools import cached_property, partial, update_wrapper
from typing import Any, Generic, Protocol, TypeVar, overload

from shard.schema.errors import GameError
from shard.schema.handlers import Handler
from shard.schema.migrations import all_names
from shard.schema.signatures import signature_of

R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)

KEY = "key"
"""The parameter through which a task is given its idempotency key."""

MAX_CONCURRENCY = 1000
MAX_SECONDS = 86_400


class TaskFailure(StrEnum):
    """Why a task was given up, other than by raising `Refused`. Each equals that reason's text.

    None of them says whether a try has had its effect outside.
    """

    RAISED = "it failed on the server"
    TIMED_OUT = "it timed out on the server"
    CRASHED = "it kept crashing its worker"


class Task(Generic[R_co]):
    """A function that is marked `@task`. Calling it runs it here and now, as a unit test would."""

    __name__: str

    def __init__(
        self,
        function: Callable[..., Any],
        timeout: float,
        retries: int | None,
        backoff: float,
        concurrency: int,
    ) -> None:
        if not inspect.isfunction(function) or "self" in signature_of(function).parameters:
            raise GameError(f"@task takes a function outside any class, which {function!r} is not")
        name = function.__name__
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise GameError(f"the task {name} must return its result, and not yield")
        _check(name, "timeout", timeout, int | float, 0.001, MAX_SECONDS)
        _check(name, "backoff", backoff, int | float, 0, MAX_SECONDS)
        _check(name, "retries", 0 if retries is None else retries, int, 0, math.inf)
        _check(name, "concurrency", concurrency, int, 1, MAX_CONCURRENCY)
        update_wrapper(self, function)
        self.function = function
        self.timeout, self.retries, self.backoff = timeout, retries, backoff
        self.concurrency = concurrency
        self.takes_key = KEY in signature_of(function).parameters

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<task {self.__name__}>"

    @cached_property
    def handler(self) -> Handler:
        parameters = signature_of(self.function).parameters.values()
        return Handler(self.function, [each for each in parameters if each.name != KEY])


def _check(task: str, option: str, value: Any, kind: Any, least: float, most: float) -> None:
    if isinstance(value, bool) or not (isinstance(value, kind) and least <= value <= most):
        what = "a whole number" if kind is int else "seconds"
        upto = "" if most == math.inf else f" to {most:,}"
        raise GameError(f"the task {task}: {option} is {what} from {least}{upto}, not {value!r}")


class _Decorator(Protocol):
    @overload
    def __call__(self, function: Callable[..., Coroutine[Any, Any, R]], /) -> Task[R]: ...
    @overload
    def __call__(self, function: Callable[..., R], /) -> Task[R]: ...


@overload
def task(function: Callable[..., Coroutine[Any, Any, R]], /) -> Task[R]: ...
@overload
def task(function: Callable[..., R], /) -> Task[R]: ...
@overload
def task(
    *, timeout: float = 30, retries: int | None = 4, backoff: float = 1, concurrency: int = 16
) -> _Decorator: ...
def task(
    function: Callable[..., Any] | None = None,
    /,
    *,
    timeout: float = 30,
    retries: int | None = 4,
    backoff: float = 1,
    concurrency: int = 16,
) -> Any:
    """Let entities run this function with `run_task`: off the tick, and at least once.

    If it has a parameter `key`, that is the same on every try, and no other task has it.

    Args:
        timeout: The seconds after which a try counts as failed.
        retries: How often it is tried again after raising or timing out. None is for ever.
            Raising `Refused` ends it at once.
        backoff: The seconds before the first retry. They double each time, up to a minute.
        concurrency: How many tries of this function may run at once in the whole world.
    """
    make = partial(
        Task[Any], timeout=timeout, retries=retries, backoff=backoff, concurrency=concurrency
    )
    return make if function is None else make(function)


def tasks_among(members: Iterable[object]) -> dict[str, Task[Any]]:
    """By every name that they have had."""
    tasks: dict[str, Task[Any]] = {}
    for found in members:
        if type(found) is Task:
            _ = found.handler  # raises if an argument cannot be stored
            for name in all_names(found):
                if tasks.setdefault(name, found) is not found:
                    raise GameError(f"two tasks are named {name}; rename one")
    return tasks
