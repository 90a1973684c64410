"""Surveys: all that is in a region, a few times a second, for the inspector."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from shard.arrays import Flags, Ints, Records
from shard.clock import GameTime
from shard.entities.layers import Layers
from shard.entities.table import GHOST, OWNED, Table
from shard.frames.layout import SURVEY
from shard.machine import Envelope, gateway_address
from shard.maps import Zone
from shard.messages.survey import REPORT_SECONDS, WANTED_SECONDS, Surveyed
from shard.schema.encoding import pack
from shard.schema.kinds import Kinds
from shard.stats import ShardStats

MAX_DOTS = 50_000
MAX_ZONES = 1000

DOT = np.dtype(
    [
        ("id", "<u8"),
        *((name, "<f4") for name in ("x", "y", "vx", "vy")),
        ("kind", "<u2"),
        ("flags", "<u2"),
    ]
)
IS_GHOST, IS_PLAYER, HAS_ARRIVED = 1, 2, 4

PLACE = np.dtype([*((name, "<f4") for name in ("x", "y", "vx", "vy")), ("zone", "<u2")])
"""Where a dot is on its own map. The dot itself is on the plane."""
UNLISTED = 0xFFFF

TRAITS = np.dtype([("facing", "<f4"), ("layer", "<u4"), ("team", "<u4")])
"""More about each dot. These are apart from it, since version 1 fixed the size of a dot."""

ZoneEntry = tuple[str, str | None, int, int]
"""A map, an instance or None, and how many entities and players the region owns there."""

_FIGURES = (
    *("entities", "ghosts", "players", "load"),
    *("handoffs_in", "handoffs_out", "skipped_ticks", "missed_deadlines"),
)


@dataclass
class Surveyor:
    _region: int
    _epoch: int
    _table: Table
    _layers: Layers
    _kinds: Kinds
    _stats: ShardStats
    _time: GameTime

    def __post_init__(self) -> None:
        self.open_instances: Callable[[], Iterable[Zone]] = tuple
        """So that those without entities are listed too."""
        self._asked_at: dict[int, float] = {}
        self._arrived: list[int] = []
        self._due = -math.inf

    def ask(self, gateway: int) -> None:
        self._asked_at[gateway] = self._time.now

    def surveys(self, adopted: list[int]) -> list[Envelope]:
        """Call it at the end of each tick, with the entities that the tick took over."""
        if not self._asked_at:
            return []
        now = self._time.now
        self._arrived += adopted
        if now < self._due:
            return []
        self._due = now + REPORT_SECONDS - 1e-6
        message, self._arrived = Surveyed(self._encode()), []
        self._asked_at = {g: at for g, at in self._asked_at.items() if now - at < WANTED_SECONDS}
        return [Envelope(gateway_address(gateway), message) for gateway in self._asked_at]

    def _encode(self) -> bytes:
        table, kinds = self._table, self._kinds
        rows = np.flatnonzero((table.role == OWNED) | (table.role == GHOST))
        is_player = np.array([kind.is_player for kind in kinds], np.bool_)
        sample = slice(None, None, math.ceil(len(rows) / MAX_DOTS) or 1)
        zones: list[ZoneEntry] = []
        places = np.empty(0, PLACE)
        if not self._layers.has_one_map:
            zones, zone_of_row = self._zones(rows, is_player[table.kind[rows]])
            places = self._places(rows[sample], zone_of_row[sample])
        rows = rows[sample]
        dots = np.empty(len(rows), DOT)
        dots["id"], dots["kind"] = table.id[rows], table.kind[rows]
        dots["x"], dots["y"], _ = self._layers.on_plane()[rows].T
        moves = ~self._layers.in_instances(rows)  # an instance is one point of the plane
        dots["vx"], dots["vy"] = table.legs["vx"][rows] * moves, table.legs["vy"][rows] * moves
        dots["flags"] = (
            IS_GHOST * (table.role[rows] == GHOST)
            + IS_PLAYER * is_player[table.kind[rows]]
            + HAS_ARRIVED * np.isin(table.id[rows], self._arrived)
        )
        figures = {name: getattr(self._stats, name) for name in _FIGURES} | {"epoch": self._epoch}
        names = [kind.name for kind in kinds]
        head = SURVEY, self._region, self._time.tick
        traits = self._traits(rows).tobytes()
        return pack((*head, figures, names, dots.tobytes(), zones, places.tobytes(), traits))

    def _traits(self, rows: Ints) -> Records:
        table, layers, traits = self._table, self._layers, np.empty(len(rows), TRAITS)
        traits["facing"], traits["team"] = table.legs["facing"][rows], table.team[rows]
        numbers = table.layer[rows]
        traits["layer"] = numbers if layers.has_one_map else layers.game_layer[numbers]
        return traits

    def _zones(self, rows: Ints, is_player: Flags) -> tuple[list[ZoneEntry], Ints]:
        """The zones to list, and the place of each row's zone in that list."""
        layers, layer_of_row = np.unique(self._table.layer[rows], return_inverse=True)
        of_layers = [self._layers.key(layer)[0] for layer in layers.tolist()]
        zones = list(dict.fromkeys([*of_layers, *self.open_instances()]))
        numbers = {zone: number for number, zone in enumerate(zones)}
        zone_of_row = np.array([numbers[zone] for zone in of_layers], np.int64)[layer_of_row]
        is_owned = self._table.role[rows] == OWNED
        entities, players = (
            np.bincount(zone_of_row[counted], minlength=len(zones)).tolist()
            for counted in (is_owned, is_owned & is_player)
        )
        listed = sorted(
            range(len(zones)), key=lambda n: (zones[n].instance is not None, -players[n])
        )[:MAX_ZONES]
        place_in_list = np.full(len(zones), UNLISTED)
        place_in_list[listed] = np.arange(len(listed))
        return [(*zones[n], entities[n], players[n]) for n in listed], place_in_list[zone_of_row]

    def _places(self, rows: Ints, zones: Ints) -> Records:
        table, places = self._table, np.empty(len(rows), PLACE)
        places["x"], places["y"], _ = table.positions[rows].T
        places["vx"], places["vy"] = table.legs["vx"][rows], table.legs["vy"][rows]
        places["zone"] = zones
        return places
