"""The checks that `check` and `up` make before any process is started."""

import io
import secrets
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from cluster.config import WorldConfig
from cluster.config.auth_keys import check_access
from cluster.config.gateway_options import load_certificate
from cluster.config.ports import check_ports
from cluster.errors import UserError
from cluster.game_code.bundle import Bundle, BundleFolder
from cluster.game_code.loader import CodeLoader
from cluster.game_code.web_folder import read_web_folder
from cluster.logs.writing import rotate
from cluster.operating_system.processes import ProcessId
from cluster.run.files import Run, RunFiles
from cluster.store.databases import database_at, stored_entities, stored_mail, stored_table_rows
from cluster.store.location import PostgresUrl

if TYPE_CHECKING:
    from shard.game.code import GameCode


def check_world(
    world: WorldConfig, *, at_primary: bool = False, loader: CodeLoader | None = None
) -> tuple[Bundle, list[str]]:
    """Try the keys, the game and the store, and change nothing. Return the game and any remarks."""
    check_access(world)
    load_certificate(world, check_dates=True)
    read_web_folder(world)

    def read_terrains(code: "GameCode") -> None:
        with suppress(Exception):  # a stored world starts without one, and `check_store` says so
            try_terrains(code)

    loader = loader or CodeLoader(world, BundleFolder(world))
    bundle, code = loader.gather(world, read_terrains)
    return bundle, check_store(world, code, at_primary=at_primary)


def try_terrains(code: "GameCode") -> None:
    """Have the game make its terrains, so that any files which they come from are bundled."""
    from shard.game.game import checked_terrain  # only here, since it imports Numba

    game = code.rules.game(code.settings)
    for each in code.settings.maps.values():
        checked_terrain(game, each, 0)


def check_store(world: WorldConfig, code: "GameCode", *, at_primary: bool) -> list[str]:
    from cluster.config.game import dry_run

    warnings: list[str] = []
    store = world.store
    if at_primary and isinstance(store, PostgresUrl):
        store = store.at_primary()
    place = store, code.settings, warnings.append
    with closing(stored_table_rows(*place)) as rows, code.imported():
        remarks = dry_run(world, code, stored_entities(*place), stored_mail(*place), rows)
    return warnings[:1] + remarks


def claim(world: WorldConfig, private: bool = True, loader: CodeLoader | None = None) -> io.FileIO:
    """Take the world's lock and check all that can be checked before a process is started.

    A `loader` keeps the game that it has loaded for the check.
    """
    files = RunFiles(world)
    lock = files.acquire(timeout=0.5)
    if lock is None:
        if run := files.read():
            files.check_same_world(run)
        raise already_running(world, run.address if run else None)
    earlier = files.read()
    try:
        files.clear()
        path = None if world.path is None else str(world.path)
        # Until there is a supervisor, `down` must stop this process.
        me = ProcessId.own()
        files.write(Run(secrets.token_hex(8), world.name, path, world.file.metrics.port, me))
        if private:
            check_ports(world)
        bundle, _ = check_world(world, at_primary=True, loader=loader)
        if private:
            (bundles := BundleFolder(world)).put(bundle)
            bundles.set_current(bundle.version)
        database_at(world.store, world.settings).await_release()
        rotate(files.log, above=0)
    except BaseException:
        with lock:
            files.clear()
            if earlier is not None and earlier.address is not None:
                files.write(earlier)  # a world on PostgreSQL may still run on that cluster
        raise
    return lock


def already_running(world: WorldConfig, address: str | None) -> UserError:
    where = f" on the Ray cluster at {address}" if address else ""
    return UserError(
        f"world {world.name!r} is already running{where}; "
        f"see it with {world.command('status')} or stop it with {world.command('down')}"
    )
