"""Applies clients' requests for their cameras, each once it has settled."""

from shard.cameras import Camera, Steering, held_on_map
from shard.entities.population import Population
from shard.entities.resident import Resident, Seat
from shard.messages.play import CameraInput


class Cameras:
    def __init__(self, population: Population) -> None:
        self._population = population
        self._unsettled: dict[Resident, Steering] = {}

    def ask(self, resident: Resident, seat: Seat, steer: CameraInput) -> None:
        settings = self._population.settings
        camera = Camera(steer.x, steer.y, steer.half_width, steer.half_depth)
        seat.steering = seat.steering or Steering()
        seat.steering.ask(
            held_on_map(camera, settings.width, settings.height),
            settings.camera,
            self._population.moment.now,
        )
        self.watch(resident)

    def watch(self, resident: Resident) -> None:
        if resident.seat and resident.seat.steering:
            self._unsettled[resident] = resident.seat.steering

    def hold_to_limits(self, resident: Resident) -> None:
        """Cut down or take away a camera that its client set under other limits."""
        if resident.steered and resident.camera is not None:
            limited = self._population.settings.camera.cut_down(resident.camera)
            camera = limited if self._may_steer(resident) else None
            if camera != resident.camera:
                resident.camera = camera
                self._population.refocused(resident)

    def apply_settled(self) -> None:
        population, settings = self._population, self._population.settings
        unsettled, self._unsettled = self._unsettled, {}
        for resident, steering in unsettled.items():
            seat = resident.seat
            if population.residents.get(resident.id) is not resident or seat is None:
                continue
            if seat.steering is not steering or seat.kicked is not None:
                continue  # the session that asked for it is over
            camera = steering.take(settings.camera, population.moment.now)
            if steering.wanted is not None:
                self._unsettled[resident] = steering
            elif camera is not None and self._may_steer(resident):
                resident.camera, resident.steered = camera, True
                population.refocused(resident)

    def _may_steer(self, resident: Resident) -> bool:
        allowed = resident.trait("steers_camera")
        return self._population.settings.steering if allowed is None else bool(allowed)
