"""A world's `[gateway]` table as its gateways' options, with the TLS files read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_network
from pathlib import Path

from cluster.config.addresses import origin_of
from cluster.config.schema import MAX_GATEWAYS
from cluster.config.world import WorldConfig
from gateway.server import Certificate, CertificateError, Options


def gateway_options(world: WorldConfig) -> Options:
    table = world.file.gateway
    urls = map(world.gateway_url, range(MAX_GATEWAYS)) if table.public_url else ()
    return Options(
        local=table.local,
        viewer=table.viewer,
        certificate=load_certificate(world),
        origins=(*table.origins, *dict.fromkeys(map(origin_of, urls))),
        trusted_proxies=tuple(map(ip_network, table.trusted_proxies)),
        max_connections=table.max_connections,
        max_connections_per_address=table.address_limit,
        max_connects_per_second_per_address=table.connect_limit,
        messages_per_second=table.messages_per_second,
    )


def load_certificate(world: WorldConfig) -> Certificate | None:
    table = world.file.gateway
    if table.tls_certificate is None or table.tls_key is None:
        return None
    with _blaming_the_key(world):
        return Certificate(_path(world, table.tls_certificate), _path(world, table.tls_key))


def check_certificate(world: WorldConfig) -> None:
    if certificate := load_certificate(world):
        with _blaming_the_key(world):
            certificate.check_dates()


def _path(world: WorldConfig, path: str) -> Path:
    """Links are not followed here, since a renewal points them at new files."""
    return world.folder / os.path.expanduser(path.replace("\\", "/"))


@contextmanager
def _blaming_the_key(world: WorldConfig) -> Iterator[None]:
    try:
        yield
    except CertificateError as error:
        key = f"tls_{error.part}"
        path = _path(world, getattr(world.file.gateway, key))
        raise world.source.refusal(("gateway", key), f"gateway.{key} ({path}) {error}") from None
