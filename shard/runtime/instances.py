"""Opens and closes instances, and relocates entities whose place is gone.

An instance is open while its `Instance` exists. That is a service with a unique name, so the store
makes exactly one, however many regions ask. It lives in the region that owns the instance's anchor,
as the instance's entities do. They are apart only while a border moves over the anchor, and a
region that has entities without their `Instance` asks the store about it with each commit.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from shard.budget import TickBudget
from shard.entities.course import Roam, RoamType, Route
from shard.entities.leg import Leg
from shard.entities.next_commit import NextCommit
from shard.entities.owned import OFF_MAP, RELOCATE, OwnedEntity
from shard.entities.parts import Adoption, EntityPart
from shard.entities.population import Population
from shard.entities.territory import Territory
from shard.game.context import ShardContext
from shard.game.stored_object import StoredObject
from shard.game.transaction import hook
from shard.game.walker import Walker, relocation_of
from shard.maps import MAIN, Maps, Zone
from shard.messages.storage import instance_address
from shard.runtime.effects import Effects
from shard.runtime.handler_runner import HandlerRunner
from shard.stats import ShardStats


def is_off_the_maps(owned: OwnedEntity, maps: Maps) -> bool:
    """Whether the world file no longer has its place."""
    if owned.zone == MAIN:  # whose size never changes
        return False
    return not (maps.has(owned.zone) and maps[owned.zone.map].holds(owned.leg.x, owned.leg.y))


@dataclass(slots=True)
class _Part:
    """What this region has of one instance."""

    service: OwnedEntity | None = None
    entities: dict[int, OwnedEntity] = field(default_factory=dict)
    players: int = 0


@dataclass
class Instances(EntityPart):
    _population: Population
    _territory: Territory
    _runner: HandlerRunner
    _effects: Effects
    _context: ShardContext
    _next_commit: NextCommit
    _budget: TickBudget
    _stats: ShardStats

    def __post_init__(self) -> None:
        self._maps, self._time = self._context.maps, self._context.time
        self._parts: defaultdict[Zone, _Part] = defaultdict(_Part)
        self._unsure: dict[Zone, None] = {}
        """Those whose entities may not all belong to the `Instance` that is here, if one is."""
        self._asked: dict[Zone, set[int]] = {}
        """The `instance_id`s that each one's entities had when the store was last asked."""
        self.answers: dict[str, int] = {}
        """From the last commit, by address: the id of each of those `Instance`s that exists."""
        self._closes_at: dict[Zone, float] = {}
        self._first_closing = math.inf
        self._arrived: list[OwnedEntity] = []
        self._relocating: OwnedEntity | None = None
        self._runner.relocate, self._effects.on_zone_change = self._relocate, self._change_zone
        self._stats.instances = {name: 0 for name, each in self._maps.items() if each.instanced}

    def open_here(self) -> list[Zone]:
        return [zone for zone, part in self._parts.items() if part.service]

    def listing(self) -> list[tuple[str, str, int]]:
        """The map, the name and the number of entities of each that is open here."""
        return [(z.map, str(z.instance), len(self._parts[z].entities)) for z in self.open_here()]

    def run(self) -> None:
        """Call it among the tick's game code."""
        asked, self._asked = self._asked, {}
        for zone in list(self._unsure):
            self._sort_out(zone, asked.get(zone))
        if self._time.now >= self._first_closing and self._territory.is_at_rest:
            self._close_empty()
        self._send_services_on()

    def ask_store(self) -> None:
        """Call it when all game code has run. An entity that is new to an instance opens it."""
        draft = self._next_commit.draft
        for zone in list(self._unsure):
            if (part := self._parts.get(zone)) is None:
                del self._unsure[zone]
            elif part.service is None:
                ids = self._asked[zone] = {owned.instance_id for owned in part.entities.values()}
                state = self._context.new_instance(zone) if 0 in ids else b""
                owner = self._territory.owner_at(zone)
                draft.instances.setdefault(instance_address(zone), (owner, state))
        for zone in dict.fromkeys(e.zone for e in draft.walls if e.instance_id == 0):
            self._open(zone)  # the editor may have gone on before it was placed

    def save(self, owned: OwnedEntity, new_owner: int | None) -> None:
        """One that is passed on unplaced opens its instance now, so that mail finds that open."""
        is_entering = owned.row == OFF_MAP and not (owned.instance_id or owned.kind.is_service)
        if is_entering and new_owner is not None:
            self._open(owned.zone)

    def restore(self, owned: OwnedEntity, adoption: Adoption) -> None:
        if owned.zone == MAIN:
            return
        if owned.kind.is_service:
            self._parts[owned.zone].service = owned
            self._arrived.append(owned)
            self._stats.instances_opened += bool(owned.pending_hooks)
            self._count(owned.zone, 1)
            self._note_players(owned.zone)
            self._unsure[owned.zone] = None
        elif self._has_lost_its_place(owned):
            owned.pending_hooks = (RELOCATE, *owned.pending_hooks)
        elif not all(self._maps[owned.zone.map].holds(*goal) for goal in _goals(owned)):
            x, y, z, start, *_ = owned.leg
            owned.set_motion(Leg.standing(x, y, z, start, owned.leg.facing), None)
            self._next_commit.store(owned)

    def place(self, owned: OwnedEntity, adoption: Adoption) -> None:
        if owned.zone.instance is not None:
            self._enter(owned)

    def release(self, owned: OwnedEntity) -> None:
        if owned.zone.instance is not None:
            self._leave(owned, owned.zone)

    def resume_after(self, pause: float) -> None:
        self._closes_at = {zone: time + pause for zone, time in self._closes_at.items()}

    def check_invariants(self) -> None:
        inside = {
            owned.id: owned.zone
            for owned in self._population.entities.values()
            if owned.zone.instance is not None
        }
        known = {e: zone for zone, part in self._parts.items() for e in part.entities}
        known |= {part.service.id: zone for zone, part in self._parts.items() if part.service}
        assert inside == known, "the instances' entities are not the owned ones"
        for zone, part in self._parts.items():
            assert part.service or zone in self._unsure, f"nobody would open or close {zone}"
            assert part.players or not part.service or zone in self._closes_at, f"{zone} stays open"

    def _open(self, zone: Zone) -> None:
        if zone.instance is not None and self._maps.has(zone):
            owner, state = self._territory.owner_at(zone), self._context.new_instance(zone)
            self._next_commit.draft.instances[instance_address(zone)] = owner, state

    def _change_zone(self, owned: OwnedEntity, left: Zone) -> None:
        # A monster that names its own instance as that closes must not open it again.
        if owned.zone != left or owned.session or owned is self._relocating:
            owned.instance_id = 0
        if left.instance is not None:
            self._leave(owned, left)
        if owned.zone.instance is not None and owned.row != OFF_MAP:
            self._enter(owned)

    def _enter(self, owned: OwnedEntity) -> None:
        part = self._parts[owned.zone]
        part.entities[owned.id] = owned
        if owned.session:
            part.players += 1
            self._note_players(owned.zone)
        if part.service is None or part.service.id != owned.instance_id:
            self._unsure[owned.zone] = None

    def _leave(self, owned: OwnedEntity, zone: Zone) -> None:
        if (part := self._parts.get(zone)) is None:
            return
        if owned is part.service:
            self._population.set_aside.discard(owned.id)
            self._stats.set_aside = len(self._population.set_aside)
            part.service, self._unsure[zone] = None, None
            self._count(zone, -1)
            self._note_players(zone)
        elif part.entities.pop(owned.id, None) and owned.session:
            part.players -= 1
            self._note_players(zone)
        if not (part.service or part.entities):
            del self._parts[zone]

    def _count(self, zone: Zone, step: int) -> None:
        if zone.map in self._stats.instances:
            self._stats.instances[zone.map] += step

    def _note_players(self, zone: Zone) -> None:
        part = self._parts[zone]
        if part.players or part.service is None:
            self._closes_at.pop(zone, None)
        else:
            wait = self._maps[zone.map].close_after if self._maps.has(zone) else 0.0
            self._closes_at[zone] = self._time.now + wait
            self._first_closing = min(self._first_closing, self._time.now + wait)

    def _sort_out(self, zone: Zone, asked: set[int] | None) -> None:
        """Tie its new entities to the open instance, and relocate those of a closed one."""
        part = self._parts.get(zone)
        if part is None or (part.service is None and asked is None):
            return
        current = part.service.id if part.service else self.answers.get(instance_address(zone), 0)
        if part.service:
            del self._unsure[zone]
        for owned in list(part.entities.values()):
            if owned.id not in part.entities or owned.instance_id == current:
                continue
            if owned.instance_id == 0:
                owned.instance_id = current
                self._next_commit.store(owned)
            elif part.service or owned.instance_id in (asked or ()):  # a later id may be newer
                if self._budget.is_spent():
                    self._unsure[zone] = None
                    return
                self._move_away(owned, has_closed=True)

    def _close_empty(self) -> None:
        for zone, time in list(self._closes_at.items()):
            if time <= self._time.now and not self._budget.is_spent():
                service = self._parts[zone].service
                assert service is not None
                self._runner.run(service, StoredObject.destroy)
                if service.id in self._population.entities:  # its `on_destroy` has raised
                    self._effects.destroy(service)
        self._first_closing = min(self._closes_at.values(), default=math.inf)

    def _send_services_on(self) -> None:
        services, self._arrived = self._arrived, []
        if not self._territory.is_at_rest:
            services = [part.service for part in self._parts.values() if part.service]
        for service in services:
            owner = self._territory.owner_at(service.zone)
            if owner != self._territory.region and service.id in self._population.entities:
                self._population.export(service, owner)

    def _has_lost_its_place(self, owned: OwnedEntity) -> bool:
        """For one that is not on the map yet. Of a closed instance, it knows only at a login."""
        return is_off_the_maps(owned, self._maps) or self._logs_in_to_closed(owned)

    def _logs_in_to_closed(self, owned: OwnedEntity) -> bool:
        territory, part = self._territory, self._parts.get(owned.zone)
        logs_in = owned.awaits_login or "on_join" in owned.pending_hooks
        if not (logs_in and owned.instance_id and territory.is_at_rest):
            return False
        is_open = part and part.service and part.service.id == owned.instance_id
        return not is_open and territory.owner_at(owned.zone) == territory.region

    def _relocate(self, owned: OwnedEntity) -> None:
        if self._has_lost_its_place(owned):
            self._move_away(owned, has_closed=self._logs_in_to_closed(owned))

    def _move_away(self, owned: OwnedEntity, *, has_closed: bool) -> None:
        closed = owned.instance_id if has_closed else 0
        if method := relocation_of(owned.kind.cls):
            self._relocating = owned
            self._runner.run(owned, hook(method))
            self._relocating = None
        stays = closed and owned.instance_id == closed
        if owned.id in self._population.entities and (stays or is_off_the_maps(owned, self._maps)):
            if owned.session:
                self._runner.run(owned, self._send_back)
            else:
                self._effects.destroy(owned)

    def _send_back(self, player: Any) -> None:
        name, x, y = player._current_transaction.owned.came_from or ("", 0.0, 0.0)
        if not (self._maps.has(Zone(name)) and self._maps[name].holds(x, y)):
            main = self._maps[MAIN.map]
            name, x, y = main.name, main.width / 2, main.height / 2
        Walker.teleport(player, x, y, map=name)


def _goals(owned: OwnedEntity) -> list[tuple[float, float]]:
    """The points that its walk leads to, which a map that has shrunk may no longer have."""
    goals, course = [(owned.leg.to_x, owned.leg.to_y)], owned.own_course
    if isinstance(course, Route):
        goals += filter(None, (*course.waypoints, course.goal))
    elif isinstance(course, Roam) and course.roam_type in (RoamType.LOOP, RoamType.BACK_AND_FORTH):
        goals += course.points
    return goals
