"""What each of a world's Ray workers does first."""

import contextlib
import fcntl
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
from cluster.logs import log_to, rotate
from cluster.operating_system.processes import ProcessId
from cluster.operating_system.temp_folders import protect_from_cleaning
from cluster.run.code_bundle import is_unpacked, unpack
from cluster.run.config import Plan, Ticket
from cluster.run.files import RunFiles

_ROTATE_SECONDS = 10.0


def enter_world(given: Plan | Ticket, name: str) -> Plan:
    run_folder(given.run).mkdir(mode=0o700, parents=True, exist_ok=True)
    plan = given if isinstance(given, Plan) else _redeem(given)
    protect_from_cleaning(*_needed_folders(plan))
    os.environ["HOME"] = plan.home  # before Numba is imported, whose cache may be there
    os.chdir(plan.world.folder)
    log_to(plan.log, name, plan.world)
    if plan.site is not None:
        threading.Thread(target=_keep_rotating, args=(plan.log,), daemon=True).start()
        if node_address() == plan.site.node:
            with contextlib.suppress(UserError):  # so that the lock outlasts the store's process
                hold_store(plan)
    return plan


def hold_store(plan: Plan) -> None:
    """Keep any other run from a store's file for as long as this process lives."""
    if plan.site is not None and isinstance(plan.world.store, Path):
        RunFiles(plan.world).join(plan.run)


@contextlib.contextmanager
def first_alone(plan: Plan) -> Iterator[None]:
    """On a new node one process compiles the kernels, and the others wait to load them."""
    if plan.site is None:
        yield
        return
    with (run_folder(plan.run) / "compiled").open("ab") as mark:
        fcntl.flock(mark, fcntl.LOCK_EX)
        if os.fstat(mark.fileno()).st_size:
            fcntl.flock(mark, fcntl.LOCK_UN)
        yield
        mark.write(b".")


def residents(run: str) -> list[ProcessId]:
    """The living processes of this run on this node. The files of the others are removed."""
    found = []
    for path in run_folder(run).glob("*.process"):
        with contextlib.suppress(OSError, msgspec.DecodeError):
            if (process := msgspec.json.decode(path.read_bytes(), type=ProcessId)).alive:
                found.append(process)
            else:
                path.unlink()
    return found


def _needed_folders(plan: Plan) -> Iterator[Path]:
    """Any of them may be in a temporary folder."""
    yield from (session_folder(), plan.world.folder, plan.log.parent)
    if isinstance(plan.world.store, Path):
        yield plan.world.store.parent
    if kernels := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(kernels)
    if token := os.environ.get("RAY_AUTH_TOKEN_PATH"):
        yield Path(token).parent


def _redeem(ticket: Ticket) -> Plan:
    scratch = run_folder(ticket.run)
    residents(ticket.run)  # or there would be a file for each process that has ever been here
    (scratch / f"{os.getpid()}.process").write_bytes(msgspec.json.encode(ProcessId.own()))
    entry, folder = registry.read(), scratch / "world"
    if entry is None or not registry.is_open(ticket.run):
        raise UserError("the world has been stopped")
    if not is_unpacked(folder):
        unpack(registry.bundle() or b"", folder)
    source, path = Source(entry.source_name, entry.text), Path(entry.path) if entry.path else None
    file_store = {"cluster": {"store": entry.store}} if os.path.isabs(entry.store) else None
    world = parse_world(source, path, folder.resolve(), file_store)
    log, home = node_log(world.name), os.path.expanduser("~")
    log.parent.mkdir(exist_ok=True)
    return Plan(world, ticket.run, log, home, ticket.secret, ticket.policy, ticket.site)


def _keep_rotating(log: Path) -> NoReturn:
    while True:
        time.sleep(_ROTATE_SECONDS)
        with contextlib.suppress(OSError), log.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            rotate(log)
