"""Chooses a node for each new host, and says so in Ray's terms."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from cluster.actors.pool.nodes import Node
from cluster.actors.ray_node import NODE_LABEL, on_node
from cluster.run.config import Plan
from shard.machine import Address, Role

Crowding = Callable[[str], tuple[int, ...]]
"""Of a node, by its id. The lowest is chosen."""


class Placement(NamedTuple):
    node: str | None
    """None while no node has room. Ray then holds the request, and its autoscaler sees it."""
    cpus: float = 0.0
    pinned: bool = False
    barred: frozenset[str] = frozenset()

    def is_outdated(self, nodes: Collection[Node]) -> bool:
        """It allows a node that is now barred, or waits for room and bars one that is not."""
        return any(
            node.barred != (node.id in self.barred) and (node.barred or self.node is None)
            for node in nodes
        )

    def options(self) -> dict[str, Any]:
        # Ray routes an actor that asks for nothing through any node, be it one that is cut off.
        options: dict[str, Any] = {"num_cpus": self.cpus, "memory": 1}
        if self.node is not None and self.pinned:
            return options | on_node(self.node)
        if self.barred:
            options["label_selector"] = {NODE_LABEL: f"!in({','.join(sorted(self.barred))})"}
        if self.node is not None:
            options["scheduling_strategy"] = NodeAffinitySchedulingStrategy(
                self.node, soft=True, _spill_on_unavailable=True
            )
        return options


def barred(nodes: Collection[Node]) -> frozenset[str]:
    return frozenset(node.id for node in nodes if node.barred)


def with_room(nodes: Collection[Node], cpus: float) -> list[Node]:
    return [node for node in nodes if node.usable and node.free >= cpus - 1e-6]


def spread(nodes: Collection[Node], cpus: float, crowding: Crowding) -> Placement:
    best = min(with_room(nodes, cpus), key=lambda n: (crowding(n.id), -n.free), default=None)
    return Placement(best.id if best else None, cpus, barred=barred(nodes))


def machine_of(address: Address, plan: Plan, nodes: Collection[Node]) -> str | None:
    """The address of the only machine that this member can run on, if there is just one."""
    if plan.site is None:
        return None
    if address.role is Role.STORE and isinstance(plan.world.store, Path):
        return plan.site.node
    gateway = plan.world.file.gateway
    if address.role is Role.GATEWAY and not gateway.wildcard:
        return gateway.host if any(n.address == gateway.host for n in nodes) else plan.site.node
    return None


def candidates(nodes: Collection[Node], machine: str | None, home: str | None) -> list[Node] | None:
    """The nodes that a member is tied to, or None if any will do. Some may be in doubt."""
    fit = [n for n in nodes if n.vetted and not n.barred and machine in (None, n.address)]
    if at_home := [node for node in fit if node.id == home]:
        return at_home
    if machine is None:
        return None
    # Avoiding its only machine would stop the world.
    there = (node for node in nodes if node.address == machine)
    return fit or [node for node in there if not (node.silent or node.misfit or node.draining)]
