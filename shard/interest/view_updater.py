"""Gives the area of interest each entity's view, camera and visibility, as game code has set them.

A view is limited to the area that this region has ghosts for. Whatever needs ghosts from further
away (a view past the ordinary one, a camera, a group) is announced on the tick that asks for it and
takes effect on the next. That holds on one shard too, so a game behaves the same on any number.
"""

import struct
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from shard.bandwidth import Bandwidth
from shard.cameras import Camera
from shard.entities.next_commit import NextCommit
from shard.entities.owned import OFF_MAP, OwnedEntity
from shard.entities.parts import Adoption, EntityPart
from shard.entities.table import Table
from shard.entities.updates import Updates
from shard.interest.area_of_interest import AreaOfInterest, Viewport
from shard.interest.groups import GroupLinks
from shard.interest.sensors import Sensors
from shard.maps import MAIN, Zone
from shard.schema.encoding import pack
from shard.settings import WorldSettings
from shard.views import TRAITS, View, Visibility, as_radius, cut_to

MAPS_SINCE = 2
"""The first version of the protocol in which a client is told its map."""


class _FarRequest(NamedTuple):
    """What an entity asks for that needs ghosts from beyond the halo."""

    reach: float = 0.0
    camera: Camera | None = None
    team: int = 0
    groups: tuple[str, ...] = ()


_NOTHING = _FarRequest()
_REACH = struct.Struct("<d")


def _hiding_of(owned: OwnedEntity) -> Visibility:
    """The part of its visibility that a teleport takes along."""
    prop = owned.prop
    traits = prop("layer"), prop("seen"), prop("stealth")
    return Visibility(*traits, revealed_to=owned.revealed_to, zone=owned.zone)


@dataclass
class ViewUpdater(EntityPart):
    _table: Table
    _aoi: AreaOfInterest
    _groups: GroupLinks
    _sensors: Sensors
    _updates: Updates
    _next_commit: NextCommit
    _settings: WorldSettings

    def __post_init__(self) -> None:
        self._ordinary = Viewport(self._settings.view)
        self._announced: dict[int, _FarRequest] = {}
        self._earlier: dict[int, Visibility] = {}
        """How each entity was hidden when this tick began, if that may have changed."""
        self._pending: dict[int, OwnedEntity] = {}

    def begin_tick(self, landed: Iterable[OwnedEntity]) -> None:
        """The previous tick's far ghosts are of the places that these have left."""
        for owned in landed:
            if self._table.reach[owned.row] > self._settings.view.reach:
                self._table.reach[owned.row] = self._settings.view.reach
                self._pending[owned.id] = owned

    def changed(self, owned: OwnedEntity) -> None:
        self._pending[owned.id] = owned
        self._next_commit.store(owned)

    def before_hiding_changes(self, owned: OwnedEntity) -> None:
        self._earlier.setdefault(owned.id, _hiding_of(owned))

    def hiding_has_changed(self, owned: OwnedEntity) -> bool:
        return self._hiding(owned) != _hiding_of(owned)

    def layer_of(self, owned: OwnedEntity) -> int:
        """The number of the layer that it began this tick on."""
        earlier = self._earlier.get(owned.id)
        return self._aoi.layers.of(owned) if earlier is None else self._aoi.layer_of(earlier)

    def zone_of(self, owned: OwnedEntity) -> Zone:
        """The one in which it is shown, which it leaves only as a teleport lands."""
        return self._aoi.visibility_of(owned.row).zone

    def restore(self, owned: OwnedEntity, adoption: Adoption) -> None:
        """Limit its view by today's world file, and note what has been announced for it."""
        if owned.has_world_view:
            owned.view = self._settings.view
        elif owned.view is not None and self._settings.max_radius is not None:
            owned.view = cut_to(owned.view, self._settings.max_radius)
        # The store has announced its groups. An owner that sent it has announced the rest.
        from_store = adoption.packed is None
        announced = _FarRequest(groups=owned.groups) if from_store else self._far_request(owned)
        self._remember(owned, announced)

    def place(self, owned: OwnedEntity, adoption: Adoption) -> None:
        watches = owned.view or owned.camera or owned.traps or owned.kind.view_hooks
        hides = owned.groups or owned.revealed_to or not TRAITS.isdisjoint(owned.props)
        hides = hides or owned.zone != MAIN
        if watches or hides or owned.session or self._table.visibility[owned.row]:
            self._pending[owned.id] = owned

    def pack(self, owned: OwnedEntity) -> bytes:
        reach = self._table.reach.item(owned.row)
        return _REACH.pack(reach) if reach > self._settings.view.reach else b""

    def unpack(self, owned: OwnedEntity, packed: bytes) -> None:
        """This region has been sent the far ghosts of one that has walked in."""
        if owned.row not in self._updates.landed:
            [self._table.reach[owned.row]] = _REACH.unpack(packed)

    def release(self, owned: OwnedEntity) -> None:
        """From now on it sees only what a ghost does."""
        for held in (self._announced, self._earlier, self._pending):
            held.pop(owned.id, None)
        self._groups.set_member(owned.row, ())
        if owned.row != OFF_MAP:
            fog_view = self._aoi.visibility_of(owned.row).fog_view
            self._aoi.set_viewport(owned.row, Viewport(fog_view))

    def apply_changes(self, teleporting: Container[int]) -> None:
        """One that is `teleporting` stays as hidden as it was until it has landed."""
        pending, self._pending = self._pending, {}
        self._earlier = {e: hiding for e, hiding in self._earlier.items() if e in teleporting}
        for owned in pending.values():
            asked = self._far_request(owned)
            announced = self._announced.get(owned.id, _NOTHING)
            self._apply(owned, asked, announced)
            if asked != announced or owned.id in self._earlier:
                self._remember(owned, asked)
                self._pending[owned.id] = owned
        self._earlier.clear()

    def last_visibility(self, owned: OwnedEntity, *, before_teleport: bool) -> Visibility:
        """Its visibility as it would be at the end of this tick, or where its teleport lands."""
        hiding = self._hiding(owned) if before_teleport else _hiding_of(owned)
        return self._visibility(owned, hiding, self._announced.get(owned.id, _NOTHING), None)

    def describe(self, owned: OwnedEntity) -> bytes:
        """The entry that tells a player's client of its view, its camera and its map."""
        (view, camera), zone = (
            self._aoi.viewport_of(owned.row),
            self._aoi.visibility_of(owned.row).zone,
        )
        sizes = (None,) * 3 if view is None else (view.shape, view.radius, view.leave_radius)
        if zone == MAIN or owned.session is None or owned.session.protocol < MAPS_SINCE:
            return pack((*sizes, camera))
        shown = self._aoi.layers.maps[zone.map]
        return pack((*sizes, camera, (*zone, shown.width, shown.height)))

    def _hiding(self, owned: OwnedEntity) -> Visibility:
        return self._earlier.get(owned.id) or _hiding_of(owned)

    def _remember(self, owned: OwnedEntity, asked: _FarRequest) -> None:
        if asked == _NOTHING:
            self._announced.pop(owned.id, None)
        else:
            self._announced[owned.id] = asked

    def _far_request(self, owned: OwnedEntity) -> _FarRequest:
        view, settings = self._view(owned), self._settings
        far = view.reach if view is not None and view.reach > settings.view.reach else 0.0
        team = owned.prop("team") if settings.fog and owned.camera else 0
        return _FarRequest(far, owned.camera, team, owned.groups)

    def _view(self, owned: OwnedEntity) -> View | None:
        # Another region works a unit's view out again for its cameras, and can match it only if
        # it does not depend on the past.
        if owned.view is not None and self._settings.fog and owned.prop("team"):
            return View(owned.view.radius, shape=owned.view.shape)
        return owned.view

    def _limit_bandwidth(self, owned: OwnedEntity) -> None:
        client = self._table.clients[owned.row]
        for name, world_wide in self._settings.bandwidth._asdict().items():
            client[name] = world_wide if owned.prop(name) is None else owned.prop(name)
        client["limited"] = any(client[name] for name in Bandwidth._fields)

    def _visibility(
        self, owned: OwnedEntity, hiding: Visibility, announced: _FarRequest, view: View | None
    ) -> Visibility:
        team = owned.prop("team")
        groups = tuple(group for group in owned.groups if group in announced.groups)
        fog_view, detection = view if self._settings.fog and team else None, owned.prop("detection")
        radius = as_radius(owned.props["hit_radius"]) if "hit_radius" in owned.kind.checks else None
        return replace(
            hiding,
            detection=detection,
            team=team,
            groups=groups,
            fog_view=fog_view,
            hit_radius=radius,
        )

    def _apply(self, owned: OwnedEntity, asked: _FarRequest, announced: _FarRequest) -> None:
        table, row = self._table, owned.row
        view = self._view(owned)
        if view is not None:
            view = cut_to(view, max(self._settings.view.reach, announced.reach))
        camera = announced.camera if asked.camera and asked.team == announced.team else None
        visibility = self._visibility(owned, self._hiding(owned), announced, view)
        changes_zone = visibility.zone != self._aoi.visibility_of(row).zone
        if self._aoi.set_visibility(row, visibility):
            self._updates.visibility_changed.add(row)
        viewport = Viewport(view, camera)
        viewport = self._ordinary if viewport == self._ordinary else viewport  # saves memory
        if (self._aoi.set_viewport(row, viewport) or changes_zone) and owned.session:
            self._updates.views[row] = [self.describe(owned)]
        if owned.session:
            self._limit_bandwidth(owned)
        self._groups.set_member(row, visibility.groups)
        self._sensors.update(owned)
        table.asked_reach[row], table.reach[row] = asked.reach, -1.0 if view is None else view.reach
        table.set_cameras(row, asked.camera, camera)
