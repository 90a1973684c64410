"""What decides who sees whom in a world: views, cameras, and each entity's visibility."""

import hashlib
import math
import operator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, get_args

import msgspec

from shard.aoi_options import MAX_NEAREST
from shard.maps import MAIN, Zone

Shape = Literal["circle", "square", "sphere", "cube", "rectangle", "cylinder", "all"]
SHAPES: tuple[str, ...] = get_args(Shape)
PAIRED = ("rectangle", "cylinder")
"""The shapes whose radius is two numbers."""
Extent = float | tuple[float, float]


@dataclass(frozen=True, slots=True, init=False)
class View:
    """How far a watcher sees. A target enters within `radius` and leaves past `leave_radius`.

    A rectangle takes (half-width, half-depth) and a cylinder (radius, half-height). "all" takes no
    radius. With a `nearest` above 0, the view holds that many at most. At 0 the world's applies.
    """

    radius: Extent | None
    leave_radius: Extent | None
    shape: str
    nearest: int = 0

    def __init__(
        self,
        radius: Extent | None = None,
        leave_radius: Extent | None = None,
        shape: str = "circle",
        nearest: int = 0,
    ) -> None:
        if type(nearest) is bool or not (
            isinstance(nearest, Integral) and 0 <= int(nearest) <= MAX_NEAREST
        ):
            raise ValueError(
                f"nearest is a whole number from 0 to {MAX_NEAREST}, not {nearest!r:.80}"
            )
        if shape not in SHAPES:
            raise ValueError(f"unknown shape {shape!r}; use one of {', '.join(SHAPES)}")
        if shape == "all" and (radius, leave_radius) != (None, None):
            raise ValueError('the shape "all" takes no radius')
        if shape != "all":
            radius = _extent(radius, shape, "radius")
            leave_radius = radius if leave_radius is None else leave_radius
            leave_radius = _extent(leave_radius, shape, "leave_radius")
            if any(map(operator.lt, _pair(leave_radius), _pair(radius))):
                raise ValueError(f"leave_radius {leave_radius} is less than radius {radius}")
        object.__setattr__(self, "radius", radius)
        object.__setattr__(self, "leave_radius", leave_radius)
        object.__setattr__(self, "shape", SHAPES[SHAPES.index(shape)])  # a plain str
        object.__setattr__(self, "nearest", int(nearest))

    def __str__(self) -> str:
        if self.radius is None or self.leave_radius is None:
            return "the whole map"
        return f"{self.shape} {_text(self.radius)} to {_text(self.leave_radius)}"

    @property
    def reach(self) -> float:
        """How far along x or y a target can be and stay in view."""
        if self.leave_radius is None:
            return math.inf
        across, other = _pair(self.leave_radius)
        return max(across, other) if self.shape == "rectangle" else across


def largest_measure(view: View) -> float:
    """In any direction. It is what `max_radius` limits."""
    return math.inf if view.leave_radius is None else max(_pair(view.leave_radius))


def cut_to(view: View, reach: float) -> View:
    """As much of the view as lies within `reach`."""
    if view.reach <= reach:
        return view
    if view.radius is None or view.leave_radius is None:
        return View(reach, shape="square", nearest=view.nearest)
    second_reach = reach if view.shape == "rectangle" else math.inf

    def clipped(extent: Extent) -> Extent:
        if not isinstance(extent, tuple):
            return min(extent, reach)
        return min(extent[0], reach), min(extent[1], second_reach)

    return View(clipped(view.radius), clipped(view.leave_radius), view.shape, view.nearest)


def _text(extent: Extent) -> str:
    return f"{extent:g}" if isinstance(extent, float) else "[{:g}, {:g}]".format(*_pair(extent))


def _pair(extent: Extent) -> tuple[float, float]:
    return extent if isinstance(extent, tuple) else (extent, extent)


def _extent(value: Any, shape: str, name: str) -> Extent:
    paired = shape in PAIRED
    parts = value if paired and isinstance(value, list | tuple) else [value]
    if len(parts) != 1 + paired or not all(_is_length(part) for part in parts):
        wanted = "two numbers" if paired else "one number"
        raise ValueError(f"a {shape}'s {name} is {wanted} from 0 to 1e9, not {value!r:.80}")
    return (float(parts[0]), float(parts[1])) if paired else float(value)


def as_radius(value: Any) -> float | None:
    """None unless it is a length, since an older game may use the name `hit_radius` otherwise."""
    return float(value) if _is_length(value) else None


def _is_length(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= 1e9


TRAITS = frozenset({"layer", "seen", "stealth", "detection", "team", "hit_radius"})
"""The properties that are part of an entity's visibility. Only some classes have the last."""

HIDING_TRAITS = frozenset({"layer", "seen", "stealth"})
"""Those that a teleport takes along: they change when it lands."""

_hiding_traits = operator.attrgetter("layer", "seen", "stealth", "team", "revealed_to", "zone")


class Visibility(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that a region needs of an entity, beside its place, to judge who sees it."""

    layer: int = 0
    seen: bool = True
    stealth: int = 0
    detection: int = 0
    team: int = 0
    revealed_to: tuple[int, ...] = ()
    groups: tuple[str, ...] = ()
    fog_view: View | None = msgspec.field(default=None, name="spots")
    """Under fog of war, the view with which it shows things to its team's cameras."""
    zone: Zone = MAIN
    hit_radius: float | None = None
    """If that is a property of its class, and not the same for all of them."""

    def hides_like(self, other: "Visibility") -> bool:
        return _hiding_traits(self) == _hiding_traits(other)

    def hides_from(self, watcher: int, detection: int, team: int, groups: tuple[str, ...]) -> bool:
        """Whether a watcher with these traits would miss it even on the same spot and layer."""
        allied = (team and team == self.team) or any(group in self.groups for group in groups)
        exposed = allied or watcher in self.revealed_to or not self.stealth & ~detection
        return not (self.seen and exposed)

    def digest(self) -> int:
        if self == PLAIN:
            return 0
        digest = hashlib.blake2b(msgspec.msgpack.encode(self), digest_size=8).digest()
        return int.from_bytes(digest, signed=True)


PLAIN = Visibility()
UNKNOWN = Visibility(seen=False)
"""Used for a ghost whose visibility was lost on the way, since it may have gone into hiding."""
