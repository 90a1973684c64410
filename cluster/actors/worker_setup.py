"""The setup that each of a world's Ray workers does when it starts."""

import contextlib
import fcntl
import logging
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import msgspec

from cluster.actors import registry
from cluster.actors.ray_node import node_address, node_log, run_folder, session_folder
from cluster.config import parse_world
from cluster.config.source import Source
from cluster.errors import UserError
from cluster.game_code.archive import is_unpacked, unpack
from cluster.game_code.bundle import BundleFolder, Bundles
from cluster.kernels.folders import provide_cache
from cluster.kernels.pool import CompilerPool
from cluster.logs.writing import log_to, rotate
from cluster.operating_system.files import protect_from_cleaning
from cluster.operating_system.processes import ProcessId
from cluster.run.config import RunConfig, RunReference
from cluster.run.files import RunFiles

_log = logging.getLogger(__name__)

_ROTATE_SECONDS = 10.0


def set_up_worker(given: RunReference, name: str) -> RunConfig:
    run_folder(given.run_id).mkdir(mode=0o700, parents=True, exist_ok=True)
    config = given if isinstance(given, RunConfig) else _resolve(given)
    protect_from_cleaning(*_needed_folders(config))
    os.environ["HOME"] = config.home  # before Numba is imported, whose cache may be there
    provide_cache(run_folder(given.run_id))
    os.chdir(config.world.folder)
    log_to(config.log, name, config.world)
    if config.cluster is not None:
        threading.Thread(target=_keep_rotating, args=(config.log,), daemon=True).start()
        if node_address() == config.cluster.node:
            with contextlib.suppress(UserError):  # keeps the lock held while the store is replaced
                lock_store(config)
    return config


def bundles_of(config: RunConfig) -> Bundles:
    return BundleFolder(config.world) if config.cluster is None else registry.ClusterBundles()


def lock_store(config: RunConfig) -> None:
    """Keep other runs away from the store's file for as long as this process lives."""
    if config.cluster is not None and isinstance(config.world.store, Path):
        RunFiles(config.world).join(config.run_id)


def compile_on_node(config: RunConfig) -> None:
    """A node's first process fills the cache on all cores, and the others wait for that.

    On a private Ray the supervisor has done it.
    """
    if config.cluster is None:
        return
    with (run_folder(config.run_id) / "compiled").open("ab") as mark:
        fcntl.flock(mark, fcntl.LOCK_EX)
        if not os.fstat(mark.fileno()).st_size:
            with contextlib.closing(CompilerPool()) as compilers:
                if failure := compilers.wait(None).failure:
                    _log.warning("%s; each process will compile what it lacks", failure)
            mark.write(b".")


def run_processes(run: str) -> list[ProcessId]:
    """The living processes of this run on this node. This removes dead processes' files."""
    found = []
    for path in run_folder(run).glob("*.process"):
        with contextlib.suppress(OSError, msgspec.DecodeError):
            if (process := msgspec.json.decode(path.read_bytes(), type=ProcessId)).alive:
                found.append(process)
            else:
                path.unlink()
    return found


def _needed_folders(config: RunConfig) -> Iterator[Path]:
    """The folders that a run needs, any of which may be inside a temporary folder."""
    yield from (session_folder(), config.world.folder, config.log.parent)
    if isinstance(config.world.store, Path):
        yield config.world.store.parent
    if kernels := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(kernels)
    if token := os.environ.get("RAY_AUTH_TOKEN_PATH"):
        yield Path(token).parent


def _resolve(reference: RunReference) -> RunConfig:
    """Read the world from the registry, and unpack its code on this node."""
    scratch = run_folder(reference.run_id)
    run_processes(reference.run_id)  # removes dead processes' files, which would pile up
    (scratch / f"{os.getpid()}.process").write_bytes(msgspec.json.encode(ProcessId.own()))
    if (entry := registry.read()) is None or not registry.is_open(reference.run_id):
        raise UserError("the world has been stopped")
    if not is_unpacked(folder := scratch / "code" / entry.version):
        unpack(registry.ClusterBundles().get(entry.version).archive or b"", folder)
    source, path = Source(entry.source_name, entry.text), Path(entry.path) if entry.path else None
    file_store = {"cluster": {"store": entry.store}} if os.path.isabs(entry.store) else None
    world = parse_world(source, path, folder.resolve(), file_store)
    log, home = node_log(world.name), os.path.expanduser("~")
    log.parent.mkdir(exist_ok=True)
    return RunConfig(**vars(reference), world=world, log=log, home=home)


def _keep_rotating(log: Path) -> NoReturn:
    while True:
        time.sleep(_ROTATE_SECONDS)
        with contextlib.suppress(OSError), log.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            rotate(log)
