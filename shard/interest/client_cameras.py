"""Applies clients' requests for their cameras, each once the client has stopped changing it."""

from dataclasses import dataclass, field

from shard.cameras import Camera, Steering, held_on_map
from shard.clock import GameTime
from shard.entities.owned import OwnedEntity, PlayerSession
from shard.entities.parts import Adoption, EntityPart
from shard.interest.view_updater import ViewUpdater
from shard.messages.players import CameraInput
from shard.settings import WorldSettings


@dataclass
class ClientCameras(EntityPart):
    _views: ViewUpdater
    _settings: WorldSettings
    _time: GameTime
    _unsettled: dict[OwnedEntity, Steering] = field(default_factory=dict)

    def request(self, owned: OwnedEntity, session: PlayerSession, asked: CameraInput) -> None:
        settings, camera = (
            self._settings,
            Camera(asked.x, asked.y, asked.half_width, asked.half_depth),
        )
        camera = held_on_map(camera, settings.width, settings.height)
        steering = self._unsettled[owned] = session.steering = session.steering or Steering()
        steering.ask(camera, settings.camera, self._time.now)

    def apply_limits(self, owned: OwnedEntity) -> None:
        """Cut down or take away a camera that its client set under other limits."""
        if owned.steered and owned.camera is not None:
            camera = (
                self._settings.camera.cut_down(owned.camera) if self._may_steer(owned) else None
            )
            if camera != owned.camera:
                owned.camera = camera
                self._views.changed(owned)

    def apply_settled(self) -> None:
        unsettled, self._unsettled = self._unsettled, {}
        for owned, steering in unsettled.items():
            session = owned.session
            if session is None or session.steering is not steering or session.kicked is not None:
                continue  # the session that asked for it is over
            camera = steering.take(self._settings.camera, self._time.now)
            if steering.wanted is not None:
                self._unsettled[owned] = steering
            elif camera is not None and self._may_steer(owned):
                owned.camera, owned.steered = camera, True
                self._views.changed(owned)

    def restore(self, owned: OwnedEntity, adoption: Adoption) -> None:
        self.apply_limits(owned)
        if owned.session and owned.session.steering:
            self._unsettled[owned] = owned.session.steering

    def release(self, owned: OwnedEntity) -> None:
        self._unsettled.pop(owned, None)

    def _may_steer(self, owned: OwnedEntity) -> bool:
        allowed = owned.trait("steers_camera")
        return self._settings.steering if allowed is None else bool(allowed)
