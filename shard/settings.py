"""The settings that every process of a world shares, and the distances that follow from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from shard.aoi_options import MAX_PAIRS
from shard.bandwidth import Bandwidth
from shard.cameras import CameraLimits
from shard.maps import MAIN, Maps, MapSettings
from shard.views import View, largest_measure

if TYPE_CHECKING:
    from shard.aoi import Rooms

MAX_MAP_SIDE = 4_000_000
"""Positions on the wire are 32-bit counts of 1/1024 unit."""

COAST_SECONDS = 0.25
"""How long a ghost keeps walking without word from its owner. A longer gap is a pause."""

_ORDINARY_VIEW = View(50, 55)


@dataclass(frozen=True, slots=True)
class WorldSettings:
    """Lengths are in map units and times in seconds."""

    name: str = "demo"
    width: float = 2000.0
    height: float = 2000.0
    tick_rate: float = 20.0
    seed: int = 0
    max_speed: float = 50.0
    """Nothing walks faster, in units a second."""
    tick_budget: float | None = None
    """The time for a tick's game code. None is the default of `game_seconds`, and 0 is no limit."""
    handler_timeout: float = 2.0
    """A handler that runs for longer is interrupted."""
    max_entities: int = 1_000_000
    """A region that owns so many refuses to spawn more."""
    max_spawns: int = 250_000
    """The most that one handler spawns, with the `on_spawn` hooks that it sets off."""
    view: View = _ORDINARY_VIEW
    """The ordinary view, which each player starts with."""
    nearest: int = 0
    """A view that has no cap of its own holds this many at most. 0 is no limit."""
    index: str = "cross_list"
    max_radius: float | None = None
    """No view may be larger."""
    max_pairs: int = MAX_PAIRS
    """The most pairs that one region keeps track of."""
    rooms: "Rooms | None" = None
    fog: bool = False
    """Whether a camera shows only what some unit of its team sees."""
    terrain_radius: float = 0.0
    """Clients are sent the terrain within this distance of their player. 0 sends none."""
    move_threshold: float = 0.0
    entry_ticks: int = 1
    steering: bool = False
    """Whether clients may steer a camera, unless the game says otherwise for a player."""
    camera: CameraLimits = field(default_factory=CameraLimits)
    bandwidth: Bandwidth = field(default_factory=Bandwidth)
    direct: bool = False
    """Whether clients may steer their players, unless the game says otherwise for one."""
    max_rewind: float = 0.5
    """The furthest back that a command may be judged."""
    handoff_margin: float = 4.0
    """How far past a border an entity walks before it changes owner."""
    grace: float = 10.0
    """How long a player whose connection was lost stays on the map and can resume."""
    local: bool = True
    """Only this machine's own users can reach the gateways."""
    game: Mapping[str, Any] = field(default_factory=dict)
    """The world file's `[game]` table."""
    other_maps: tuple[MapSettings, ...] = ()

    @property
    def maps(self) -> Maps:
        """`width`, `height` and `rooms` are those of the first, `main`."""
        main = MapSettings(MAIN.map, self.width, self.height, rooms=self.rooms)
        return Maps([main, *self.other_maps])

    @property
    def tick_seconds(self) -> float:
        return 1.0 / self.tick_rate

    @property
    def game_seconds(self) -> float:
        return max(0.1, 2 * self.tick_seconds) if self.tick_budget is None else self.tick_budget

    @property
    def step(self) -> float:
        """The furthest walk between two ticks that a shard runs, if it skips one in between."""
        return 2 * self.max_speed / self.tick_rate

    @property
    def overhang(self) -> float:
        """How far outside its owner's region an entity can be."""
        return self.handoff_margin + self.step

    @property
    def halo(self) -> float:
        """How far outside a region its ordinary watchers can see."""
        return self.view.reach + self.overhang

    @property
    def rewind_reach(self) -> float:
        """How far a rewind can move an entity. One that makes up for late steps is the fastest."""
        return self.max_rewind and 4 / 3 * self.max_speed * self.max_rewind + self.step

    def allowed(self, view: View) -> View:
        if self.max_radius is not None and largest_measure(view) > self.max_radius:
            raise ValueError(
                f"a view of {view} is larger than view.max_radius, {self.max_radius:g}"
            )
        return view
