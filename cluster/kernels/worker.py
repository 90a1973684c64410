"""A process that runs steps of the warm-up for `cluster.kernels.pool`.

Each request and report is a line: a word and its argument. The process ends when its input does.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event

from shard.compiled.cache import KernelCache, is_kept
from shard.warmup import STEPS


class Worker(event.Listener):  # type: ignore[misc]
    def __init__(self) -> None:
        self._reports = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8")
        os.dup2(2, 1)  # whatever else is printed goes with the errors
        self._has_compiled = False

    def run(self) -> None:
        KernelCache.take_turn = self._take_turn
        event.register("numba:compile", self)
        if not is_kept():
            self._report("unkept")
        for name in STEPS:
            self._report("step", name)
        while True:
            STEPS[self._ask("next")]()

    def on_start(self, _: object) -> None:
        if not self._has_compiled:
            self._has_compiled = True
            self._report("compiling")

    def on_end(self, _: object) -> None:
        pass

    @contextmanager
    def _take_turn(self, kernel: str) -> Iterator[None]:
        self._ask("take", kernel)
        try:
            yield
        finally:
            self._report("give", kernel)

    def _ask(self, word: str, argument: str = "") -> str:
        self._report(word, argument)
        if not (answer := sys.stdin.readline().strip()):
            os._exit(0)
        return answer

    def _report(self, word: str, argument: str = "") -> None:
        try:
            self._reports.write(f"{word} {argument}\n")
        except OSError:  # the pool has gone
            os._exit(0)


if __name__ == "__main__":
    Worker().run()
