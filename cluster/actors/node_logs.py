"""Reads a world's log on every node of an existing cluster, whether or not the world runs."""

import contextlib
from typing import Any

import msgspec
import ray
from ray.exceptions import RayError

from cluster.actors.ray_node import living_nodes, node_log, on_node, schedulable_nodes
from cluster.logs.reading import Place, Selection, read


def gather(
    world: str, selection: dict[str, Any], places: dict[str, Any], seconds: float
) -> dict[str, Any]:
    """The excerpts by node id, and the addresses of the nodes that gave none in time."""
    nodes, excerpts = living_nodes(), {}
    calls = {
        node: _READ.options(**on_node(node)).remote(world, selection, places.get(node))
        for node in schedulable_nodes()
    }
    ray.wait(list(calls.values()), num_returns=len(calls), timeout=seconds)
    for node, call in calls.items():
        with contextlib.suppress(RayError):
            if ray.wait([call], timeout=0)[0]:
                excerpts[node] = ray.get(call, timeout=1)
            else:
                ray.cancel(call)
    silent = [nodes[node]["NodeManagerAddress"] for node in nodes if node not in excerpts]
    return {"excerpts": excerpts, "silent": silent}


def _read(world: str, selection: dict[str, Any], place: dict[str, int] | None) -> dict[str, Any]:
    after = None if place is None else Place(**place)
    excerpt = read(node_log(world), msgspec.convert(selection, Selection), after)
    lines = [record.as_json() for record in excerpt.records]  # ASCII, whatever they hold
    return {"lines": lines, "end": msgspec.to_builtins(excerpt.end)}


_READ: Any = ray.remote(num_cpus=0, max_retries=0)(_read)
