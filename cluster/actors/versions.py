"""Which worldshard, Ray and Python a node runs. All of a world's nodes must agree."""

import hashlib
import importlib.metadata
import importlib.util
import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from cluster.actors.ray_node import node_address, node_id, on_node, schedulable_nodes
from cluster.errors import UserError
from cluster.run.config import Site


def _reader() -> Callable[[], dict[str, str]]:
    """Ray sends a nested function whole, so it runs where worldshard differs or is missing."""

    def read_versions() -> dict[str, str]:
        try:
            number = importlib.metadata.version("worldshard")
        except importlib.metadata.PackageNotFoundError:
            number = "unnumbered"
        digest = hashlib.sha256()
        specs = [importlib.util.find_spec(name) for name in ("cluster", "gateway", "shard")]
        folders = [Path(spec.origin).parent for spec in specs if spec and spec.origin]
        for folder in folders:
            for path in sorted([*folder.rglob("*.py"), *folder.rglob("*.sql")]):
                digest.update(path.read_bytes())
        build = f"{number} (build {digest.hexdigest()[:8]})"
        return {
            "Python": platform.python_version(),
            "Ray": ray.__version__,
            "worldshard": build if len(folders) == len(specs) else "",
        }

    return read_versions


read_versions = _reader()
_READ: Any = ray.remote(num_cpus=0, max_retries=0)(read_versions)


def ask_versions(node: str) -> Any:
    return _READ.options(**on_node(node)).remote()


def mismatch(node: str, address: str, found: dict[str, str], wanted: dict[str, str]) -> str | None:
    for part, version in wanted.items():
        if found.get(part) != version:
            has = f"{part} {found[part]}" if found.get(part) else f"no {part}"
            return (
                f"node {address} ({node[:8]}) has {has}, and the world runs on {version}; "
                "install the same on every node"
            )
    return None


def vet_cluster(seconds: float) -> Site:
    """Raise unless every node runs what this process does."""
    ours, nodes = read_versions(), schedulable_nodes()
    calls = {node: ask_versions(node) for node in nodes}
    ray.wait(list(calls.values()), num_returns=len(calls), timeout=seconds)
    mute = None
    for node, call in calls.items():
        address = nodes[node]["NodeManagerAddress"]
        try:
            if problem := mismatch(node, address, ray.get(call, timeout=0.1), ours):
                raise UserError(problem)
        except RayError:
            mute = f"{address} ({node[:8]})"
    if mute is not None:
        raise UserError(
            f"node {mute} did not tell its versions within {seconds:g} s; "
            "mend it or take it out of the cluster"
        )
    return Site(node_id(), node_address(), ours, tuple(nodes))
