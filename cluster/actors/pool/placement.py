"""Chooses a node for each new host, and turns the choice into Ray's scheduling options."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from cluster.actors.pool.nodes import Node
from cluster.actors.ray_node import NODE_LABEL, on_node
from cluster.run.config import RunConfig
from shard.machine import Address, Role


class Placement(NamedTuple):
    node: str | None
    """None while no node has room. Ray then holds the request, and its autoscaler sees it."""
    cpus: float = 0.0
    pinned: bool = False
    excluded: frozenset[str] = frozenset()

    def is_outdated(self, nodes: Collection[Node]) -> bool:
        """Whether it allows a node that is now excluded, or waits and excludes a usable one."""
        return any(
            node.excluded != (node.id in self.excluded) and (node.excluded or self.node is None)
            for node in nodes
        )

    def options(self) -> dict[str, Any]:
        # Ray routes an actor that needs no resources through any node, even one that is cut off.
        options: dict[str, Any] = {"num_cpus": self.cpus, "memory": 1}
        if self.node is not None and self.pinned:
            return options | on_node(self.node)
        if self.excluded:
            options["label_selector"] = {NODE_LABEL: f"!in({','.join(sorted(self.excluded))})"}
        if self.node is not None:
            options["scheduling_strategy"] = NodeAffinitySchedulingStrategy(
                self.node, soft=True, _spill_on_unavailable=True
            )
        return options


def with_room(nodes: Collection[Node], cpus: float) -> list[Node]:
    return [node for node in nodes if node.usable and node.free_cpus >= cpus - 1e-6]


def spread(nodes: Collection[Node], cpus: float, crowding: Callable[[str], Any]) -> Placement:
    """Choose the least crowded node that has room. `crowding` takes a node's id."""
    best = min(with_room(nodes, cpus), key=lambda n: (crowding(n.id), -n.free_cpus), default=None)
    excluded = frozenset(node.id for node in nodes if node.excluded)
    return Placement(best.id if best else None, cpus, excluded=excluded)


def machine_of(address: Address, config: RunConfig, nodes: Collection[Node]) -> str | None:
    """The address of the only machine that this member can run on, if there is just one."""
    if config.cluster is None:
        return None
    if address.role is Role.STORE and isinstance(config.world.store, Path):
        return config.cluster.node
    gateway = config.world.file.gateway
    if address.role is Role.GATEWAY and not gateway.wildcard:
        return (
            gateway.host if any(n.address == gateway.host for n in nodes) else config.cluster.node
        )
    return None


def candidates(nodes: Collection[Node], machine: str | None, home: str | None) -> list[Node] | None:
    """The nodes that a member must run on, or None if any will do. Some may be suspect."""
    fit = [n for n in nodes if n.checked and not n.excluded and machine in (None, n.address)]
    if at_home := [node for node in fit if node.id == home]:
        return at_home
    if machine is None:
        return None
    # Avoiding its only machine would stop the world.
    there = (node for node in nodes if node.address == machine)
    return fit or [
        node for node in there if not (node.unreachable or node.mismatch or node.draining)
    ]
