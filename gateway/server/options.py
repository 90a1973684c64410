"""The settings of a gateway's sockets."""

from collections.abc import Callable
from dataclasses import dataclass

from gateway.server.certificate import Certificate
from gateway.transport.addresses import IpNetwork


@dataclass(frozen=True, kw_only=True)
class Options:
    local: bool = True
    """Whether only this machine's own users can reach the port."""
    viewer: bool = True
    game_file: Callable[[str], bytes | None] | None = None
    """Gives a file of the game's own web client, by its path after /play/."""
    certificate: Certificate | None = None
    origins: tuple[str, ...] = ()
    trusted_proxies: tuple[IpNetwork, ...] = ()
    max_connections: int = 10_000
    max_connections_per_address: int = 0
    max_connects_per_second_per_address: float = 0
    """For both limits by address, 0 means no limit."""
