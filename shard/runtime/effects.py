"""Applies what a transaction has collected to its entity, once its handler has returned."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from shard.bandwidth import Bandwidth
from shard.clock import GameTime
from shard.entities.next_commit import NextCommit
from shard.entities.owned import OwnedEntity
from shard.entities.population import Population
from shard.entities.schedule import Schedule
from shard.frames.channels import RegionChannels
from shard.frames.clients import ClientRows
from shard.frames.publisher import Publisher
from shard.game.transaction import EntityTransaction, Staged
from shard.interest.client_cameras import ClientCameras
from shard.interest.sensors import OWN_VIEW
from shard.interest.view_updater import ViewUpdater
from shard.maps import Zone
from shard.movement.movement import Movement
from shard.movement.pursuits import Pursuits
from shard.runtime.failures import reason_of
from shard.runtime.table_writes import TableWriter
from shard.views import HIDING_TRAITS, TRAITS

_VIEW_PROPERTIES = TRAITS.union(Bandwidth._fields)


@dataclass
class Effects:
    _population: Population
    _publisher: Publisher
    _channels: RegionChannels
    _views: ViewUpdater
    _cameras: ClientCameras
    _movement: Movement
    _pursuits: Pursuits
    _timers: Schedule
    _tables: TableWriter
    _clients: ClientRows
    _next_commit: NextCommit
    _time: GameTime

    def __post_init__(self) -> None:
        self.set_motion = self._movement.set_motion
        self.publish = self._channels.add_lines
        self.on_zone_change: Callable[[OwnedEntity, Zone], None] = lambda owned, left: None
        self.destroyed_players: list[OwnedEntity] = []
        self.kicked: list[int] = []
        """The players that are to be logged out for a kick."""

    def apply(self, transaction: EntityTransaction, changes: dict[str, Any]) -> None:
        """`changes` are the properties whose value differs, checked."""
        owned = transaction.owned
        if transaction.mail:
            self._next_commit.draft.sent += transaction.mail
        if transaction.staged is not None:
            self._apply_staged(owned, transaction.staged, transaction.destroyed)
        if changes:
            self._change_properties(owned, changes)
        if transaction.motion is not None:
            leg, course = transaction.motion
            self.set_motion(owned, leg, course)
            if transaction.sender is not None:
                self._next_commit.store(owned)  # its message is used up, so the walk must last
        # Last, since its place and traits at the end decide who is shown the destruction.
        if transaction.destroyed:
            self.destroy(owned)

    def destroy(self, owned: OwnedEntity) -> None:
        if owned.session:
            self.destroyed_players.append(owned)
        elif owned.kind.is_service:
            self._tables.destroy(owned)
            if owned.zone.instance is not None:
                self._next_commit.draft.closed_instances.append(owned.id)
        self._publisher.add_destruction(owned)
        self._population.destroy(owned)

    def kick(self, owned: OwnedEntity, reason: str) -> None:
        """The kick is stored, so no handoff or crash before the logout can lose it."""
        if owned.session is not None:
            owned.session.kicked = reason_of(reason)
            self.kicked.append(owned.id)
            self._next_commit.store(owned)

    def _apply_staged(self, owned: OwnedEntity, staged: Staged, destroyed: bool) -> None:
        if staged.events or staged.own_events:
            self._publisher.add_events(owned, staged.events, staged.own_events)
        if staged.kick is not None and not destroyed:
            self.kick(owned, staged.kick)
        if staged.zone is not owned.zone:
            self._change_zone(owned, staged.zone)
        watching = staged.view, staged.camera, staged.revealed_to, staged.traps
        if watching != (owned.view, owned.camera, owned.revealed_to, owned.traps):
            self._change_watching(owned, staged)
        if staged.may_steer is not owned.may_steer:
            owned.may_steer = staged.may_steer
            self._movement.steering.refresh(owned)
            self._next_commit.store(owned)
        if staged.tables:
            self._tables.apply(owned, staged.tables)
        if staged.walls:
            self._next_commit.draft.walls += staged.walls
        if staged.held_events:
            owned.held_events += tuple(staged.held_events)
        if staged.groups != owned.groups:
            owned.groups = self._next_commit.draft.groups[owned.id] = staged.groups
            self._view_changed(owned)
        if staged.lines is not None:
            self.publish(staged.lines.lines)
        if staged.channels is not owned.channels:
            self._channels.subscribe(owned, staged.channels)
        if staged.timers != owned.timers:
            owned.timers = staged.timers
            self._timers.update(owned)
            self._next_commit.store(owned)
        owned.numbers_used = staged.numbers_used

    def _change_zone(self, owned: OwnedEntity, zone: Zone) -> None:
        left = owned.zone
        if zone != left:
            if left.instance is None:
                place = left.map, *owned.leg.at(self._time.before)
                owned.came_from = place if owned.session and zone.instance else None
            if owned.session:
                owned.session.steering = None
                self._clients.change_zone(owned)
            self._views.before_hiding_changes(owned)
            owned.zone = zone
        self._view_changed(owned)
        self.on_zone_change(owned, left)

    def _change_properties(self, owned: OwnedEntity, changes: dict[str, Any]) -> None:
        if not owned.kind.is_service:
            if not _VIEW_PROPERTIES.isdisjoint(changes):
                if not HIDING_TRAITS.isdisjoint(changes):
                    self._views.before_hiding_changes(owned)
                self._view_changed(owned)
            self._publisher.add_writes(owned, changes)
        owned.props.update(changes)
        self._next_commit.store(owned)
        if owned.session:
            if "steers_camera" in changes:
                self._cameras.apply_limits(owned)
            if "speed" in changes:
                self._movement.steering.refresh(owned)

    def _change_watching(self, owned: OwnedEntity, staged: Staged) -> None:
        self._views.before_hiding_changes(owned)
        owned.has_world_view &= staged.view == owned.view
        owned.steered &= staged.camera == owned.camera
        owned.view, owned.camera = staged.view, staged.camera
        owned.revealed_to, owned.traps = staged.revealed_to, staged.traps
        sensors, reported = {OWN_VIEW, *(trap.number for trap in owned.traps)}, owned.reported or {}
        owned.reported = {n: ids for n, ids in reported.items() if n in sensors} or None
        self._view_changed(owned)

    def _view_changed(self, owned: OwnedEntity) -> None:
        self._views.changed(owned)
        self._pursuits.recheck_target(owned.row)
