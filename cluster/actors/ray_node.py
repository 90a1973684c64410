"""Ray's nodes: which there are, how to run a task on one, and where a world's files are on it."""

import math
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import ray
from ray._private.state import state
from ray._private.worker import global_worker
from ray.exceptions import RayError

from cluster.store.location import plain_name

K = TypeVar("K")

NODE_LABEL = "ray.io/node-id"

NO_TASK_EVENTS = {"enable_task_events": False}
"""Ray's head would otherwise keep a record of each routine call, and grow."""

_as_task: Any = cache(ray.remote(num_cpus=0, max_retries=0))


def node_id() -> str:
    return str(ray.get_runtime_context().get_node_id())


def node_address() -> str:
    return str(ray.util.get_node_ip_address())  # type: ignore[no-untyped-call]


def living_nodes() -> dict[str, dict[str, Any]]:
    """The nodes that Ray believes to be alive. This blocks while the head cannot be reached."""
    return {node["NodeID"]: node for node in ray.nodes() if node["Alive"]}  # type: ignore[no-untyped-call]


def draining_nodes() -> dict[str, float]:
    """The nodes that Ray is about to end, as after SIGTERM, each with its Unix deadline."""
    deadlines = state.get_draining_nodes()
    return {node: milliseconds / 1000 or math.inf for node, milliseconds in deadlines.items()}


def schedulable_nodes() -> dict[str, dict[str, Any]]:
    """The living nodes that are not draining. Ray starts no task or actor on the others."""
    draining = draining_nodes()
    return {node: info for node, info in living_nodes().items() if node not in draining}


def on_node(node: str) -> dict[str, Any]:
    """The options of a task or an actor that must run on this node."""
    return {"label_selector": {NODE_LABEL: node}}


def run_on_node(node: str, function: Callable[..., object], *arguments: object) -> Any:
    return _as_task(function).options(**on_node(node), **NO_TASK_EVENTS).remote(*arguments)


def results_within(calls: Mapping[K, Any], seconds: float) -> dict[K, Any]:
    """The results of the calls that succeed in time."""
    deadline, results = time.monotonic() + seconds, {}
    for key, call in calls.items():
        with suppress(RayError):
            results[key] = ray.get(call, timeout=max(0.1, deadline - time.monotonic()))
    return results


def run_folder(run: str) -> Path:
    """The folder for one run's scratch files on this node."""
    return session_folder() / f"worldshard-{run}-{node_id()[:8]}"


def node_log(world: str) -> Path:
    """It lies among Ray's logs on this node, where `ray logs` and log collectors find it."""
    return session_folder() / "logs" / f"worldshard-{plain_name(world)}-{node_id()[:8]}.log"


def missing_ray_files() -> list[str]:
    """The files that Ray needs to start a worker on this node, and that are missing."""
    assert global_worker.node is not None
    needed = [session_folder() / "logs", Path(global_worker.node.raylet_socket_name)]
    if not os.environ.get("RAY_AUTH_TOKEN") and (token := os.environ.get("RAY_AUTH_TOKEN_PATH")):
        needed.insert(0, Path(token))
    return [str(path) for path in needed if not path.exists()]


def session_folder() -> Path:
    """Ray's folder on this node, which is usually under /tmp."""
    context = ray.get_runtime_context()
    return Path(context.get_temp_dir(), context.get_session_name())
