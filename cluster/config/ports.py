"""Checks that the world file's ports are free, and explains why one cannot be used."""

import errno
import socket
import sys

from cluster.config.world import WorldConfig
from cluster.errors import UserError
from cluster.operating_system.network import LOOPBACK


def check_ports(world: WorldConfig) -> None:
    wanted = [("gateway", world.file.gateway.host, port) for port in world.file.gateway_ports]
    if (api := world.file.api).port is not None:
        wanted.append(("api", api.host, api.port))
    for table, host, port in [*wanted, ("metrics", LOOPBACK, world.file.metrics.port)]:
        try:
            family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            with socket.socket(family) as probe:
                if sys.platform != "win32":  # where it would take a port that is in use
                    probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind(address)
        except (OSError, UnicodeError) as error:
            raise port_error(world, table, host, port, error) from None


def port_error(world: WorldConfig, table: str, host: str, port: int, error: Exception) -> UserError:
    where = "a world.toml" if world.path is None else world.source.name
    code = getattr(error, "errno", None)
    if code == errno.EADDRINUSE:
        added = table == "gateway" and port not in world.file.gateway_ports
        whose = ", of a gateway that `scale --gateways` added," if added else ""
        return UserError(
            f"port {port} on {host}{whose} is in use; stop what listens there, "
            f"or set another port under [{table}] in {where}"
        )
    if code == errno.EACCES and sys.platform == "win32":
        return UserError(
            f"port {port} is reserved by Windows or by another program; "
            f"set another port under [{table}] in {where}"
        )
    if code == errno.EACCES:
        return UserError(
            f"port {port} needs root; set a port above 1023 under [{table}] in {where}"
        )
    return UserError(
        f"cannot listen on {host} ({getattr(error, 'strerror', error)}); "
        f"set {'api' if table == 'api' else 'gateway'}.host in {where} to an address of this "
        f"machine, such as {LOOPBACK}"
    )
