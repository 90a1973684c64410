"""Reports on the areas that inspectors look at and on the entities that they follow.

However much is asked, a tick reports on one area, draws a bounded part of the walls and reads one
stored player. So many requests make each report rarer, and no tick longer.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from shard.arrays import Ints
from shard.clock import GameTime
from shard.entities.owned import EntitiesById
from shard.entities.table import FREE, OWNED, Table
from shard.entities.territory import Territory
from shard.examination import Examiner
from shard.inspection.plans import PlanDrawer
from shard.interest.area_of_interest import AreaOfInterest
from shard.interest.traps import Traps
from shard.machine import Address, Envelope
from shard.messages.storage import Record
from shard.messages.survey import (
    MAX_LISTED,
    MAX_TRAPS,
    REPORT_SECONDS,
    WANTED_SECONDS,
    Area,
    AreaReport,
    AskReports,
    AskStoredFacts,
    EntityReport,
    Listed,
    Sighting,
    StoredFacts,
)
from shard.movement.walls import Walls
from shard.schema.kinds import Kinds

TRAP = np.dtype([("id", "<u8"), *((name, "<f4") for name in ("x", "y", "radius"))])

DRAWING_WORK = 3_000_000
"""For each tick, in cells that are read."""
FACTS_BYTES = 128 * 1024
"""A round describes no further entity once it has so many bytes of facts."""
MAX_FOLLOWED = 32
"""By all gateways together. Any more go unanswered."""


@dataclass(slots=True)
class _LookedAt:
    digest: bytes | None = None
    """Of the plan that the gateway has, or None if it wants none from here."""
    drawer: PlanDrawer | None = None
    has_walls: bool = False
    reported_at: float = -math.inf


@dataclass(slots=True)
class _Asker:
    asked_at: float = 0.0
    areas: dict[Area, _LookedAt] = field(default_factory=dict)
    entities: list[int] = field(default_factory=list)


@dataclass
class Reporter:
    _entities: EntitiesById
    _table: Table
    _territory: Territory
    _aoi: AreaOfInterest
    _walls: Walls
    _traps: Traps
    _examiner: Examiner
    _kinds: Kinds
    _tick_rate: float
    _time: GameTime

    def __post_init__(self) -> None:
        self._askers: dict[Address, _Asker] = {}
        self._records: dict[tuple[Address, int], Record] = {}
        self._round_ticks = max(1, round(REPORT_SECONDS * self._tick_rate))
        self._round = self._time.tick // self._round_ticks
        self._described: dict[int, int] = {}
        """By followed entity: the last round that had its facts."""

    def receive(self, gateway: Address, asked: AskReports | AskStoredFacts) -> None:
        if isinstance(asked, AskStoredFacts):
            self._records[gateway, asked.record.id] = asked.record
            return
        if not self._askers:  # so that it begins on the same tick as the other regions
            self._round = self._time.tick // self._round_ticks
        asker = self._askers.setdefault(gateway, _Asker())
        before, asker.areas = asker.areas, {}
        asker.asked_at, asker.entities = self._time.now, asked.entities
        for area, digest in asked.areas:
            if self._aoi.layers.maps.has(area.zone):
                looked_at = asker.areas[area] = before.get(area) or _LookedAt()
                looked_at.digest = digest

    def reports(self) -> list[Envelope]:
        """Call it on each tick, when the views are up to date and before anyone is handed over."""
        if not (self._askers or self._records):
            return []
        now = self._time.now
        self._askers = {g: a for g, a in self._askers.items() if now - a.asked_at < WANTED_SECONDS}
        return self._on_areas() + self._on_entities() + self._on_a_record()

    def _on_areas(self) -> list[Envelope]:
        """On the one that has waited longest, of those that are due."""
        waiting = [(g, *each) for g, asker in self._askers.items() for each in asker.areas.items()]
        waiting.sort(key=lambda each: each[2].reported_at)
        work = DRAWING_WORK
        for _, _, looked_at in waiting:
            if looked_at.drawer and (picture := looked_at.drawer.picture):
                picture.note_edits()
                work = picture.draw(work)
        if not waiting or self._time.now < waiting[0][2].reported_at + REPORT_SECONDS - 1e-6:
            return []
        gateway, area, looked_at = waiting[0]
        looked_at.reported_at = self._time.now
        self._choose_drawer(area, looked_at, work)
        plan = looked_at.drawer.plan() if looked_at.drawer else None
        if plan and plan.digest == looked_at.digest:
            plan = None
        elif plan:
            looked_at.digest = plan.digest  # if the plan is lost, the next ask sets this back
        report = AreaReport(area, *self._traps_in(area), looked_at.has_walls, plan)
        return [Envelope(gateway, report)]

    def _choose_drawer(self, area: Area, looked_at: _LookedAt, work: int) -> None:
        # The game may take any time to make a terrain, so it is not asked for a layer out of use.
        if not looked_at.has_walls and (area.layer == 0 or self._is_in_use(area)):
            looked_at.has_walls, looked_at.drawer = True, None
        if looked_at.digest is None:
            looked_at.drawer = None
        elif looked_at.drawer is None:
            name = area.zone.map
            terrain = self._walls.original(name, area.layer) if looked_at.has_walls else None
            rooms = self._aoi.layers.maps[name].rooms
            looked_at.drawer = PlanDrawer(self._walls, terrain, rooms, area)
            if looked_at.drawer.picture:
                looked_at.drawer.picture.draw(work)

    def _is_in_use(self, area: Area) -> bool:
        table, number = self._table, self._layer_number(area)
        return bool(((table.layer == number) & (table.role != FREE)).any())

    def _layer_number(self, area: Area) -> int:
        layers, key = self._aoi.layers, (area.zone, area.layer)
        return layers.number(*key) if layers.is_numbered(*key) else -1

    def _traps_in(self, area: Area) -> tuple[bytes, int]:
        table, (rows, radii) = self._table, self._traps.circles()
        x, y = (table.positions[:, axis].take(rows) for axis in (0, 1))
        x0, y0, x1, y1 = area.bounds
        touches = (x + radii >= x0) & (x - radii <= x1) & (y + radii >= y0) & (y - radii <= y1)
        found = np.flatnonzero(touches & (table.layer.take(rows) == self._layer_number(area)))
        sample = found[:: math.ceil(len(found) / MAX_TRAPS) or 1]
        traps = np.empty(len(sample), TRAP)
        traps["id"], traps["radius"] = table.id[rows[sample]], np.minimum(radii[sample], 1e9)
        traps["x"], traps["y"] = x[sample], y[sample]
        return traps.tobytes(), len(found)

    def _on_entities(self) -> list[Envelope]:
        tick = self._time.tick
        if tick // self._round_ticks == self._round:
            return []
        self._round = tick // self._round_ticks
        followed = [*{e: None for asker in self._askers.values() for e in asker.entities}]
        sightings = self._sightings(followed[:MAX_FOLLOWED])
        reports = (
            (gateway, {e: sightings[e] for e in asker.entities if e in sightings})
            for gateway, asker in self._askers.items()
        )
        head = self._round, tick, self._territory.newest.version
        return [Envelope(g, EntityReport(*head, each)) for g, each in reports if each]

    def _sightings(self, followed: list[int]) -> dict[int, Sighting]:
        table, space = self._table, self._aoi.space
        rows = {e: row for e in followed if self._aoi.holds(row := table.row_of.get(e, -1))}
        watching = seen = np.empty((0, 2), np.int64)
        if rows:
            watching, seen = (
                f([*rows.values()]) for f in (space.watcher_pairs, space.visible_pairs)
            )
            watching = watching[
                table.role[watching[:, 0]] == OWNED
            ]  # the others' owners report them
        self._described = {e: self._described.get(e, -1) for e in followed}
        sightings, bytes_left = {}, FACTS_BYTES
        for entity in sorted(followed, key=self._described.__getitem__):
            row = rows.get(entity, -1)
            sighting = Sighting(self._listed(watching[watching[:, 1] == row, 0]))
            if owned := self._entities.get(entity):
                sighting.sees = self._listed(seen[seen[:, 0] == row, 1])
                if bytes_left > 0:
                    sighting.facts = self._examiner.packed_facts(owned)
                    self._described[entity] = self._round
                    bytes_left -= len(sighting.facts)
            sightings[entity] = sighting
        return sightings

    def _listed(self, rows: Ints) -> Listed:
        table, names = self._table, [kind.name for kind in self._kinds]
        first = rows[np.argsort(table.id[rows])[:MAX_LISTED]]
        kinds = map(names.__getitem__, table.kind[first].tolist())
        return Listed(len(rows), list(zip(table.id[first].tolist(), kinds, strict=True)))

    def _on_a_record(self) -> list[Envelope]:
        if not self._records:
            return []
        gateway, entity = key = next(iter(self._records))
        facts = self._examiner.packed_facts(self._records.pop(key))
        return [Envelope(gateway, StoredFacts(entity, facts))]
