"""Runs a world in this process, from taking its lock to saving it."""

import _thread
import asyncio
import math
import os
import secrets
import signal
import sys
import threading
import time
import traceback
from bdb import BdbQuit
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from types import FrameType
from typing import Any

from cluster.config import WorldConfig
from cluster.config.auth_keys import load_policy
from cluster.dev.clock import PausingClock, PausingLoop, is_in_debugger
from cluster.dev.debugger import take_breakpoints
from cluster.dev.kernels import wait_for_kernels
from cluster.dev.pool import LocalPool
from cluster.dev.reloader import LoadAbandoned, Reloader
from cluster.dev.terminal_log import log_to_terminal
from cluster.dev.watcher import Watcher
from cluster.errors import UserError
from cluster.game_code.bundle import BundleFolder
from cluster.game_code.loader import CodeLoader
from cluster.launch.preflight import already_running, claim
from cluster.launch.startup import progress_of
from cluster.logs.writing import name_task, rotate
from cluster.operating_system.network import LOOPBACK
from cluster.operating_system.signals import heeded_stop_signals
from cluster.roles.base import Appointment, ProcessContext
from cluster.roles.coordinator import CoordinatorProcess
from cluster.run.config import RunConfig
from cluster.run.development import DevFiles
from cluster.run.files import Run, RunFiles
from shard.machine import COORDINATOR
from shard.warmup import prepare_terrains

_HOUSEKEEPING_SECONDS = 0.2

_ECHO_SECONDS = 0.25
"""A launcher may pass on a Ctrl-C that this process has had already from the terminal."""


class DevWorld:
    """Use it on the main thread, where Python runs signal handlers and pdb reads the terminal."""

    def __init__(self, world: WorldConfig, on_started: Callable[[dict[str, Any]], None]) -> None:
        """`on_started` gets the status of the world once it can be played."""
        self._world, self._on_started = world, on_started
        self._files, self._dev_files = RunFiles(world), DevFiles(world)
        self._clock = PausingClock()
        self._loader = CodeLoader(world, BundleFolder(world))
        self._reloader: Reloader | None = None
        self._is_open = self._is_stopping = self._abandons_load = False
        self._stopping_since = math.inf

    def run(self) -> None:
        """Return once the world is saved. Raise `KeyboardInterrupt` if it had not opened yet."""
        world, files = self._world, self._files
        if (earlier := files.read()) and earlier.address is not None:
            raise already_running(world, earlier.address)  # this record is how commands find it
        for number in heeded_stop_signals():
            signal.signal(number, self._on_signal)
        log_to_terminal(world)
        wait_for_kernels(self._clock)
        take_breakpoints(self._skips_breakpoints, self._stop)
        watcher = Watcher(world)
        with closing(self._clock), claim(world, loader=self._loader):
            run, bundles = files.read(), self._loader.bundles
            assert run is not None
            log_to_terminal(world, files.log)
            self._dev_files.mark()
            watcher.follow(world, bundles.get(bundles.current()).files)
            try:
                self._loader.install(bundles.current())
                with asyncio.Runner(loop_factory=lambda: PausingLoop(self._clock)) as runner:
                    runner.run(self._serve(run, watcher))
            finally:
                files.clear()
            run.saved = True
            files.write(run)  # for `down`

    async def _serve(self, run: Run, watcher: Watcher) -> None:
        context = self._make_context(run)
        pool = LocalPool(context)
        coordinator = CoordinatorProcess(context, pool)
        self._is_open = True
        threading.Thread(target=self._keep_house, name="housekeeping", daemon=True).start()
        running = await asyncio.create_task(_open(coordinator))
        try:
            while not self._is_stopping and not running.done():
                if self._reloader is None and self._has_started(coordinator):
                    parts = self._world, self._loader, watcher, coordinator, self._clock
                    self._reloader = Reloader(*parts, pool.show_mistake, self._abandon_load)
                await asyncio.wait([running], timeout=0.1 if self._reloader else 0.02)
        finally:
            self._stop()
            late = await coordinator.stop_world()
            await coordinator.release()
        await running
        if late and self._reloader:
            raise UserError(
                f"the world has stopped, but {', '.join(late)} did not confirm saving, "
                f"so the last second of walking may be lost; see {self._files.log}"
            )

    def _make_context(self, run: Run) -> ProcessContext:
        world = self._world
        layout = world.file.cluster.model_copy(update={"spares": 0})
        world = replace(world, file=world.file.model_copy(update={"cluster": layout}))
        secret, home = secrets.token_bytes(32), os.path.expanduser("~")
        config = RunConfig(run.id, secret, load_policy(world), None, world, self._files.log, home)
        run.command_key = config.command_key
        self._files.write(run)
        os.chdir(world.folder)
        prepare_terrains(self._loader.load(self._loader.bundles.current()))
        appointment = Appointment(COORDINATOR, 0.0)
        return ProcessContext(
            config, self._loader, appointment, LOOPBACK, "local", shared_clock=self._clock
        )

    def _has_started(self, coordinator: CoordinatorProcess) -> bool:
        """Raise if it cannot start."""
        if (status := coordinator.status())["started"]:
            self._on_started(status)
            return True
        progress_of(status, self._files.log)
        return False

    def _skips_breakpoints(self) -> bool:
        """Else a breakpoint that is met on every tick would hold up the save that removes it."""
        return self._is_stopping or bool(self._reloader and self._reloader.runs_outdated_code)

    def _stop(self) -> None:
        self._stopping_since = min(self._stopping_since, time.monotonic())
        self._is_stopping, self._clock.waits_for_debuggers = True, False
        if self._reloader:
            self._reloader.close()

    def _abandon_load(self) -> None:
        self._abandons_load = True
        _signal_main_thread()

    def _keep_house(self) -> None:
        while not self._is_stopping:
            time.sleep(_HOUSEKEEPING_SECONDS)
            with suppress(OSError):
                rotate(self._files.log)
            if self._dev_files.stop_request.exists():
                _signal_main_thread()
                return

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        is_loading = self._reloader is not None and self._reloader.is_loading
        is_ctrl_c, is_debugged = number == signal.SIGINT, is_in_debugger(frame)
        if self._abandons_load:
            self._abandons_load = False
            if is_loading:
                raise LoadAbandoned("it was still loading at the next save")
            return
        if not self._is_open or (is_ctrl_c and is_debugged):
            raise KeyboardInterrupt  # at pdb's prompt, this only drops the line
        if self._is_stopping and is_ctrl_c:
            if time.monotonic() < self._stopping_since + _ECHO_SECONDS:
                return
            os.write(2, b"\nStopped at once. The store keeps what was committed.\n")
            os._exit(130)
        self._stop()
        if is_ctrl_c:
            os.write(2, b"\nSaving the world. Ctrl-C again stops without waiting.\n")
        if is_debugged and _is_at_prompt(frame):
            raise BdbQuit
        if is_loading:
            raise LoadAbandoned("the world is stopping")


async def _open(coordinator: CoordinatorProcess) -> asyncio.Task[None]:
    name_task(str(COORDINATOR))
    await coordinator.open()
    return asyncio.create_task(coordinator.run())


def _is_at_prompt(frame: FrameType | None) -> bool:
    return any(each.f_code.co_name == "cmdloop" for each, _ in traceback.walk_stack(frame))


def _signal_main_thread() -> None:
    """Only a real signal ends a wait for the terminal."""
    if sys.platform == "win32":
        _thread.interrupt_main(signal.SIGTERM)
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
