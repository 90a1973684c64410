"""Turns the `[gateway]` table into a gateway's options, and reads the TLS files that it names."""

import os
from ipaddress import ip_network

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
    )


def load_certificate(world: WorldConfig, check_dates: bool = False) -> Certificate | None:
    table = world.file.gateway
    if table.tls_certificate is None or table.tls_key is None:
        return None
    # Symbolic links are not resolved here, since a renewal points them at new files.
    paths = {
        part: world.folder / os.path.expanduser(path.replace("\\", "/"))
        for part, path in (("certificate", table.tls_certificate), ("key", table.tls_key))
    }
    try:
        certificate = Certificate(paths["certificate"], paths["key"])
        if check_dates:
            certificate.check_dates()
    except CertificateError as error:
        key, path = f"tls_{error.part}", paths[error.part]
        raise world.source.error(("gateway", key), f"gateway.{key} ({path}) {error}") from None
    return certificate
