"""Reads a world's log on every node of an existing cluster, whether or not the world runs."""

from typing import Any

import msgspec
import ray

from cluster.actors.ray_node import (
    living_nodes,
    node_log,
    results_within,
    run_on_node,
    schedulable_nodes,
)
from cluster.logs.reading import LogPosition, Selection, read


def gather(
    world: str, selection: dict[str, Any], positions: dict[str, Any], seconds: float
) -> dict[str, Any]:
    """Return the excerpts by node id, and the addresses of the nodes that sent none in time."""
    nodes = living_nodes()
    calls = {
        node: run_on_node(node, _read, world, selection, positions.get(node))
        for node in schedulable_nodes()
    }
    excerpts = results_within(calls, seconds)
    for node in calls.keys() - excerpts.keys():
        ray.cancel(calls[node])
    silent = [nodes[node]["NodeManagerAddress"] for node in nodes if node not in excerpts]
    return {"excerpts": excerpts, "silent": silent}


def _read(world: str, selection: dict[str, Any], position: list[int] | None) -> dict[str, Any]:
    after = msgspec.convert(position, LogPosition | None)
    records, end = read(node_log(world), msgspec.convert(selection, Selection), after)
    return {"lines": [record.as_json() for record in records], "end": end}  # JSON is always ASCII
