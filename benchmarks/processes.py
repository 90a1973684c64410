"""Runs parts of a benchmark in processes of their own."""

import contextlib
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

PROCESSES = multiprocessing.get_context("spawn")


@contextlib.contextmanager
def child(target: Callable[..., None], *arguments: object) -> Iterator[None]:
    process = PROCESSES.Process(target=target, args=arguments, daemon=True)
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


def in_new_process(work: Callable[..., Any], *arguments: object) -> Any:
    """Call `work` in a new process, whose heap has no freed memory that could hide growth."""
    with ProcessPoolExecutor(1, PROCESSES) as pool:
        return pool.submit(work, *arguments).result()
