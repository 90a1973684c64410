"""Finds a running world from any shell, queries it, sends it commands and stops it."""

import http.client
import json
import signal
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from cluster.config import WorldConfig, find_world
from cluster.errors import NotAnswering, UserError
from cluster.launch.existing_ray.client import RayClient, ray_client_for
from cluster.launch.existing_ray.lifecycle import stop_on_cluster
from cluster.metrics.server import COMMAND_PATH
from cluster.operating_system.network import LOOPBACK
from cluster.operating_system.processes import ProcessId, kill
from cluster.run.development import DevFiles
from cluster.run.files import Run, RunFiles

_ANSWER_SECONDS = 5.0
_COMMAND_SECONDS = 30.0

_STOP_SECONDS = 60.0
"""Longer than the supervisor waits for all its actors to stop."""

_LOCATING_KEYS = {("world", "name"), ("cluster", "store"), ("cluster", "address")}


def find_running_world(path: Path | None, warn: Callable[[str], None]) -> WorldConfig:
    """A typo made since `up` must not keep an operator from seeing or stopping the world. So if
    the file has an error, the result has only the keys that say where the world runs."""
    try:
        return find_world(path)
    except UserError as mistake:
        try:
            world = find_world(path, only=_LOCATING_KEYS)
            run = RunFiles(world).read()
            named = "name" in world.file.world.model_fields_set and world.ray_address()
        except UserError:
            raise mistake from None
        # The error may be in one of those keys, whose default could lead to another world.
        if not (run.file == str(world.path) if run else named):
            raise
        warn(f"Fix this before the next `up`: {mistake}")
        return world


def fetch_status(world: WorldConfig) -> dict[str, Any]:
    if client := cluster_client(world):
        return client.ask("call_coordinator", _ANSWER_SECONDS, method="status")
    run = _running(world)
    status = _request(world, run, "/status", _ANSWER_SECONDS)
    if status.get("run") != run.id:
        raise _not_answering(world)
    return status


def send_command(world: WorldConfig, request: dict[str, Any]) -> dict[str, Any]:
    """Return the coordinator's answer. A command that gets none may still have been executed."""
    if client := cluster_client(world):
        answer = client.ask("call_coordinator", _COMMAND_SECONDS, method="command", request=request)
    else:
        answer = _request(world, _running(world), COMMAND_PATH, _COMMAND_SECONDS, request)
    return checked_answer(answer)


def checked_answer(answer: dict[str, Any]) -> dict[str, Any]:
    if "refusal" in answer:
        raise (NotAnswering if answer.get("passing") else UserError)(answer["refusal"])
    return answer


def cluster_client(world: WorldConfig) -> RayClient | None:
    """None if the world runs on a private Ray, or would. If this shell lacks the RAY_ADDRESS that
    the world was started with, the address comes from the run's record."""
    files = RunFiles(world)
    if (run := files.current()) and run.address is None:
        return None
    if (record := files.read()) and record.address is not None:
        files.check_same_world(record)
        if address := world.ray_address():
            return ray_client_for(world, address, record.world)
        try:
            return ray_client_for(world, record.address, record.world)
        except UserError as error:
            raise UserError(
                f"{error} (the address is from {files.record}; "
                "delete that file if the cluster is gone for good)"
            ) from None
    address = world.ray_address()
    return None if address is None else ray_client_for(world, address, world.name)


def _running(world: WorldConfig) -> Run:
    run = RunFiles(world).current()
    if run is None:
        raise UserError(f"world {world.name!r} is not running; start it with {world.command('up')}")
    return run


def _request(
    world: WorldConfig, run: Run, path: str, seconds: float, request: object = None
) -> dict[str, Any]:
    try:
        with closing(http.client.HTTPConnection(LOOPBACK, run.metrics_port, seconds)) as server:
            if request is None:
                server.request("GET", path)
            else:
                key = {"Authorization": f"Bearer {run.command_key}"}
                server.request("POST", path, json.dumps(request).encode(), key)
            return dict(json.load(server.getresponse()))
    except (OSError, TypeError, ValueError, http.client.HTTPException):
        raise _not_answering(world) from None


def _not_answering(world: WorldConfig) -> UserError:
    return NotAnswering(
        f"world {world.name!r} is starting, stopping or replacing its coordinator; "
        f"try again in a few seconds, or see {RunFiles(world).log}"
    )


def stop_world(world: WorldConfig, stopping: Callable[[], None]) -> bool:
    """Return when none of the world's processes is left: False if it was not running."""
    if client := cluster_client(world):
        return stop_on_cluster(world, client, lambda *_: stopping())
    files = RunFiles(world)
    if not files.lock.exists():
        return False
    run = files.current()
    asked, dev_files = set(), DevFiles(world)
    forced = False
    deadline = time.monotonic() + _STOP_SECONDS
    while (lock := files.acquire(timeout=0.2)) is None:
        latest = files.read()
        if run is None or latest is None or latest.id != run.id:
            return run is not None  # it has stopped, and someone has started it again
        if time.monotonic() > deadline:
            if not latest.supervisor.alive:
                raise UserError(
                    f"{files.lock} is held by a process that cannot be seen from here; "
                    "run `worldshard down` where the world was started"
                )
            forced = True
            kill([latest.supervisor])
        elif latest.supervisor not in asked:
            stopping()
            asked.add(latest.supervisor)
            _ask_to_stop(latest.supervisor, dev_files)
    with lock:
        last = files.read()
        files.clear()
    if run is None:
        return False
    if forced or (last is not None and not last.saved):
        raise UserError(
            "the world has stopped, but not in order, so the last second of walking may be lost; "
            f"see {files.log}"
        )
    return True


def _ask_to_stop(supervisor: ProcessId, dev_files: DevFiles) -> None:
    try:
        is_dev = dev_files.request_stop()
    except FileNotFoundError:  # it has just stopped
        return
    if not is_dev:
        supervisor.send(signal.SIGTERM)
    if sys.platform != "win32":
        supervisor.send(signal.SIGCONT)
