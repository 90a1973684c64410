"""Asks after a running world and stops it, from any shell."""

import http.client
import json
import signal
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

from cluster.config import WorldConfig
from cluster.errors import Unanswered, UserError
from cluster.launch.existing_ray.client import RayClient, ray_client_for
from cluster.launch.existing_ray.deploy import withdraw
from cluster.metrics.server import COMMAND_PATH
from cluster.operating_system.network import LOOPBACK
from cluster.run.files import Run, RunFiles

_ANSWER_SECONDS = 5.0
COMMAND_SECONDS = 30.0

_STOP_SECONDS = 60.0
"""More than the supervisor gives its actors in all."""


def fetch_status(world: WorldConfig) -> dict[str, Any]:
    if client := cluster_client(world):
        return client.ask("status", _ANSWER_SECONDS)
    run = _running(world)
    status = _ask(run, "/status", _ANSWER_SECONDS)
    if status is None or status.get("run") != run.id:
        raise _not_answering(world)
    return status


def send_command(
    world: WorldConfig, request: dict[str, Any], seconds: float = COMMAND_SECONDS
) -> dict[str, Any]:
    """The coordinator's answer. A command that got none may still have been carried out."""
    answer: dict[str, Any] | None
    if client := cluster_client(world):
        answer = client.ask("command", seconds, request=request)
    else:
        answer = _ask(_running(world), COMMAND_PATH, seconds, request)
    if answer is None:
        raise _not_answering(world)
    if "refusal" in answer:
        raise UserError(answer["refusal"])
    return answer


def cluster_client(world: WorldConfig) -> RayClient | None:
    """None if the world runs on a private Ray, or would. The record serves a shell that lacks
    the RAY_ADDRESS which the world was started with."""
    files = RunFiles(world)
    if (run := files.current()) and run.address is None:
        return None
    if (record := files.read()) and record.address is not None:
        files.check_same_world(record)
        if address := world.ray_address():
            return ray_client_for(world, address, record.world)
        try:
            return ray_client_for(world, record.address, record.world)
        except UserError as refusal:
            raise UserError(
                f"{refusal} (the address is from {files.record}; "
                "delete that file if the cluster is gone for good)"
            ) from None
    address = world.ray_address()
    return None if address is None else ray_client_for(world, address, world.name)


def _running(world: WorldConfig) -> Run:
    run = RunFiles(world).current()
    if run is None:
        raise UserError(f"world {world.name!r} is not running; start it with {world.command('up')}")
    return run


def _ask(
    run: Run, path: str, seconds: float, request: dict[str, Any] | None = None
) -> dict[str, Any] | None:
    try:
        with closing(http.client.HTTPConnection(LOOPBACK, run.metrics_port, seconds)) as server:
            if request is None:
                server.request("GET", path)
            else:
                key = {"Authorization": f"Bearer {run.command_key}"}
                server.request("POST", path, json.dumps(request).encode(), key)
            answer = json.load(server.getresponse())
    except (OSError, ValueError, http.client.HTTPException):
        return None
    return answer if isinstance(answer, dict) else None


def _not_answering(world: WorldConfig) -> Unanswered:
    return Unanswered(
        f"world {world.name!r} is starting, stopping or replacing its coordinator; "
        f"try again in a few seconds, or see {RunFiles(world).log}"
    )


def stop_world(world: WorldConfig, stopping: Callable[[], None]) -> bool:
    """Return when none of the world's processes is left: False if it was not running."""
    if client := cluster_client(world):
        return withdraw(world, client, lambda *_: stopping())
    files = RunFiles(world)
    if not files.lock.exists():
        return False
    run = files.current()
    asked = set()
    forced = False
    deadline = time.monotonic() + _STOP_SECONDS
    while (lock := files.acquire(patience=0.2)) is None:
        latest = files.read()
        if run is None or latest is None or latest.id != run.id:
            return run is not None  # and someone has started it again
        if time.monotonic() > deadline:
            if not latest.supervisor.alive:
                raise UserError(
                    f"{files.lock} is held by a process that cannot be seen from here; "
                    "run `worldshard down` where the world was started"
                )
            forced = True
            latest.supervisor.send(signal.SIGKILL)
        elif latest.supervisor not in asked:
            stopping()
            asked.add(latest.supervisor)
            latest.supervisor.send(signal.SIGTERM)
            latest.supervisor.send(signal.SIGCONT)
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
