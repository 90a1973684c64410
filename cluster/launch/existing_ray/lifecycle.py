"""Starts and stops a world on an existing Ray cluster."""

import time
from pathlib import Path
from typing import Any

from cluster.config import WorldConfig
from cluster.errors import UserError
from cluster.launch.existing_ray.client import RayClient, Show, ray_client_for
from cluster.launch.preflight import claim
from cluster.launch.startup import START_SECONDS
from cluster.operating_system.files import try_shared_lock
from cluster.run.files import RunFiles

_CHECK_SECONDS = 60.0
_CLEAR_SECONDS = 45.0
_SAVE_SECONDS = 100.0

_JOB_FOLDERS = "runtime_resources"
"""Ray unpacks a job's working folder below this one, and deletes it after the job."""


def start_on_cluster(world: WorldConfig, address: str, show: Show) -> tuple[dict[str, Any], str]:
    """Return the started world's status, and the path of this node's log."""
    if isinstance(world.store, Path) and _JOB_FOLDERS in world.store.parts:
        raise world.source.error(
            ("cluster", "store"),
            "the store would be in this job's temporary folder, and be deleted with it; "
            "set cluster.store to an absolute path or a postgresql:// URL",
        )
    show("checking the cluster", "")
    client = ray_client_for(world, address, world.name)
    client.ask("prepare", _CHECK_SECONDS)
    show("checking the world", "")
    files = RunFiles(world)
    lock = claim(world, private=False)
    try:
        with lock:
            run = files.read()
            assert run is not None
            run.address = client.address
            files.write(run)
            while not try_shared_lock(lock.fileno()):  # for the world's processes to share
                time.sleep(0.02)
            answer = client.ask("up", START_SECONDS + _CLEAR_SECONDS, show, run=run.id)
    except BaseException:
        files.clear_if_stopped(timeout=2.0)
        raise
    return answer["status"], answer["log"]


def stop_on_cluster(world: WorldConfig, client: RayClient, show: Show) -> bool:
    """Save and stop the world. Return False if it was not running."""
    answer = client.ask("down", _SAVE_SECONDS + _CLEAR_SECONDS, show)
    files = RunFiles(world)
    if (run := files.read()) and (answer["stopped"] or run.address == client.address):
        files.clear_if_stopped(timeout=2.0)
    elif not answer["stopped"] and (run := files.current()):
        raise UserError(
            f"world {world.name!r} runs on the Ray cluster at {run.address}, not at "
            f"{client.address}; correct cluster.address or RAY_ADDRESS"
        )
    if late := answer["late"]:
        raise UserError(
            f"the world has stopped, but {', '.join(late)} did not confirm saving, "
            "so the last second of walking may be lost; see the world's log on the head"
        )
    if silent := answer["silent"]:
        raise UserError(
            f"the world is saved and stopped, but node {', '.join(silent)} did not answer; "
            "Ray ends what is left there when the node is back or is given up"
        )
    return bool(answer["stopped"])
