"""What every actor is told when it starts."""

import hmac
from dataclasses import dataclass, field
from pathlib import Path

from cluster.config import WorldConfig
from cluster.config.schema import MAX_GATEWAYS
from cluster.operating_system.network import PRIVATE, Binding
from gateway.sessions import Policy


@dataclass(frozen=True)
class Site:
    """What `up` found on an existing Ray cluster."""

    node_id: str
    """Of the node that it ran on, which has the store's file if there is one."""
    node: str
    versions: dict[str, str]
    """What every node must run."""
    vetted: tuple[str, ...]
    """The ids of the nodes that did so then."""


@dataclass(frozen=True)
class Ticket:
    """A plan without its world, which is in the cluster's registry. It has to be small: Ray
    keeps a large argument only while the process that passed it lives."""

    run: str
    secret: bytes = field(repr=False)
    policy: Policy
    site: Site


@dataclass(frozen=True)
class Plan:
    world: WorldConfig
    run: str
    """New for each `up`."""
    log: Path
    home: str
    """The user's home folder. A private Ray runs with another."""
    secret: bytes = field(repr=False)
    policy: Policy
    site: Site | None = None
    """None on a private Ray."""

    @property
    def portable(self) -> "Plan | Ticket":
        """What an actor on any node can be given."""
        return self if self.site is None else Ticket(self.run, self.secret, self.policy, self.site)

    @property
    def command_key(self) -> str:
        """Lets its holder command the coordinator, and tells nothing of `secret`."""
        return hmac.digest(self.secret, b"commands", "sha256").hex()

    @property
    def patience(self) -> float:
        return self.world.file.cluster.hang_timeout

    def binding(self, node: str) -> Binding:
        if self.site is None:
            return PRIVATE
        file = self.world.file
        first, last = file.cluster.ports
        named = {file.metrics.port, *range(file.gateway.port, file.gateway.port + MAX_GATEWAYS)}
        return Binding(node, [port for port in range(first, last + 1) if port not in named])
