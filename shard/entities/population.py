"""The residents of a region, and how their changes reach the table, the news and the journal.

Game code changes residents during step 1. `settle` then shows the net result to the rest of the
shard, so until that call the table still holds everyone as of the previous tick.
"""

from collections import defaultdict
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from shard.bandwidth import Bandwidth
from shard.clock import Moment
from shard.entities import movement
from shard.entities.course import Pursuit
from shard.entities.focus import Focus
from shard.entities.groups import GroupLinks
from shard.entities.journal import Journal
from shard.entities.news import News
from shard.entities.pursuits import Outcomes, Pursuits
from shard.entities.removals import Removals
from shard.entities.resident import OFF_MAP, Resident
from shard.entities.searches import Searches
from shard.entities.sensors import Sensors
from shard.entities.sight import Sight
from shard.entities.table import GHOST, OWNED, Table
from shard.entities.territory import Territory
from shard.entities.tombstones import MOST_STORED, Tombstones
from shard.entities.walks import WalkPlanner, awaits_search, searcher_of
from shard.game import Rules
from shard.game.game import terrains_of
from shard.game.values import pack
from shard.messages.border import Removal
from shard.messages.storage import Record
from shard.region_map import RegionMap
from shard.settings import WorldSettings
from shard.views import HIDING_TRAITS, TRAITS

_FOCUSED = TRAITS.union(Bandwidth._fields)


class Departure(NamedTuple):
    """A resident that has a new owner from the next tick on."""

    resident: Resident
    new_owner: int
    record: Record


class Population:
    def __init__(
        self,
        region: int,
        settings: WorldSettings,
        rules: Rules,
        regions: RegionMap,
        journal: Journal,
    ) -> None:
        self.region = region
        self.settings = settings
        self.rules = rules
        self.game = rules.game(settings)
        self.terrain = terrains_of(self.game)
        self.territory = Territory(region, settings.handoff_margin, regions)
        self.journal = journal
        self.table = Table()
        self.sight = Sight(self.table, settings)
        self.groups = GroupLinks()
        self.sensors = Sensors(self.table, self.sight, rules)
        self.focus = Focus(settings, self.table, self.sight, self.groups, self.sensors)
        self.searches = Searches(settings.tick_seconds)
        self.walks = WalkPlanner(self.terrain, self.searches)
        self.pursuits = Pursuits(self.table, self.sight, self.searches, settings.view.reach)
        self.removals = Removals(self.sight, self.territory)
        self.news = News()
        self.tombstones = Tombstones(settings.tick_rate)
        self.moment = Moment.of(0, settings.tick_rate)
        self.residents: dict[int, Resident] = {}
        self.set_aside: set[int] = set()
        """Owned entities that the game's code cannot load, or that keep crashing it."""
        self.departures: list[Departure] = []
        self.landing: dict[int, Resident] = {}
        """Those that teleported in this tick, and are still shown where they were."""
        self._newcomers: dict[int, Resident] = {}
        self._rerouted: dict[int, Resident] = {}
        self._written: defaultdict[Resident, set[str]] = defaultdict(set)
        self._withheld: dict[Resident, set[str]] = {}
        self._events: defaultdict[Resident, list[bytes]] = defaultdict(list)
        self.own_events: defaultdict[Resident, list[bytes]] = defaultdict(list)

    def begin_tick(self, moment: Moment) -> None:
        self.moment = moment
        self.territory.begin_tick(moment.tick)
        self.searches.begin_tick()
        self.removals.begin_tick(moment.tick)
        for resident in self.landing.values():
            self.table.set_leg(resident.row, resident.leg)
            self._land(resident)
            if resident in self._withheld:
                self._written[resident] |= self._withheld[resident]
                self.journal.changed(resident)
        self._withheld.clear()
        self._rerouted |= self.landing
        self.landing.clear()

    def resume_after(self, pause: float) -> None:
        """Have every walk go on from where it was last shown."""
        table = self.table
        walking = (table.role == OWNED) & (table.legs["until"] < np.inf)
        for entity in table.id[walking].tolist():
            resident = self.residents[entity]
            resident.set_motion(resident.leg.delayed(pause), resident.course)
            table.set_leg(resident.row, resident.leg)  # it keeps this one if it now teleports
            self.rerouted(resident)

    def take_in(self, resident: Resident) -> None:
        """Own `resident`. `settle` puts it on the map, or passes it on if it is out of bounds."""
        self.residents[resident.id] = resident
        if not resident.kind.is_service:
            self._newcomers[resident.id] = resident

    def keeps(self, resident: Resident) -> bool:
        """Whether it stays in this region, at least for this tick."""
        if resident.kind.is_service or resident.id in self.table.row_of:
            return True
        return self.territory.may_keep(*resident.leg.at(self.moment.before))

    def destroy(self, resident: Resident) -> None:
        if resident.seat:
            self.own_events[resident] += [*self._events.get(resident, ()), *resident.held_events]
        self._note_removal(resident, destroyed=True)
        self._forget(resident)
        self.journal.destroyed(resident.id)

    def remove(self, resident: Resident) -> None:
        """Take it off the map, as at a logout."""
        self._note_removal(resident, destroyed=False)
        self._forget(resident)

    def _forget(self, resident: Resident) -> None:
        del self.residents[resident.id]
        for pending in (self._newcomers, self._rerouted, self.landing):
            pending.pop(resident.id, None)
        self.focus.drop(resident)
        self.pursuits.end(resident.row)
        resident.set_motion(resident.leg, resident.course)
        self._written.pop(resident, None)
        self._events.pop(resident, None)
        row = self.table.row_of.get(resident.id)
        if row is not None:
            self.table.remove(row)
            self.sight.carried.pop(row, None)
        resident.row = OFF_MAP

    def write(self, resident: Resident, props: dict[str, Any]) -> None:
        if not resident.kind.is_service:
            if not HIDING_TRAITS.isdisjoint(props):
                self.focus.before_hiding_changes(resident)
            if not _FOCUSED.isdisjoint(props):
                self.refocused(resident)
            self._written[resident].update(props)
        resident.props.update(props)
        self.journal.changed(resident)

    def rerouted(self, resident: Resident) -> None:
        self._rerouted[resident.id] = resident
        if resident.leg.start > self.moment.now:
            self.landing[resident.id] = resident
            self.journal.changed(resident)
        else:
            self.journal.walked(resident, self.moment.now)

    def refocused(self, resident: Resident) -> None:
        self.focus.changed(resident)
        self.pursuits.look_again(resident.row)
        self.journal.changed(resident)

    def emitted(self, resident: Resident, events: list[bytes], own_events: list[bytes]) -> None:
        if events:
            self._events[resident] += events
        if own_events and resident.seat:
            self.own_events[resident] += own_events

    def place_newcomers(self) -> None:
        newcomers, self._newcomers = self._newcomers, {}
        for resident in newcomers.values():
            if self.keeps(resident):
                self._place(resident)
            else:
                new_owner = self.territory.owner_at(*resident.leg.at(self.moment.before))
                resident.held_events += tuple(self._events.pop(resident, ()))
                if resident.seat:
                    resident.seat.events = tuple(self.own_events.pop(resident, ()))
                self.journal.gave_up(self._record_for_handoff(resident, new_owner))
                self._forget(resident)

    def steer_followers(self) -> Outcomes:
        self._lay_legs()
        outcomes = self.pursuits.steer(self.residents, self.moment)
        for entity in outcomes.unsaved:
            self.journal.walked(self.residents[entity], self.moment.now)
        return outcomes

    def settle(self) -> None:
        """End step 1: publish what game code did, and move everyone."""
        self._lay_legs()
        for row in self.news.restated:  # queries have shown its ghost's state until now
            if resident := self.residents.get(int(self.table.id[row])):
                self.table.set_state(row, resident.kind.states(resident.props), resident.version)
        written, self._written = self._written, defaultdict(set)
        for resident, names in written.items():
            if resident.id in self.landing and self.focus.hiding_has_changed(resident):
                # Shown where it lands. The version tells another owner's watchers to start over.
                resident.version += 1
                self._withheld[resident] = names.difference(resident.kind.owner_only)
                names = names.intersection(resident.kind.owner_only)
            self._publish(resident, names)
        for resident, events in self._events.items():
            self.news.events[resident.row] += events
        for resident, events in self.own_events.items():
            if resident.row != OFF_MAP:
                self.news.own_events[resident.row] = events
        self.focus.settle(self.news, self.landing)
        for pending in (self._events, self.own_events):
            pending.clear()
        movement.walk(self.table, OWNED, self.moment.now)
        self.sensors.move_traps()

    def choose_departures(self) -> None:
        """Give away, in this tick's commit, whoever is or is about to be out of bounds."""
        table = self.table
        for entity in table.id[self.territory.departures(table)].tolist():
            if entity not in self.landing:
                resident = self.residents[entity]
                x, y, _ = table.positions[resident.row]
                table.source[resident.row] = self._depart(resident, x, y)
        for resident in self.landing.values():
            if not self.territory.may_keep(resident.leg.x, resident.leg.y):
                self._depart(resident, resident.leg.x, resident.leg.y)

    def end_tick(self) -> None:
        for resident, _, _ in self.departures:
            del self.residents[resident.id]
            self.landing.pop(resident.id, None)
            self.focus.drop(resident)
            self.pursuits.end(resident.row)
            self.table.disown(resident.row, GHOST)
            self.table.as_of[resident.row] = self.moment.tick
            self.table.pledged[resident.row] = self.table.source[resident.row] != self.region
        self.departures = []
        self.news = News()
        self.sight.carried.clear()
        self.sight.old_teams.clear()
        self.table.end_tick()

    def _note_removal(self, resident: Resident, *, destroyed: bool) -> None:
        row, (tick, before, _, _), leg = resident.row, self.moment, resident.leg
        events = self._events.get(resident, [])
        teleports = resident.id in self.landing and row != OFF_MAP
        if teleports and resident.held_events:
            visibility = self.focus.last_visibility(resident, before_teleport=False)
            held = list(resident.held_events)
            self.removals.add(
                Removal(resident.id, tick + 1, leg[:3], visibility, held, False, False)
            )
        elif not teleports:
            events = [*resident.held_events, *events]
        if events or (destroyed and row != OFF_MAP):
            leg = self.table.leg(row) if teleports else leg
            visibility = self.focus.last_visibility(resident, before_teleport=teleports)
            shown = self.sight.visibility_in_force(row)
            stayed = self.sight.holds(row) and row not in self.news.landed
            as_shown = stayed and visibility.hides_like(shown)
            final = (*leg.at(before), leg.z), shown if as_shown else visibility
            self.removals.add(Removal(resident.id, tick, *final, events, destroyed, as_shown))

    def _land(self, resident: Resident) -> None:
        self.news.landed.add(resident.row)
        if resident.held_events:
            self.emitted(resident, list(resident.held_events), [])
            resident.held_events = ()
            self.journal.changed(resident)

    def _lay_legs(self) -> None:
        self.place_newcomers()
        rerouted, self._rerouted = self._rerouted, {}
        for resident in rerouted.values():
            self.pursuits.end(resident.row)
            if resident.id not in self.landing:
                self.table.set_leg(resident.row, resident.leg.as_of(self.moment.before))
                if isinstance(course := resident.course, Pursuit):
                    self.pursuits.start(resident, course, self.terrain(resident.trait("layer")))
                elif awaits_search(course):
                    self.searches.wait(searcher_of(resident), resident.id)

    def _place(self, resident: Resident) -> None:
        table, leg = self.table, resident.leg.as_of(self.moment.before)
        row = table.row_of.get(resident.id)
        if row is None:
            row = table.add(resident.id, OWNED, leg, self.moment.before)
        else:
            table.role[row] = OWNED
            table.set_leg(row, leg)
            if table.version[row] != resident.version:
                self.news.restated.add(row)
        resident.row = row
        if leg.start >= self.moment.now or resident.held_events:
            self._land(resident)
        table.source[row] = table.clients[row]["new_owner"] = self.region
        table.kind[row], table.watched[row] = resident.kind.number, resident.told_watched
        if row not in self.news.restated:
            table.set_state(row, resident.kind.states(resident.props), resident.version)
        if isinstance(resident.course, Pursuit) or awaits_search(resident.course):
            self._rerouted[resident.id] = resident
        senses: object = resident.view or resident.camera or resident.groups or resident.revealed_to
        senses = senses or resident.seat or resident.traps or resident.kind.notices
        if senses or table.visibility[row] or not TRAITS.isdisjoint(resident.props):
            self.focus.changed(resident)

    def _publish(self, resident: Resident, names: set[str]) -> None:
        kind, props, row = resident.kind, resident.props, resident.row
        public = {name: props[name] for name in kind.public if name in names}
        team = {name: props[name] for name in kind.team if name in names}
        if public or team:
            resident.version += 1
            self.table.set_state(row, kind.states(props), resident.version)
        if public:
            self.news.changes[row].append(pack((resident.id, public)))
        if team:
            self.news.team_changes[row].append(pack((resident.id, team)))
        if resident.seat and (own := {name: props[name] for name in kind.own if name in names}):
            self.news.own_changes[row].append(pack((resident.id, own)))

    def _depart(self, resident: Resident, x: float, y: float) -> int:
        new_owner = self.table.clients[resident.row]["new_owner"] = self.territory.owner_at(x, y)
        record = self._record_for_handoff(resident, new_owner)
        self.journal.gave_up(record)
        self.departures.append(Departure(resident, new_owner, record))
        return new_owner

    def _record_for_handoff(self, resident: Resident, new_owner: int) -> Record:
        resident.hop += 1
        if resident.seat:
            fresh = dict.fromkeys(islice(self.removals.destroyed, MOST_STORED), self.moment.tick)
            resident.seat.tombstones = (
                fresh | self.tombstones.newest(MOST_STORED - len(fresh)) or None
            )
        return resident.to_record(new_owner)
