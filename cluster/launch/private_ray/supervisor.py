"""The process that owns a running world. It holds the lock until all its descendants are gone."""

import contextlib
import logging
import os
import secrets
import shutil
import signal
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from cluster.config.auth_keys import load_policy
from cluster.errors import UserError
from cluster.kernels.folders import provide_cache
from cluster.kernels.pool import CompilerPool
from cluster.launch.channel import Answer, Channel, Failed, Launch, Progress, Stopped, join_parent
from cluster.launch.private_ray import local_ray
from cluster.launch.private_ray.ray_processes import RayProcesses
from cluster.launch.processes import adopt_orphans, kill_descendants, own_descendants
from cluster.launch.startup import await_start
from cluster.logs.writing import log_to, rotate
from cluster.operating_system.processes import ProcessId
from cluster.operating_system.signals import STOP_SIGNALS
from cluster.run.config import RunConfig
from cluster.run.files import RunFiles

if TYPE_CHECKING:
    from cluster.actors.coordinator import CoordinatorHandle

log = logging.getLogger(__name__)

_STARTING_HOUSEKEEPING_SECONDS, _HOUSEKEEPING_SECONDS = 1.0, 5.0


class _Cancelled(BaseException):
    """A signal, or the end of the command, asks the world to stop."""


class Supervisor:
    def __init__(self, launch: Launch, channel: Channel) -> None:
        self._world = launch.world()
        self._files = RunFiles(self._world)
        self._channel = channel
        self._detach = launch.detach
        self._started = False
        self._signalled = False
        self._ray: RayProcesses | None = None
        self._housekeeping_due = 0.0
        run = self._files.read()
        assert run is not None
        self._run = run

    def run(self) -> None:
        log_to(self._files.log, "supervisor", self._world)
        # Ray prints a page of its own advice when an actor dies. The coordinator logs the fact.
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
        adopt_orphans()
        self._catch_signals()
        scratch = local_ray.make_scratch()
        self._run.supervisor = ProcessId.own()
        self._run.scratch = str(scratch)
        outcome: Stopped | Failed = Stopped()
        try:
            self._files.write(self._run)
            self._supervise(self._start(scratch))
        except _Cancelled:
            log.info("stopped before the world had started")
        except UserError as error:
            outcome = Failed(str(error))
        except Exception as error:
            log.exception("failed")
            cause = next(iter(str(error).splitlines()), "")
            outcome = Failed(f"{type(error).__name__}: {cause}; see {self._files.log}")
        self._end(outcome, scratch)

    def _end(self, outcome: Stopped | Failed, scratch: Path) -> None:
        """The outcome is sent first, because Ray ends a driver that loses its raylet."""
        if isinstance(outcome, Failed) and self._started:
            log.error("%s", outcome.reason)
        self._run.saved = isinstance(outcome, Stopped)
        self._record(own_descendants())
        self._channel.send(outcome)
        try:
            if self._ray is not None and self._ray.fatal_death() is None:
                sys.modules["ray"].shutdown()  # workers may outlive this
        finally:
            kill_descendants()
            shutil.rmtree(scratch, ignore_errors=True)
        self._run.scratch = None
        self._record([])

    def _record(self, processes: list[ProcessId]) -> None:
        self._run.processes = processes
        with contextlib.suppress(OSError):  # a full disk must not keep a world from stopping
            self._files.write(self._run)

    def _start(self, scratch: Path) -> "CoordinatorHandle":
        self._wait(0)
        self._channel.send(Progress("starting Ray"))
        home, policy = os.path.expanduser("~"), load_policy(self._world)
        provide_cache(scratch)
        compilers = CompilerPool()
        local_ray.confine(scratch)
        layout = self._world.file.cluster
        try:
            self._ray = local_ray.start(scratch, actors=layout.shards + layout.gateways + 2)
        except SystemExit:  # raised by Ray's own handler of SIGTERM
            raise _Cancelled from None
        finally:
            self._catch_signals()
        from cluster.actors.coordinator import CoordinatorHandle  # Ray is confined by now

        self._await_kernels(compilers)
        self._wait(0)
        secret = secrets.token_bytes(32)
        config = RunConfig(self._run.id, secret, policy, None, self._world, self._files.log, home)
        self._run.command_key = config.command_key
        self._files.write(self._run)
        coordinator = CoordinatorHandle(config, self._files.log)
        self._channel.send(Progress("starting actors"))
        status = await_start(coordinator.status, self._wait, self._channel, self._files.log)
        self._started, self._housekeeping_due = True, 0.0
        log.info("world %r is up", self._world.name)
        self._channel.send(Answer(status))
        return coordinator

    def _await_kernels(self, compilers: CompilerPool) -> None:
        while not compilers.progress.has_ended:
            progress, advice = compilers.progress, ""
            if progress.is_compiling and not progress.is_kept:
                advice = "to keep them for the next start, set NUMBA_CACHE_DIR to a writable folder"
            elif progress.is_compiling:
                advice = "only the first start takes long"
            self._channel.send(Progress(progress.step, advice, progress.fraction))
            self._wait()
        compilers.close()
        if failure := compilers.progress.failure:
            raise UserError(f"{failure}; see {self._files.log}")

    def _supervise(self, coordinator: "CoordinatorHandle") -> None:
        """Keep a coordinator running until the world must stop, and then have it save the world."""
        with contextlib.suppress(_Cancelled):
            while True:
                self._wait(1.0)
                try:
                    coordinator.status()
                except UserError as error:
                    log.error("trying the coordinator again: %s", error)
                    coordinator.create()
        self._channel.send(Progress("saving the world"))
        if late := coordinator.stop():
            raise UserError(
                f"the world has stopped, but {', '.join(late)} did not confirm saving, "
                f"so the last second of walking may be lost; see {self._files.log}"
            )
        log.info("world %r is saved", self._world.name)

    def _wait(self, seconds: float = 0.1) -> None:
        """Wait, do any housekeeping that is due, and raise if the world must stop."""
        self._channel.receive(seconds)
        abandoned = not self._channel.open and not (self._detach and self._started)
        if self._signalled or abandoned:
            raise _Cancelled
        if self._ray is not None and (dead := self._ray.fatal_death()):
            raise UserError(
                f"{dead} has died, and the world with it; "
                f"{self._world.command('up')} goes on from the store"
            )
        if time.monotonic() >= self._housekeeping_due:
            pause = _HOUSEKEEPING_SECONDS if self._started else _STARTING_HOUSEKEEPING_SECONDS
            self._housekeeping_due = time.monotonic() + pause
            with contextlib.suppress(OSError):  # a full disk is no reason to stop
                self._do_housekeeping()

    def _do_housekeeping(self) -> None:
        processes = own_descendants()
        if processes != self._run.processes:
            self._record(processes)
            if self._ray is not None:
                self._ray.prune_worker_logs()
        rotate(self._files.log)

    def _catch_signals(self) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: setattr(self, "_signalled", True))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)


if __name__ == "__main__":
    Supervisor(*join_parent()).run()
    os._exit(0)  # Ray's exit hooks would wait for processes that are gone
