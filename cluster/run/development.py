"""What marks a run as one of `worldshard dev`, and which store such a run has.

The files are in the run's own folder, beside its bundles, and are removed with it.
"""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cluster.config import WorldConfig
from cluster.config.addresses import LOCAL
from cluster.run.files import RunFiles


class DevFiles:
    def __init__(self, world: WorldConfig) -> None:
        self._world, folder = world, world.state_file("code")
        self._store_path = folder / "dev"
        self._fresh_store = folder / "fresh.db"
        self.stop_request = folder / "stop"
        """`down` makes this file, since Windows has no signal that asks a process to stop."""

    def world_for(self, fresh: bool) -> WorldConfig:
        """A store on PostgreSQL or on a cluster may be in production, so it is never opened."""
        world = self._world
        if fresh:
            return replace(world, dev_store=self._fresh_store)
        if isinstance(world.store, Path) and world.file.cluster.address in (None, LOCAL):
            return world
        return replace(world, dev_store=world.state_file("dev.db"))

    def mark(self) -> None:
        self._store_path.write_bytes(os.fsencode(str(self._world.store)))

    def request_stop(self) -> bool:
        """Return False, and do nothing, if the run is not marked."""
        if is_marked := self._store_path.exists():
            self.stop_request.touch()
        return is_marked

    def store(self) -> Path:
        """Raise `OSError` if the run is not marked."""
        return Path(os.fsdecode(self._store_path.read_bytes()))


def with_running_store(world: WorldConfig) -> WorldConfig:
    """The world with the store that `worldshard dev` has open, if that runs."""
    with suppress(OSError):
        store = DevFiles(world).store()
        if store != world.store and RunFiles(world).current():
            return replace(world, dev_store=store)
    return world
