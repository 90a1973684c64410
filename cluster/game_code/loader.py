"""Loads versions of a game into this process: the one that runs, and the next beside it."""

import importlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cluster.config import WorldConfig, parse_world
from cluster.config.live_keys import with_live_keys
from cluster.config.source import Source
from cluster.game_code import archive, sources
from cluster.game_code.bundle import Bundle, Bundles, version_of
from cluster.game_code.data_files import serving
from cluster.game_code.modules import GameModules, registered_metrics

if TYPE_CHECKING:
    from shard.game.code import GameCode

Prepare = Callable[["GameCode"], object]
"""Is given code that has just been imported, to do what would otherwise hold up a tick."""


class _Version(NamedTuple):
    code: "GameCode"
    modules: GameModules
    working_folder: Path | None
    """On a cluster, each version has its own copy of the world file's folder."""


class CodeLoader:
    """A process has one, for the thread that runs its game code. It raises UserError."""

    def __init__(self, world: WorldConfig, bundles: Bundles) -> None:
        """`world` is as it was started. On a cluster, its folder is the first version's."""
        self.bundles = bundles
        self._world = world
        self._installed: _Version | None = None
        self._next: _Version | None = None

    def gather(self, on_disk: WorldConfig, prepare: Prepare) -> tuple[Bundle, "GameCode"]:
        """Load the game that is on this machine's disk now, and make a bundle of it."""
        from cluster.config.game import in_folder_of  # it imports Numba

        world, data = with_live_keys(self._world, on_disk), dict[str, bytes]()
        modules = GameModules(sources.modules_beside(world))

        def record(path: str) -> bytes | None:
            if path.endswith(os.sep):
                if (names := sources.listing(world, Path(path))) is not None:
                    data[path] = names
            elif path not in data and path not in modules.sources:
                content = sources.data_file(world, Path(path), sum(map(len, data.values())))
                if content is not None:
                    data[path] = content
            return data.get(path)

        with in_folder_of(world):
            version = self._import(world, modules, record, prepare, None)
        files = sorted((modules.sources | data).items())
        name = version_of(world, ((path.removeprefix(str(world.folder)), c) for path, c in files))
        self._next = version._replace(code=version.code._replace(version=name))
        by_path = {os.fsencode(path): content for path, content in files}
        return Bundle(name, on_disk.source.text, by_path), self._next.code

    def load(self, version: str, prepare: Prepare = lambda code: None) -> "GameCode":
        """The version that is installed stays so."""
        for known in (self._installed, self._next):
            if known and known.code.version == version:
                return known.code
        self._next, bundle = None, self.bundles.get(version)
        path, folder = self._world.path, self._world.folder
        new = parse_world(Source(self._world.source.name, bundle.text), path, folder)
        world, working_folder = with_live_keys(self._world, new), None
        files = {os.fsdecode(path): content for path, content in bundle.files.items()}
        if bundle.archive is not None:
            world = replace(world, folder=(working_folder := folder.with_name(version)))
            archive.remove_others(folder.parent, {folder.name, version, self.bundles.current()})
            if not archive.is_unpacked(working_folder):
                archive.unpack(bundle.archive, working_folder)
            files = {str(path): path.read_bytes() for path in working_folder.rglob("*.py")}
        modules = GameModules({path: c for path, c in files.items() if path.endswith(".py")})
        loaded = self._import(world, modules, files.get, prepare, working_folder)
        self._next = loaded._replace(code=loaded.code._replace(version=version))
        return self._next.code

    def install(self, version: str, prepare: Prepare = lambda code: None) -> "GameCode":
        """Make it the version that `import` finds. No handler of another may run after this."""
        from shard.schema.class_caches import clear_class_caches

        code, old = self.load(version, prepare), self._installed
        if (new := self._next) is not None and new.code is code:
            if old:
                old.modules.leave()
                old.modules.unregister_metrics()
                clear_class_caches()
            new.modules.enter()
            new.modules.register_metrics(old.modules.metrics if old else ())
            self._installed, self._next = new, None
        self._enter_working_folder()
        return code

    def _import(
        self,
        world: WorldConfig,
        modules: GameModules,
        content_of: Callable[[str], bytes | None],
        prepare: Prepare,
        working_folder: Path | None,
    ) -> _Version:
        from cluster.config.game import blaming_the_game, load_rules  # these import Numba
        from shard.game.code import GameCode

        importlib.invalidate_caches()
        with self._entered(modules), self._own_metrics(modules):
            before = set(sys.modules)
            try:
                if working_folder:
                    os.chdir(working_folder)
                with serving(content_of):
                    rules = load_rules(world, modules.spec_at)
                    code = GameCode(world.settings, rules, imported=partial(self._entered, modules))
                    with blaming_the_game(world):
                        prepare(code)
            finally:
                self._enter_working_folder()
                if working_folder is None:  # also after a failure, so that they are dropped
                    modules.add(sources.modules_elsewhere(world, sys.modules.keys() - before))
        return _Version(code, modules, working_folder)

    @contextmanager
    def _entered(self, modules: GameModules) -> Iterator[None]:
        if (running := self._installed and self._installed.modules) is modules:
            yield
            return
        if running:
            running.leave()
        modules.enter()
        try:
            yield
        finally:
            modules.leave()
            if running:
                running.enter()

    @contextmanager
    def _own_metrics(self, modules: GameModules) -> Iterator[None]:
        """Lets the game register metrics under the names that the running version has."""
        if running := self._installed and self._installed.modules:
            running.unregister_metrics()
        before = registered_metrics()
        try:
            yield
        finally:
            modules.metrics = [*registered_metrics() - before]
            modules.unregister_metrics()
            if running:
                running.register_metrics()

    def _enter_working_folder(self) -> None:
        if self._installed and self._installed.working_folder:
            with suppress(FileNotFoundError):  # a spare's version may have been removed
                os.chdir(self._installed.working_folder)
