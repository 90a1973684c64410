"""A world as its file describes it, and which file a command means."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from cluster.config.addresses import AUTO, LOCAL, check_address
from cluster.config.schema import WorldFile
from cluster.config.source import Source, read_text
from cluster.config.validation import Overrides, validate
from cluster.errors import UserError
from cluster.operating_system.network import LOOPBACK, authority
from cluster.store.location import PostgresUrl, parse_location, plain_name
from gateway.transport.addresses import parse_address
from shard.bandwidth import Bandwidth
from shard.maps import MapSettings
from shard.settings import WorldSettings

if TYPE_CHECKING:
    from shard.aoi import Rooms

DEFAULT_FILE = Path("world.toml")

_DEMO = """
[cluster]
store = "state/demo.db"

[game]
npcs = 2000
"""


@dataclass(frozen=True)
class WorldConfig:
    path: Path | None
    """The world file's absolute path, or None for the built-in demo."""
    folder: Path
    """The folder that relative paths start from."""
    source: Source = field(repr=False)
    file: WorldFile = field(repr=False)
    dev_store: Path | None = None
    """What `worldshard dev` uses in place of the file's store. It moves no `state_file`."""

    @property
    def name(self) -> str:
        return self.file.world.name

    @property
    def store(self) -> Path | PostgresUrl:
        """It is safe to print, because a URL leaves its password out."""
        return self.dev_store or self.named_store

    @property
    def named_store(self) -> Path | PostgresUrl:
        """The one that the file names."""
        place = parse_location(self.file.cluster.store)
        return self.resolve(self.file.cluster.store) if isinstance(place, Path) else place

    @property
    def settings(self) -> WorldSettings:
        """A key of `[world]` or `[view]` is the setting of the same name, unless it is excluded."""
        world, view = self.file.world, self.file.view
        return WorldSettings(
            **world.model_dump(exclude={"game", "handler_timeout"}),
            handler_timeout=world.handler_timeout or self.file.cluster.hang_timeout,
            **view.model_dump(exclude={"shape", "radius", "leave_radius", "rooms"}),
            view=view.default_view,
            rooms=self._load_rooms(view.rooms, world.width, world.height),
            steering=self.file.camera.steering,
            camera=self.file.camera.limits,
            bandwidth=Bandwidth(**self.file.bandwidth.model_dump()),
            **self.file.movement.model_dump(),
            handoff_margin=self.file.cluster.handoff_margin,
            grace=self.file.gateway.grace,
            local=self.file.gateway.local,
            game=self.file.game,
            other_maps=tuple(
                MapSettings(
                    name,
                    **table.model_dump(exclude={"rooms"}),
                    rooms=self._load_rooms(table.rooms, table.width, table.height),
                )
                for name, table in self.file.maps.items()
            ),
        )

    def _load_rooms(self, path: str | None, width: float, height: float) -> "Rooms | None":
        if path is None:
            return None
        from cluster.config.rooms import load_rooms  # only here, since it imports Numba

        try:
            return load_rooms(self.resolve(path), map_size=(width, height))
        except ValueError as error:
            raise UserError(str(error)) from None

    def state_file(self, suffix: str) -> Path:
        """A file such as the lock or the log: beside a SQLite store, and otherwise under state/."""
        if isinstance(store := self.named_store, Path):
            return store.with_name(f"{store.name}.{suffix}")
        return self.resolve(f"state/{plain_name(self.name)}.{suffix}")

    def resolve(self, path: str) -> Path:
        return Path(os.path.realpath(self.folder / os.path.expanduser(path.replace("\\", "/"))))

    def ray_address(self) -> str | None:
        """The existing cluster that the file or RAY_ADDRESS names. None means a private Ray."""
        address = self.file.cluster.address
        if address in (None, AUTO) and (named := os.environ.get("RAY_ADDRESS", "").strip()):
            try:
                address = check_address(named)
            except ValueError as error:
                raise UserError(f"RAY_ADDRESS {error}; correct it or unset it") from None
        return None if address == LOCAL else address

    def gateway_url(self, gateway: int, node: str | None = None) -> str:
        """Where a client connects, given the address of the gateway's node if that is known."""
        table = self.file.gateway
        if table.public_url is not None:
            return table.public_url.replace("{port}", str(table.port + gateway))
        scheme = "ws" if table.tls_certificate is None else "wss"
        return f"{scheme}://{self.gateway_authority(gateway, node)}"

    def gateway_authority(self, gateway: int, node: str | None = None) -> str:
        """The host and port of the gateway itself, behind any load balancer."""
        table = self.file.gateway
        host = table.host
        if table.wildcard:
            loopback = "::1" if ":" in host else LOOPBACK
            host = loopback if node in (None, LOOPBACK) else str(node)
        return authority(host, table.port + gateway)

    def api_url(self, node: str) -> str | None:
        """Given the address of the coordinator's node. None if the world has no HTTP API."""
        if (table := self.file.api).port is None:
            return None
        address = parse_address(table.host)
        host = node if address is not None and address.is_unspecified else table.host
        return f"{'https' if table.tls else 'http'}://{authority(host, table.port)}"

    def command(self, verb: str) -> str:
        """The command line that does `verb` to this world."""
        implied = self.path is None or self.source.name == str(DEFAULT_FILE)
        return f"`worldshard {verb}{'' if implied else f' -c {self.source.name}'}`"


def parse_world(
    source: Source, path: Path | None, folder: Path, overrides: Overrides | None = None
) -> WorldConfig:
    return WorldConfig(path, folder, source, validate(source, overrides))


def find_world(path: Path | None, only: set[tuple[str, str]] | None = None) -> WorldConfig:
    """The world of `path`, else of ./world.toml, else the demo. `only` limits the keys read."""
    if path is None and not os.path.lexists(DEFAULT_FILE):
        return parse_world(Source("the built-in demo", _DEMO), None, Path.cwd())
    path = path or DEFAULT_FILE
    source = Source(str(path), read_text(path, "world file"))
    if only is not None:
        source = source.reduced_to(only)
    return parse_world(source, path.resolve(), path.absolute().parent.resolve())
