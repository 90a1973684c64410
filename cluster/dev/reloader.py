"""Deploys the game to the world in this process whenever one of its files is saved."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from functools import partial
from pathlib import Path
from typing import TypeVar

from cluster.config import WorldConfig, parse_world
from cluster.config.game import does_not_load
from cluster.config.live_keys import keys_needing_restart, with_live_keys
from cluster.config.source import Source, read_text
from cluster.dev.clock import PausingClock, is_any_thread_in_debugger
from cluster.dev.watcher import Watcher
from cluster.errors import UserError
from cluster.game_code.bundle import Bundle
from cluster.game_code.loader import CodeLoader
from cluster.launch.control import checked_answer
from cluster.launch.deploy import roll_out
from cluster.launch.preflight import check_store, try_terrains
from cluster.roles.coordinator import CoordinatorProcess
from shard.game.code import GameCode
from shard.warmup import prepare_terrains

log = logging.getLogger(__name__)

T = TypeVar("T")

POLL_SECONDS = 0.04
_POLLING_SHARE = 0.05
"""Of one core, at most. A game of very many files is polled less often."""

_PATIENCE_SECONDS = 2.0
"""A load that has taken this long gives way to a later save, since it may never end."""


class LoadAbandoned(Exception):
    """Raised in game code that is loading, so that its message names the line."""


class Reloader:
    """It has a thread of its own, and does all that runs game code on the loop's."""

    def __init__(
        self,
        world: WorldConfig,
        loader: CodeLoader,
        watcher: Watcher,
        coordinator: CoordinatorProcess,
        clock: PausingClock,
        show_mistake: Callable[[str | None], None],
        interrupt: Callable[[], None],
    ) -> None:
        """`interrupt` is to raise `LoadAbandoned` on the loop's thread, if it `is_loading`."""
        self.is_loading = False
        self._world, self._loader, self._watcher = world, loader, watcher
        self._coordinator, self._clock = coordinator, clock
        self._show_mistake, self._interrupt = show_mistake, interrupt
        self._loop = asyncio.get_running_loop()
        self._mistake: str | None = None
        self._is_game_saved = False
        self._outdated: str | None = None
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="reloader", daemon=True).start()

    @property
    def runs_outdated_code(self) -> bool:
        """A save is waiting to replace the code that runs."""
        return self._outdated == self._coordinator.code_version and not self.is_loading

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        pause = POLL_SECONDS
        while not self._closed.wait(pause):
            began = time.thread_time()
            has_changes = self._watcher.has_changes()
            pause = max(POLL_SECONDS, (time.thread_time() - began) / _POLLING_SHARE)
            if has_changes:
                self._outdated = self._coordinator.code_version
                self._try_reload()
                self._outdated = None

    def _try_reload(self) -> None:
        mistake = None
        try:
            self._reload()
        except UserError as error:
            mistake = str(error)
        except Exception as error:
            mistake = f"the game could not be reloaded: {error!r}"
            if not self._closed.is_set():
                log.exception("the reload has failed")
        if self._closed.is_set():
            return
        if mistake:
            self._watcher.watch_all()
        is_repeated = mistake == self._mistake
        if not is_repeated:
            self._mistake = mistake
            self._loop.call_soon_threadsafe(self._show_mistake, mistake)
        # Any file is watched after a mistake, even one that this process's output is sent to.
        if mistake and (self._is_game_saved or not is_repeated):
            log.error("not reloaded, so the old code runs on: %s", mistake)

    def _reload(self) -> None:
        self._on_loop(lambda: None, may_abandon=False)  # waits out a debugger, and further saves
        self._watcher.has_changes()
        changed, began = self._watcher.take_changes(), time.monotonic()
        self._is_game_saved = any(map(self._watcher.is_of_game, changed))
        on_disk = self._read_world_file()
        world = with_live_keys(self._world, on_disk)
        bundle, code = self._on_loop(partial(self._gather, on_disk))
        self._watcher.follow(world, bundle.files)
        if keys := keys_needing_restart(self._world, on_disk):
            log.warning("these keys need a restart, and stay as they are: %s", ", ".join(keys))
        if bundle.version == self._coordinator.code_version:
            if self._mistake:
                log.info("mended: the files are those of the code that runs")
            return
        self._loader.bundles.put(bundle)
        remarks, _ = roll_out(
            bundle.version,
            lambda request: checked_answer(self._coordinator.command(request)),
            partial(self._on_loop, partial(check_store, world, code, at_primary=False)),
            show=lambda state: None,
        )
        for remark in remarks:
            log.warning("%s", remark)
        names = ", ".join(Path(path).name for path in changed[:3]) + " and more" * (
            len(changed) > 3
        )
        log.info("reloaded %s in %.2f s", names, time.monotonic() - began)

    def _read_world_file(self) -> WorldConfig:
        world = self._world
        assert world.path is not None
        source = Source(world.source.name, read_text(world.path, "world file"))
        return parse_world(source, world.path, world.folder)

    def _gather(self, on_disk: WorldConfig) -> tuple[Bundle, GameCode]:
        def prepare(code: GameCode) -> None:
            try_terrains(code)
            prepare_terrains(code)

        return self._loader.gather(on_disk, prepare)

    def _on_loop(self, work: Callable[[], T], may_abandon: bool = True) -> T:
        """The world's time stands still meanwhile."""

        async def run() -> T:
            with self._clock.held():
                try:
                    self.is_loading = True
                    return work()
                except Exception:
                    raise
                except BaseException as error:  # such as SystemExit, which would end the loop
                    raise does_not_load(self._world, error) from None
                finally:
                    self.is_loading = False

        result = asyncio.run_coroutine_threadsafe(run(), self._loop)
        while not wait([result], _PATIENCE_SECONDS).done:
            if may_abandon and self._is_superseded():
                self._interrupt()
        return result.result()

    def _is_superseded(self) -> bool:
        if not self.is_loading or self._clock.holds > 1 or is_any_thread_in_debugger():
            return False  # a second hold is that of a kernel which is compiling
        return self._watcher.has_changes() or self._watcher.has_changes()
