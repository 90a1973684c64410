"""Shares out the steps of the warm-up among processes, and lets one at a time compile a kernel.

It starts one process, and the others only once a kernel turns out to be missing from the cache.
"""

import os
import subprocess
import sys
import threading
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, cast

import psutil

MAX_JOBS = 6
"""More processes would only wait for the longest step, and each takes memory."""

_WORKER = (sys.executable, "-P", "-m", "cluster.kernels.worker")
_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


@dataclass(frozen=True)
class CompileProgress:
    steps: int = 0
    done: int = 0
    is_compiling: bool = False
    """False for as long as every kernel has been found in the cache."""
    is_kept: bool = True
    """False if none of the usual folders for the cache can be written to."""
    failure: str = ""

    @property
    def has_ended(self) -> bool:
        return bool(self.failure) or 0 < self.steps == self.done

    @property
    def step(self) -> str:
        if not self.is_compiling:
            return "loading kernels"
        return f"compiling kernels: {self.done} of {self.steps} steps done"

    @property
    def fraction(self) -> float | None:
        return self.done / self.steps if self.is_compiling else None


class CompilerPool:
    """Starts at once, in the environment as it is then. Close it once its progress has ended."""

    def __init__(self, jobs: int | None = None, command: tuple[str, ...] = _WORKER) -> None:
        self.progress = CompileProgress()
        self._jobs, self._command = jobs or min(usable_cores(), MAX_JOBS), command
        self._environment, self._folder = dict(os.environ), os.getcwd()
        self._lock, self._ended = threading.RLock(), threading.Event()
        self._turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._steps: list[str] = []
        self._started = 0
        self._workers: list[subprocess.Popen[str]] = []
        self._add_worker()

    def wait(self, seconds: float | None) -> CompileProgress:
        """Wait for the end, but for no longer than `seconds`."""
        self._ended.wait(seconds)
        return self.progress

    def close(self) -> None:
        """End the processes. What they have compiled so far stays in the cache."""
        with self._lock:
            self._ended.set()
        for worker in self._workers:
            worker.kill()
            worker.wait()

    def _add_worker(self) -> None:
        worker = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            bufsize=1,
            env=self._environment,
            cwd=self._folder,
            start_new_session=True,  # Ctrl-C is for the pool's owner, which then closes it
        )
        self._workers.append(worker)
        threading.Thread(target=self._serve, args=(worker,), daemon=True).start()

    def _serve(self, worker: subprocess.Popen[str]) -> None:
        requests, reports = cast(IO[str], worker.stdin), cast(IO[str], worker.stdout)
        step = None
        with suppress(OSError), requests, reports, ExitStack() as turn:
            for line in reports:
                match line.strip().partition(" "):
                    case "step", _, name:
                        self._note_step(name)
                    case "next", _, _:
                        if (step := self._next_step(after=step)) is None:
                            return
                        requests.write(f"{step}\n")
                    case "take", _, kernel:
                        with self._lock:
                            lock = self._turns[kernel]
                        turn.enter_context(lock)
                        requests.write("go\n")
                    case "give", _, _:
                        turn.close()
                    case "compiling", _, _:
                        self._use_all_cores()
                    case "unkept", _, _:
                        with self._lock:
                            self.progress = replace(self.progress, is_kept=False)
        where = f'in the step "{step}"' if step else "as it started"
        failure = f"the kernels did not compile: a process ended {where}, status {worker.wait()}"
        with self._lock:
            if not self._ended.is_set():
                self.progress = replace(self.progress, failure=failure)
                self._ended.set()

    def _note_step(self, name: str) -> None:
        with self._lock:
            if name not in self._steps:
                self._steps.append(name)
                self.progress = replace(self.progress, steps=len(self._steps))

    def _next_step(self, after: str | None) -> str | None:
        with self._lock:
            self.progress = replace(self.progress, done=self.progress.done + (after is not None))
            if self.progress.done == len(self._steps):
                self._ended.set()
            if self._started == len(self._steps):
                return None
            self._started += 1
            return self._steps[self._started - 1]

    def _use_all_cores(self) -> None:
        with self._lock:
            if self.progress.is_compiling or self._ended.is_set():
                return
            self.progress = replace(self.progress, is_compiling=True)
            with suppress(OSError):  # those that have started do all the steps
                for _ in range(min(self._jobs - 1, len(self._steps) - self._started)):
                    self._add_worker()


def usable_cores() -> int:
    """The cores that this process may run on, within a container's quota."""
    cores = os.cpu_count() or 1
    with suppress(AttributeError):  # macOS has no affinity
        cores = len(psutil.Process().cpu_affinity())
    with suppress(OSError, ValueError):  # no such file, or "max"
        quota, period = map(int, _CPU_QUOTA.read_text("ascii").split())
        cores = min(cores, -(-quota // period))
    return cores
