"""A leg: one straight walk, from which the position at any time follows.

Owner, neighbours and clients each work the position out, so nothing is stored or sent while an
entity keeps its course. Velocities are float32 values, which the wire carries exactly.
"""

import math
import struct
from typing import NamedTuple

import numpy as np

_PACKED = struct.Struct("<10d")
_HEADING = struct.Struct("<3f")
_WITHOUT_FACING = struct.Struct("<9d")

_new = tuple.__new__
"""It makes a named tuple in half the time that calling the class takes."""


class Leg(NamedTuple):
    x: float
    y: float
    z: float
    """The altitude, which a walk keeps."""
    start: float
    """The game time at which it is at (x, y). A start in the future is a teleport under way."""
    vx: float
    vy: float
    until: float
    """The game time at which it stops, on exactly (to_x, to_y)."""
    to_x: float
    to_y: float
    facing: float = 0.0
    """In radians, from -pi to pi. It is a float32 value, so its first packed byte is 0."""

    @classmethod
    def standing(cls, x: float, y: float, z: float, start: float, facing: float = 0.0) -> "Leg":
        return _new(Leg, (x, y, z, start, 0.0, 0.0, math.inf, x, y, facing))

    @staticmethod
    def unpack(data: bytes) -> "Leg":
        return _new(Leg, _PACKED.unpack(data))

    @staticmethod
    def split(stored: bytes) -> tuple["Leg", bytes]:
        """The leg that a stored motion starts with, and the course that follows it.

        Format 1 has no facing, and a course never starts with 0.
        """
        if stored[(size := _WITHOUT_FACING.size) : size + 1] == b"\0":
            return _new(Leg, _PACKED.unpack_from(stored)), stored[_PACKED.size :]
        leg = Leg(*_WITHOUT_FACING.unpack_from(stored))
        return leg.turned(math.atan2(leg.vy, leg.vx)), stored[size:]

    def pack(self) -> bytes:
        return _PACKED.pack(*self)

    def at(self, time: float) -> tuple[float, float]:
        x, y, _, start, vx, vy, until, to_x, to_y, _ = self
        if time >= until:
            return to_x, to_y
        walked = time - start if time > start else 0.0
        return x + vx * walked, y + vy * walked

    def as_of(self, time: float) -> "Leg":
        """This leg, or standing at its end if it is over by `time`."""
        if time < self.until:
            return self
        return Leg.standing(self.to_x, self.to_y, self.z, self.until, self.facing)

    def stopped(self, time: float) -> "Leg":
        return Leg.standing(*self.at(time), self.z, max(time, self.start), self.facing)

    def turned(self, facing: float) -> "Leg":
        """The same walk, facing another way."""
        return self._replace(facing=float(np.float32(math.remainder(facing, math.tau))))

    def towards(self, to_x: float, to_y: float, speed: float, time: float) -> "Leg":
        """The leg that turns off this one at `time`, and faces the way that it goes."""
        x, y = self.at(time)
        distance = math.hypot(dx := to_x - x, dy := to_y - y)
        if distance == 0 or speed == 0:
            return self.stopped(time)
        start = time if time > self.start else self.start
        vx, vy, facing = _HEADING.unpack(
            _HEADING.pack(dx / distance * speed, dy / distance * speed, math.atan2(dy, dx))
        )
        return _new(
            Leg, (x, y, self.z, start, vx, vy, start + distance / speed, to_x, to_y, facing)
        )

    def delayed(self, seconds: float) -> "Leg":
        x, y, z, start, vx, vy, until, *rest = self
        return _new(Leg, (x, y, z, start + seconds, vx, vy, until + seconds, *rest))


LEG = np.dtype([(name, "<f8") for name in Leg._fields], align=True)
