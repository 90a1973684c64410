"""Limits each entity's view to the area that this region has ghosts for.

Whatever needs ghosts from further away is announced on the tick that asks for it and takes effect
on the next: a view past the ordinary one, a camera, a group. All else takes effect at once. That
holds on one shard too, so a game behaves the same on any number.
"""

from collections.abc import Container
from typing import NamedTuple

from shard.bandwidth import Bandwidth
from shard.cameras import Camera
from shard.entities.groups import GroupLinks
from shard.entities.news import News
from shard.entities.resident import OFF_MAP, Resident
from shard.entities.sensors import Sensors
from shard.entities.sight import Eyes, Sight
from shard.entities.table import Table
from shard.game.values import pack
from shard.settings import WorldSettings
from shard.views import View, Visibility, cut_to


class _Asked(NamedTuple):
    reach: float = 0.0
    camera: Camera | None = None
    team: int = 0
    groups: tuple[str, ...] = ()


_NOTHING = _Asked()


class _Hiding(NamedTuple):
    layer: int
    seen: bool
    stealth: int
    revealed_to: tuple[int, ...]

    @classmethod
    def of(cls, resident: Resident) -> "_Hiding":
        trait = resident.trait
        return cls(trait("layer"), trait("seen"), trait("stealth"), resident.revealed_to)


class Focus:
    def __init__(
        self,
        settings: WorldSettings,
        table: Table,
        sight: Sight,
        groups: GroupLinks,
        sensors: Sensors,
    ) -> None:
        self._settings = settings
        self._table = table
        self._sight = sight
        self._groups = groups
        self._sensors = sensors
        self._usual = Eyes(settings.view)
        self._announced: dict[int, _Asked] = {}
        self._earlier: dict[int, _Hiding] = {}
        """How each began this tick, if that may have changed."""
        self._pending: dict[int, Resident] = {}

    def assume_announced(self, resident: Resident, *, everything: bool) -> None:
        """The store has announced its groups. Its last owner may just have announced the rest."""
        asked = self._asked(resident) if everything else _Asked(groups=resident.groups)
        self._remember(resident, asked)

    def changed(self, resident: Resident) -> None:
        self._pending[resident.id] = resident

    def before_hiding_changes(self, resident: Resident) -> None:
        self._earlier.setdefault(resident.id, _Hiding.of(resident))

    def hiding_has_changed(self, resident: Resident) -> bool:
        return self._hiding(resident) != _Hiding.of(resident)

    def layer_of(self, resident: Resident) -> int:
        """The layer that it began this tick on."""
        return self._hiding(resident).layer

    def drop(self, resident: Resident) -> None:
        """It is no longer this region's, and sees only what a ghost does."""
        for held in (self._announced, self._earlier, self._pending):
            held.pop(resident.id, None)
        self._groups.set_member(resident.row, ())
        self._sensors.drop(resident)
        if resident.row != OFF_MAP:
            spots = self._sight.visibility_of(resident.row).spots
            self._sight.set_eyes(resident.row, Eyes(spots))

    def settle(self, news: News, landing: Container[int]) -> None:
        """One that is `landing` stays as hidden as it was for as long as it is shown there."""
        pending, self._pending = self._pending, {}
        self._earlier = {entity: old for entity, old in self._earlier.items() if entity in landing}
        for resident in pending.values():
            asked = self._asked(resident)
            announced = self._announced.get(resident.id, _NOTHING)
            self._apply(resident, asked, announced, news)
            if asked != announced or resident.id in self._earlier:
                self._remember(resident, asked)
                self._pending[resident.id] = resident
        self._earlier.clear()

    def last_visibility(self, resident: Resident, *, before_teleport: bool) -> Visibility:
        """The one that it would have at the end of this tick, or where its teleport lands."""
        hiding = self._hiding(resident) if before_teleport else _Hiding.of(resident)
        return self._visibility(resident, hiding, self._announced.get(resident.id, _NOTHING), None)

    def describe(self, resident: Resident) -> bytes:
        """The entry that tells a player's client of its view and camera."""
        view, camera = self._sight.eyes_of(resident.row)
        if view is None:
            return pack((None, None, None, camera))
        return pack((view.shape, view.radius, view.leave_radius, camera))

    def _hiding(self, resident: Resident) -> _Hiding:
        return self._earlier.get(resident.id) or _Hiding.of(resident)

    def _remember(self, resident: Resident, asked: _Asked) -> None:
        if asked == _NOTHING:
            self._announced.pop(resident.id, None)
        else:
            self._announced[resident.id] = asked

    def _asked(self, resident: Resident) -> _Asked:
        view, settings = self._view(resident), self._settings
        far = view.reach if view is not None and view.reach > settings.view.reach else 0.0
        team = resident.trait("team") if settings.fog and resident.camera else 0
        return _Asked(far, resident.camera, team, resident.groups)

    def _view(self, resident: Resident) -> View | None:
        # Another region works a unit's view out again for its cameras, and can match it only if
        # it does not depend on the past.
        if resident.view is not None and self._settings.fog and resident.trait("team"):
            return View(resident.view.radius, shape=resident.view.shape)
        return resident.view

    def _limit_bandwidth(self, resident: Resident) -> None:
        client = self._table.clients[resident.row]
        for name, world_wide in self._settings.bandwidth._asdict().items():
            client[name] = world_wide if resident.trait(name) is None else resident.trait(name)
        client["limited"] = any(client[name] for name in Bandwidth._fields)

    def _visibility(
        self, resident: Resident, hiding: _Hiding, announced: _Asked, view: View | None
    ) -> Visibility:
        (layer, seen, stealth, revealed_to), trait = hiding, resident.trait
        return Visibility(
            *(layer, seen, stealth, trait("detection"), trait("team"), revealed_to),
            tuple(group for group in resident.groups if group in announced.groups),
            view if self._settings.fog and trait("team") else None,
        )

    def _apply(self, resident: Resident, asked: _Asked, announced: _Asked, news: News) -> None:
        table, row = self._table, resident.row
        view = self._view(resident)
        if view is not None:
            view = cut_to(view, max(self._settings.view.reach, announced.reach))
        camera = announced.camera if asked.camera and asked.team == announced.team else None
        visibility = self._visibility(resident, self._hiding(resident), announced, view)
        if self._sight.set_visibility(row, visibility):
            news.visibility_changed.add(row)
        eyes = Eyes(view, camera)
        if (
            self._sight.set_eyes(row, self._usual if eyes == self._usual else eyes)
            and resident.seat
        ):
            news.views[row] = [self.describe(resident)]
        if resident.seat:
            self._limit_bandwidth(resident)
        self._groups.set_member(row, visibility.groups)
        self._sensors.update(resident, visibility.layer)
        table.asked_reach[row], table.reach[row] = asked.reach, -1.0 if view is None else view.reach
        table.set_cameras(row, asked.camera, camera)
