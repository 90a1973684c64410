"""Every key of the world file, with its default and its range."""

import re
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    field_validator,
    model_validator,
)

from cluster.config.addresses import KeysUrl, PortRange, PublicUrl, RayAddress
from cluster.config.fields import LAST_PORT, ConfigTable, Conflict, Number, Text, Whole, one_of
from cluster.store.location import parse_location
from gateway.protocol.limits import MESSAGES_PER_SECOND
from gateway.sessions.tokens import ADMIN_SCOPE, REFRESH_SECONDS
from gateway.transport.addresses import is_loopback, parse_address, parse_app_origin, parse_origin
from shard.aoi_options import INDEXES, MAX_NEAREST
from shard.bandwidth import MIN_BUDGET
from shard.cameras import CameraLimits
from shard.maps import MAIN
from shard.settings import MAX_MAP_SIDE, WorldSettings
from shard.views import PAIRED, SHAPES, Extent, View, largest_measure

_DEFAULT = WorldSettings()

MAX_SHARDS, MAX_GATEWAYS = 1024, 512
MAX_MAPS = 256
PUBLIC_ADDRESS_LIMIT = 100
KEY_SOURCES = ("secret_env", "secret_file", "public_key_file", "jwks_url")


class WorldTable(ConfigTable):
    name: Text = _DEFAULT.name
    width: Number = Field(default=_DEFAULT.width, ge=1, le=MAX_MAP_SIDE)
    height: Number = Field(default=_DEFAULT.height, ge=1, le=MAX_MAP_SIDE)
    tick_rate: Number = Field(default=_DEFAULT.tick_rate, ge=1, le=240)
    game: Text = "demo"
    seed: Whole = Field(default=_DEFAULT.seed, ge=0, le=2**63 - 1)
    max_speed: Number = Field(default=_DEFAULT.max_speed, gt=0, le=MAX_MAP_SIDE)
    tick_budget: Number | None = Field(default=_DEFAULT.tick_budget, ge=0, le=3600)
    handler_timeout: Number | None = Field(default=None, ge=0.05, le=3600)
    max_entities: Whole = Field(default=_DEFAULT.max_entities, ge=1, le=10**8)
    max_spawns: Whole = Field(default=_DEFAULT.max_spawns, ge=1, le=500_000)


def _one_or_two_lengths(value: Any) -> Extent:
    parts = value if isinstance(value, list) and len(value) == 2 else [value]
    if not all(type(part) in (int, float) and 0 <= part <= 2 * MAX_MAP_SIDE for part in parts):
        raise ValueError(
            f"must be a number from 0 to {2 * MAX_MAP_SIDE}, or two as in [80, 45], "
            f"not {value!r:.40}"
        )
    return (float(parts[0]), float(parts[1])) if len(parts) == 2 else float(value)


Lengths = Annotated[Extent, PlainValidator(_one_or_two_lengths)]


class ViewTable(ConfigTable):
    index: Annotated[str, one_of(INDEXES)] = _DEFAULT.index
    shape: Annotated[str, one_of(SHAPES)] = _DEFAULT.view.shape
    radius: Lengths | None = None
    leave_radius: Lengths | None = None
    nearest: Whole = Field(default=_DEFAULT.nearest, ge=0, le=MAX_NEAREST)
    max_radius: Number | None = Field(default=_DEFAULT.max_radius, ge=0)
    max_pairs: Whole = Field(default=_DEFAULT.max_pairs, ge=1, le=10**9)
    rooms: Text | None = None
    fog: bool = _DEFAULT.fog
    terrain_radius: Number = Field(default=_DEFAULT.terrain_radius, ge=0, le=MAX_MAP_SIDE)
    move_threshold: Number = Field(default=_DEFAULT.move_threshold, ge=0, le=MAX_MAP_SIDE)
    entry_ticks: Whole = Field(default=_DEFAULT.entry_ticks, ge=1, le=255)

    @property
    def default_view(self) -> View:
        if self.shape == "all":
            return View(shape="all")
        radius = np.array(_DEFAULT.view.radius if self.radius is None else self.radius)
        leave = (radius + radius / 10).tolist() if self.leave_radius is None else self.leave_radius
        return View(radius.tolist(), leave, self.shape)

    @model_validator(mode="after")
    def _sizes_fit_the_shape(self) -> Self:
        for key in ("radius", "leave_radius"):
            size, shape = getattr(self, key), f'for the shape "{self.shape}"'
            if self.shape == "all" and size is not None:
                raise Conflict(key, f"has no meaning {shape}; remove the line")
            if self.shape not in PAIRED and isinstance(size, tuple):
                raise Conflict(key, f"must be one number {shape}")
            given = size is not None or key == "radius"
            if self.shape in PAIRED and given and not isinstance(size, tuple):
                raise Conflict(key, f"must be two numbers {shape}, as in [80, 45]")
        try:
            largest = largest_measure(self.default_view)
        except ValueError:
            radius = np.array(_DEFAULT.view.radius if self.radius is None else self.radius)
            least = ", ".join(f"{part:g}" for part in radius.flat)
            raise Conflict(
                "leave_radius",
                f"must be at least view.radius ({least}); raise it or remove the line",
            ) from None
        if self.max_radius is not None and self.shape == "all":
            raise Conflict(
                "max_radius",
                'forbids the shape "all", which sees the whole map; remove it or change view.shape',
            )
        if self.max_radius is not None and self.max_radius < largest:
            raise Conflict(
                "max_radius",
                f"is less than the players' own leave radius ({largest:g}); raise or remove it",
            )
        if (radii := self.default_view.radius) is not None and self.move_threshold > np.min(radii):
            raise Conflict(
                "move_threshold",
                f"is larger than view.radius ({np.min(radii):g}), so players could miss what is "
                "right beside them; lower or remove it",
            )
        return self


class MapTable(ConfigTable):
    width: Number = Field(ge=1, le=MAX_MAP_SIDE)
    height: Number = Field(ge=1, le=MAX_MAP_SIDE)
    instanced: bool = False
    rooms: Text | None = None
    close_after: Number = Field(default=60, ge=0, le=10**9)

    @model_validator(mode="after")
    def _only_instances_close(self) -> Self:
        if "close_after" in self.model_fields_set and not self.instanced:
            raise Conflict("close_after", "is for instances; set instanced = true")
        return self


class CameraTable(ConfigTable):
    steering: bool = _DEFAULT.steering
    max_half_size: Lengths = _DEFAULT.camera.max_half_size
    settle: Number = Field(default=_DEFAULT.camera.settle, ge=0, le=60)
    interval: Number = Field(default=_DEFAULT.camera.interval, ge=0, le=3600)

    @property
    def limits(self) -> CameraLimits:
        size = self.max_half_size
        return CameraLimits(
            size if isinstance(size, tuple) else (size, size), self.settle, self.interval
        )


class MovementTable(ConfigTable):
    direct: bool = _DEFAULT.direct
    max_rewind: Number = Field(default=_DEFAULT.max_rewind, ge=0, le=2)


class ClusterTable(ConfigTable):
    shards: Whole = Field(default=4, ge=1, le=MAX_SHARDS)
    gateways: Whole = Field(default=1, ge=1, le=MAX_GATEWAYS)
    balance: bool = True
    min_shards: Whole = Field(default=1, ge=1, le=MAX_SHARDS)
    max_shards: Whole | None = Field(default=None, ge=1, le=MAX_SHARDS)
    scale_cooldown: Number = Field(default=60, ge=1, le=86_400)
    address: RayAddress | None = None
    cpus: Number = Field(default=1, ge=0, le=64)
    ports: PortRange = (31000, 31999)
    store: Text = Field(default="state/world.db", repr=False)
    store_sync: bool = False
    store_writers: Whole | None = Field(default=None, ge=1, le=32)
    task_workers: Whole = Field(default=1, ge=1, le=64)
    spares: Whole = Field(default=2, ge=0, le=64)
    hang_timeout: Number = Field(default=2.0, ge=1, le=3600)
    handoff_margin: Number = Field(default=_DEFAULT.handoff_margin, ge=0, le=MAX_MAP_SIDE)

    @field_validator("cpus")
    @classmethod
    def _as_ray_counts_them(cls, cpus: float) -> float:
        if 0 < cpus < 0.01 or (cpus > 1 and cpus % 1):
            raise ValueError(f"must be 0, from 0.01 to 1, or a whole number, not {cpus:g}")
        return cpus

    @property
    def autoscale(self) -> tuple[int, int, float] | None:
        if self.max_shards is None:
            return None
        return self.min_shards, self.max_shards, self.scale_cooldown

    @model_validator(mode="after")
    def _autoscaling_has_a_range(self) -> Self:
        if self.max_shards is None and "min_shards" in self.model_fields_set:
            raise Conflict("min_shards", "is for autoscaling; set max_shards too")
        if self.max_shards is not None and self.max_shards < self.min_shards:
            raise Conflict("max_shards", "is less than min_shards; raise it")
        return self

    @model_validator(mode="after")
    def _a_file_has_one_writer(self) -> Self:
        if (self.store_writers or 1) > 1 and isinstance(parse_location(self.store), Path):
            raise Conflict("store_writers", "is for PostgreSQL; SQLite has one writer")
        return self

    @field_validator("store")
    @classmethod
    def _file_or_url(cls, store: str) -> str:
        parse_location(store)
        return store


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
    affinity: bool = True
    viewer: bool = True
    pages: Text | None = None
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
    def uses_affinity(self) -> bool:
        """Without a `public_url`, remote clients may not reach a gateway's own address."""
        return self.affinity and (self.local or self.public_url is not None)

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
                raise Conflict(given, f"needs gateway.{other} too")
        return self


class AuthTable(ConfigTable):
    """Who may log in. It says where secrets are, and never holds one."""

    guests: bool | None = None
    secret_env: Text | None = None
    secret_file: Text | None = None
    public_key_file: Text | None = None
    jwks_url: KeysUrl | None = None
    jwks_refresh: Number = Field(default=REFRESH_SECONDS, ge=5, le=86_400)
    issuer: Text | None = None
    audience: Text | None = None
    audience_claim: Text = "aud"
    admin_scope: Text = ADMIN_SCOPE
    admin_claim: Text = "scope"

    @property
    def key_sources(self) -> list[str]:
        return [key for key in KEY_SOURCES if getattr(self, key) is not None]

    @model_validator(mode="after")
    def _has_one_key(self) -> Self:
        if len(sources := self.key_sources) > 1:
            raise Conflict(sources[1], f"is given beside auth.{sources[0]}; keep one")
        for key in ("issuer", "audience"):
            if getattr(self, key) is not None and not sources:
                raise Conflict(key, f"needs a key too; set one of {', '.join(KEY_SOURCES)}")
        if self.audience_claim != "aud" and self.audience is None:
            raise Conflict("audience_claim", "needs auth.audience, the value that it must have")
        if self.jwks_refresh != REFRESH_SECONDS and self.jwks_url is None:
            raise Conflict("jwks_refresh", "needs auth.jwks_url; a file is read every second")
        return self


class BandwidthTable(ConfigTable):
    full_rate_radius: Number = Field(default=0, ge=0, le=2 * MAX_MAP_SIDE)
    max_visible: Whole = Field(default=0, ge=0, le=10**9)
    bytes_per_second: Whole = Field(default=0, ge=0, le=10**9)

    @field_validator("bytes_per_second")
    @classmethod
    def _leaves_room_for_frames(cls, budget: int) -> int:
        if 0 < budget < MIN_BUDGET:
            raise ValueError(f"must be 0, for no limit, or at least {MIN_BUDGET}")
        return budget


class MetricsTable(ConfigTable):
    port: Whole = Field(default=9477, ge=1, le=LAST_PORT)


class ApiTable(ConfigTable):
    """The HTTP API, which a world has only if `port` is given."""

    host: Text = "127.0.0.1"
    port: Whole | None = Field(default=None, ge=1, le=LAST_PORT)
    tls: bool = False
    receipt_days: Number = Field(default=7, ge=0.001, le=3650)
    audiences: Annotated[tuple[Text, ...], BeforeValidator(_listed)] = ()
    audience_claim: Text | None = None
    admin_claim: Text | None = None
    admin_scope: Text | None = None

    @model_validator(mode="after")
    def _has_a_port(self) -> Self:
        for key in ("host", "tls", "audiences"):
            if key in self.model_fields_set and self.port is None:
                raise Conflict(key, "needs api.port too, which turns the API on")
        for key in ("audience_claim", "admin_claim", "admin_scope"):
            if getattr(self, key) is not None and not self.audiences:
                raise Conflict(key, f"is for the tokens of api.audiences; others go by auth.{key}")
        return self


class LogTable(ConfigTable):
    format: Annotated[str, one_of(("text", "json"))] = "text"
    level: Annotated[str, one_of(("debug", "info", "warning", "error"))] = "info"


class WorldFile(ConfigTable):
    world: WorldTable = WorldTable()
    maps: dict[str, MapTable] = Field(default_factory=dict)
    view: ViewTable = ViewTable()
    camera: CameraTable = CameraTable()
    movement: MovementTable = MovementTable()
    cluster: ClusterTable = ClusterTable()
    gateway: GatewayTable = GatewayTable()
    auth: AuthTable = AuthTable()
    bandwidth: BandwidthTable = BandwidthTable()
    metrics: MetricsTable = MetricsTable()
    api: ApiTable = ApiTable()
    log: LogTable = LogTable()
    game: dict[str, Any] = Field(default_factory=dict)

    @property
    def gateway_ports(self) -> range:
        return range(self.gateway.port, self.gateway.port + self.cluster.gateways)

    @model_validator(mode="after")
    def _maps_have_plain_names(self) -> Self:
        for place, name in enumerate(self.maps, 1):
            if name == MAIN.map:
                raise Conflict(
                    "maps.main", "is the map that [world] describes; choose another name"
                )
            if not re.fullmatch("[A-Za-z0-9_-]{1,64}", name):
                raise Conflict(
                    "maps", f"are named with up to 64 of a-z, 0-9, _ and -, not {name!r:.80}"
                )
            if place >= MAX_MAPS:
                raise Conflict("maps", f"are too many: a world has {MAX_MAPS} at most")
        return self

    @model_validator(mode="after")
    def _ports_are_distinct(self) -> Self:
        if self.gateway_ports[-1] > LAST_PORT:
            raise Conflict(
                "gateway.port",
                f"leaves no room for {self.cluster.gateways} gateways, one port each; lower it",
            )
        if self.metrics.port in self.gateway_ports:
            raise Conflict(
                "metrics.port", f"is {self.metrics.port}, as is a gateway's; change either"
            )
        if self.api.port in (*self.gateway_ports, self.metrics.port):
            raise Conflict("api.port", f"is {self.api.port}, as is another port; change either")
        if self.api.tls and self.gateway.tls_certificate is None:
            raise Conflict("api.tls", "uses gateway.tls_certificate and tls_key; set them")
        return self

    @model_validator(mode="after")
    def _audiences_are_distinct(self) -> Self:
        if self.api.audiences and self.auth.audience is None:
            raise Conflict("api.audiences", "needs auth.audience, or their tokens could log in")
        if self.auth.audience in self.api.audiences:
            raise Conflict("api.audiences", "has the players' auth.audience; list only the others")
        return self


KEYS: dict[str, tuple[str, ...]] = {
    name: tuple(type(field.default).model_fields)
    for name, field in WorldFile.model_fields.items()
    if isinstance(field.default, ConfigTable)
}
"""The keys of each table but `[game]`, which belongs to the game."""
