"""Which node a Ray worker is on, and where a world keeps its files there."""

import math
import os
from pathlib import Path
from typing import Any

import ray
from ray._private.state import state
from ray._private.worker import global_worker

from cluster.store.location import plain_name

NODE_LABEL = "ray.io/node-id"


def node_id() -> str:
    return str(ray.get_runtime_context().get_node_id())


def node_address() -> str:
    return str(ray.util.get_node_ip_address())  # type: ignore[no-untyped-call]


def living_nodes() -> dict[str, dict[str, Any]]:
    """As far as Ray has noticed. It blocks while the head cannot be reached."""
    return {node["NodeID"]: node for node in ray.nodes() if node["Alive"]}  # type: ignore[no-untyped-call]


def draining_nodes() -> dict[str, float]:
    """Those that Ray is about to end, as after SIGTERM, and the Unix time by which it will."""
    deadlines = state.get_draining_nodes()
    return {node: milliseconds / 1000 or math.inf for node, milliseconds in deadlines.items()}


def schedulable_nodes() -> dict[str, dict[str, Any]]:
    """Ray starts no task or actor on a node that it drains."""
    draining = draining_nodes()
    return {node: about for node, about in living_nodes().items() if node not in draining}


def on_node(node: str) -> dict[str, Any]:
    """The options of a task or an actor that must run there."""
    return {"label_selector": {NODE_LABEL: node}}


def run_folder(run: str) -> Path:
    """This node's scratch files of one run."""
    return session_folder() / f"worldshard-{run}-{node_id()[:8]}"


def node_log(world: str) -> Path:
    """Among Ray's own logs, where `ray logs` and log collectors find it."""
    return session_folder() / "logs" / f"worldshard-{plain_name(world)}-{node_id()[:8]}.log"


def missing_ray_files() -> list[str]:
    """Those of this node without which Ray cannot start a worker."""
    assert global_worker.node is not None
    needed = [session_folder() / "logs", Path(global_worker.node.raylet_socket_name)]
    if not os.environ.get("RAY_AUTH_TOKEN") and (token := os.environ.get("RAY_AUTH_TOKEN_PATH")):
        needed.insert(0, Path(token))
    return [str(path) for path in needed if not path.exists()]


def session_folder() -> Path:
    """Ray's own on this node, which is usually under /tmp."""
    context = ray.get_runtime_context()
    return Path(context.get_temp_dir(), context.get_session_name())
