"""The `[gateway]` table: where clients connect, and the limits on them."""

from ipaddress import ip_network
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from cluster.config.addresses import PublicUrl
from cluster.config.fields import LAST_PORT, ConfigTable, Conflict, Number, Text, Whole
from gateway.addresses import is_loopback, parse_address, parse_app_origin, parse_origin
from gateway.protocol.limits import MESSAGES_PER_SECOND
from shard.settings import WorldSettings

PUBLIC_ADDRESS_LIMIT = 100


def _listed(value: object) -> object:
    if isinstance(value, str):
        return [value]
    if not isinstance(value, list | tuple):
        raise ValueError("must be a list of texts in quotes")
    return value


def _origin(text: str) -> str:
    if text not in ("*", "null") and not (parse_origin(text) or parse_app_origin(text)):
        raise ValueError(
            'must list origins with no path, as in "https://example.com" or "file://", or "*", '
            f"not {text!r}"
        )
    return text


def _network(text: str) -> str:
    try:
        return str(ip_network(text, strict=False))
    except ValueError:
        raise ValueError(
            f'must list addresses or networks, as in "10.0.0.0/8", not {text!r}'
        ) from None


Origins = Annotated[tuple[Annotated[Text, AfterValidator(_origin)], ...], BeforeValidator(_listed)]
Networks = Annotated[
    tuple[Annotated[Text, AfterValidator(_network)], ...], BeforeValidator(_listed)
]


class GatewayTable(ConfigTable):
    host: Text = "127.0.0.1"
    port: Whole = Field(default=7777, ge=1, le=LAST_PORT)
    public_url: PublicUrl | None = None
    viewer: bool = True
    grace: Number = Field(default=WorldSettings().grace, ge=0, le=86_400)
    messages_per_second: Number = Field(default=MESSAGES_PER_SECOND, ge=20, le=100_000)
    tls_certificate: Text | None = None
    tls_key: Text | None = None
    origins: Origins = ()
    trusted_proxies: Networks = ()
    max_connections: Whole = Field(default=10_000, ge=1, le=1_000_000)
    max_connections_per_address: Whole | None = Field(default=None, ge=0, le=1_000_000)
    max_connects_per_second_per_address: Number | None = Field(default=None, ge=0, le=1_000_000)

    @property
    def local(self) -> bool:
        """Whether only this machine's own users can reach the gateways."""
        return is_loopback(self.host) and not self.trusted_proxies and self.public_url is None

    @property
    def wildcard(self) -> bool:
        address = parse_address(self.host)
        return address is not None and address.is_unspecified

    @property
    def address_limit(self) -> int:
        """Connections from one address, or 0 for no limit."""
        if self.max_connections_per_address is not None:
            return self.max_connections_per_address
        return 0 if self.local else PUBLIC_ADDRESS_LIMIT

    @property
    def connect_limit(self) -> float:
        """New connections a second from one address, or 0 for no limit."""
        if self.max_connects_per_second_per_address is not None:
            return self.max_connects_per_second_per_address
        return self.address_limit and max(self.address_limit, PUBLIC_ADDRESS_LIMIT) / 5

    @model_validator(mode="after")
    def _has_both_tls_files(self) -> Self:
        for given, other in (("tls_certificate", "tls_key"), ("tls_key", "tls_certificate")):
            if getattr(self, given) is not None and getattr(self, other) is None:
                raise Conflict(("gateway", given), f"needs gateway.{other} too")
        return self
