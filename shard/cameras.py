"""Cameras, and the limits within which a client steers one."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import msgspec


class Camera(NamedTuple):
    """An invisible rectangle, by its centre and half-sizes."""

    x: float
    y: float
    half_width: float
    half_depth: float


def checked_camera(camera: Camera) -> Camera:
    if not all(abs(value) < math.inf for value in camera) or min(camera[2:]) < 0:
        raise ValueError(f"a camera needs a finite place and size, not {tuple(camera)}")
    return Camera(*map(float, camera))


def held_on_map(camera: Camera, width: float, height: float) -> Camera:
    """Its centre within the map, and no larger than it takes to cover all of it."""
    x, y = min(max(camera.x, 0.0), width), min(max(camera.y, 0.0), height)
    return Camera(x, y, min(camera.half_width, width), min(camera.half_depth, height))


def corners(camera: Camera) -> tuple[float, float, float, float]:
    x, y, across, along = camera
    return x - across, y - along, x + across, y + along


@dataclass(frozen=True, slots=True)
class CameraLimits:
    max_half_size: tuple[float, float] = (200.0, 200.0)
    """A larger camera is cut down to this."""
    settle: float = 0.1
    """Seconds for which a client must leave its camera alone before it is applied."""
    interval: float = 0.25
    """The fewest seconds between two applied changes."""

    def __post_init__(self) -> None:
        if not all(0 <= v < math.inf for v in (*self.max_half_size, self.settle, self.interval)):
            raise ValueError(f"a camera's limits must be finite and not negative: {self}")

    def cut_down(self, camera: Camera) -> Camera:
        return Camera(camera.x, camera.y, *map(min, camera[2:], self.max_half_size))


class Steering(msgspec.Struct, omit_defaults=True):
    """One client's requests for its camera. Only the last counts. Times are in seconds."""

    wanted: Camera | None = None
    due: float = 0.0
    free_from: float = -math.inf
    """When the interval after the last applied change ends."""
