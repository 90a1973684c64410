"""Which worldshard, Ray and Python a node runs. All of a world's nodes must agree."""

import hashlib
import importlib.metadata
import importlib.util
import platform
from collections.abc import Callable
from pathlib import Path

import ray

from cluster.actors import ray_node
from cluster.errors import UserError
from cluster.run.config import ExistingCluster


def _reader() -> Callable[[], dict[str, str]]:
    """Ray pickles a nested function by value, so it runs on a node without this worldshard."""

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


def version_mismatch(
    node: str, address: str, found: dict[str, str], wanted: dict[str, str]
) -> str | None:
    for part, version in wanted.items():
        if found.get(part) != version:
            has = f"{part} {found[part]}" if found.get(part) else f"no {part}"
            return (
                f"node {address} ({node[:8]}) has {has}, and the world runs on {version}; "
                "install the same on every node"
            )
    return None


def check_cluster(seconds: float) -> ExistingCluster:
    """Raise unless every node has the same versions as this process."""
    ours, nodes = read_versions(), ray_node.schedulable_nodes()
    calls = {node: ray_node.run_on_node(node, read_versions) for node in nodes}
    answers = ray_node.results_within(calls, seconds)
    for node, theirs in answers.items():
        if problem := version_mismatch(node, nodes[node]["NodeManagerAddress"], theirs, ours):
            raise UserError(problem)
    if node := next((node for node in nodes if node not in answers), ""):
        raise UserError(
            f"node {nodes[node]['NodeManagerAddress']} ({node[:8]}) did not report its versions "
            f"within {seconds:g} s; repair it or take it out of the cluster"
        )
    return ExistingCluster(ray_node.node_id(), ray_node.node_address(), ours, tuple(nodes))
