"""Parses network addresses, X-Forwarded-For headers and web origins."""

import re
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import NamedTuple

IpAddress = IPv4Address | IPv6Address
IpNetwork = IPv4Network | IPv6Network

_AUTHORITY = r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::([0-9]{1,5}))?"
_HOST = re.compile(_AUTHORITY)
_ORIGIN = re.compile(rf"([a-z][a-z0-9+.-]*)://{_AUTHORITY}/?")
_APP_ORIGIN = re.compile(r"(?!(?:http|ws)s?:)([a-z][a-z0-9+.-]*://\*?)/?")
_DEFAULT_PORTS = {"http": 80, "https": 443}


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int | None


def parse_origin(text: str) -> Origin | None:
    found = _ORIGIN.fullmatch(text.lower())
    if found is None:
        return None
    scheme, bracketed, name, port = found.groups()
    return Origin(scheme, bracketed or name, int(port) if port else _DEFAULT_PORTS.get(scheme))


def parse_app_origin(text: str) -> str | None:
    """Normalise an origin like `file://` or `moz-extension://*`. Web schemes are not accepted."""
    found = _APP_ORIGIN.fullmatch(text.lower())
    return None if found is None else found[1]


def host_of(authority: str) -> str:
    """Return `authority` without its port or brackets, or "" if it is malformed."""
    found = _HOST.fullmatch(authority.lower())
    return "" if found is None else found[1] or found[2]


def parse_address(text: str) -> IpAddress | None:
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address


def is_loopback(host: str) -> bool:
    """No name is resolved, because its owner decides what it resolves to."""
    address = parse_address(host)
    return host.lower() == "localhost" if address is None else address.is_loopback


def is_within(address: IpAddress, networks: Sequence[IpNetwork]) -> bool:
    return any(address in network for network in networks)


def forwarded_client(header: str, proxy: IpAddress, trusted: Sequence[IpNetwork]) -> IpAddress:
    """Return the last untrusted hop of X-Forwarded-For. A client can forge the hops before it."""
    nearest = proxy
    for hop in reversed(header.split(",")[-16:]):
        address = parse_address(hop.strip()) or parse_address(host_of(hop.strip()))
        if address is None:
            break
        nearest = address
        if not is_within(address, trusted):
            break
    return nearest
