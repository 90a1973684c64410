"""A world's maps, and how they lie on the one plane that is cut into regions.

Seamless maps lie side by side along x, with `main` first. An instance takes up no area: it is one
point of the plane, its *anchor*, so no border runs through it. The plane decides only who owns an
entity. Positions are always those of the entity's own map.
"""

import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from shard.aoi import Rooms

MAX_ALTITUDE = 2_000_000
"""Up or down. Positions on the wire are 32-bit counts of 1/1024 unit."""

MAX_INSTANCE_NAME = 100


class Zone(NamedTuple):
    """A seamless map, or one instance of a map. Nothing in one zone is seen from another."""

    map: str = "main"
    instance: str | None = None

    def __str__(self) -> str:
        return f"map {self.map}" + (f", instance {self.instance!r}" if self.instance else "")


MAIN = Zone()


@dataclass(frozen=True, slots=True)
class MapSettings:
    name: str
    width: float
    height: float
    instanced: bool = False
    rooms: "Rooms | None" = None
    close_after: float = 60.0
    """An instance closes when it has had no player for so many seconds."""

    def holds(self, x: float, y: float) -> bool:
        return 0 <= x <= self.width and 0 <= y <= self.height

    def on_map(self, point: Sequence[float]) -> tuple[float, float, float]:
        """(x, y) or (x, y, altitude) as three floats. Raise ValueError if it is not on the map."""
        x, y, z = (*point, 0.0) if len(point) == 2 else point
        if not self.holds(x, y):
            which = "the map" if self.name == MAIN.map else f"the map {self.name}"
            raise ValueError(
                f"({x}, {y}) is outside {which}, which is {self.width:g} by {self.height:g}"
            )
        return float(x), float(y), checked_altitude(z)


def checked_facing(angle: float) -> float:
    if not math.isfinite(angle):
        raise ValueError(f"a facing is a finite angle in radians, not {angle}")
    return float(angle)


def checked_altitude(z: float) -> float:
    if not abs(z) <= MAX_ALTITUDE:
        raise ValueError(f"an altitude is within {MAX_ALTITUDE} of 0, which {z} is not")
    return float(z)


class Maps(dict[str, MapSettings]):
    """By name, with `main` first. Asking for any other raises ValueError."""

    def __init__(self, maps: Iterable[MapSettings]) -> None:
        super().__init__((each.name, each) for each in maps)
        seamless = [each for each in self.values() if not each.instanced]
        *starts, width = accumulate((each.width for each in seamless), initial=0.0)
        self.origins: Mapping[str, float] = {
            each.name: start for each, start in zip(seamless, starts, strict=True)
        }
        """Where on the plane's x axis each seamless map starts."""
        self.plane_size = width, float(max(each.height for each in seamless))

    def __missing__(self, name: str) -> MapSettings:
        raise ValueError(f"there is no map {name!r:.80}; this world has {', '.join(self)}")

    def zone(self, current: Zone, name: str | None, instance: str | None) -> Zone:
        """The zone that game code means by a map, an instance or both."""
        named = self[current.map if name is None else name]
        if not named.instanced:
            if instance is not None:
                raise ValueError(f"the map {named.name} has no instances; set instanced = true")
            return Zone(named.name)
        if instance is None:
            raise ValueError(f"the map {named.name} is instanced, so name an instance")
        if is_text := isinstance(instance, str) and instance.isprintable():
            instance = unicodedata.normalize("NFC", instance[:])  # which can lengthen it
        if not (is_text and 0 < len(instance) <= MAX_INSTANCE_NAME):
            raise ValueError(
                f"an instance's name is 1 to {MAX_INSTANCE_NAME} printable characters, "
                f"not {instance!r:.80}"
            )
        return Zone(named.name, instance)

    def has(self, zone: Zone) -> bool:
        return zone.map in self and self[zone.map].instanced == (zone.instance is not None)

    def on_plane(self, zone: Zone, x: float, y: float) -> tuple[float, float]:
        if zone.instance is None:
            return x + self.origins.get(zone.map, 0.0), y
        across, up = _anchor_shares(zone)
        return across * self.plane_size[0], up * self.plane_size[1]


@lru_cache(maxsize=4096)
def _anchor_shares(zone: Zone) -> tuple[float, float]:
    """They follow from its name, so every region knows who owns an instance without asking."""
    digest = blake2b(f"{zone.map}:{zone.instance}".encode(), digest_size=12).digest()
    across, up = ((int.from_bytes(part) + 0.5) / 2**48 for part in (digest[:6], digest[6:]))
    return across, up
