"""Turns an entity's motion records into a place and a facing to draw at any recent tick."""

import math
from dataclasses import dataclass, field
from typing import Any

from shard.frames.layout import STEPS_PER_UNIT
from shard.messages.steering import HALF_TURN

Record = tuple[Any, ...]
"""An id, and then the numbers of a motion as they are on the wire."""

CATCH_UP_SECONDS = 0.25
"""How long the drawn position takes to catch up with a record that came late."""

MAX_LATENESS_SECONDS = 1.5
"""A jump that the entity's speed cannot explain in this long is a teleport."""

TURN_SECONDS = 0.1
"""How long a drawn entity takes to turn. A player who only aims is updated this often."""

STEPS_PER_TICK = 2
"""At most, while a player who steers makes up for a delay."""

LATE_FRAMES_KEPT = 256


@dataclass(slots=True)
class Timeline:
    """What the entities of one view share."""

    tick: int
    tick_rate: float
    teleport_distance: float | None = None
    late_frames: dict[int, float] = field(default_factory=dict)
    """For each recent frame that came after it was needed, the tick that was being drawn then."""
    has_stopped: bool = False
    """True in the copy that an entity keeps when it leaves."""

    def frame_came_while_drawing(self, drawn: float) -> None:
        late = self.late_frames
        late.pop(self.tick, None)  # ticks can go back at a resume
        if drawn > self.tick - 1:
            late[self.tick] = drawn
            if len(late) > LATE_FRAMES_KEPT:
                del late[next(iter(late))]


def carried_on(record: Record, seconds: float) -> tuple[float, float]:
    _, x, y, _, vx, vy = record[:6]
    return x / STEPS_PER_UNIT + vx * seconds, y / STEPS_PER_UNIT + vy * seconds


def facing_of(record: Record) -> float:
    _, _, _, _, vx, vy, *turn = record  # version 1 has no facing
    return float(turn[0] * math.pi / HALF_TURN) if turn else math.atan2(vy, vx)


class Segment:
    """A stretch of straight movement, which is drawn from the tick `start` on.

    It begins where and as the segment before it is drawn then, and that difference fades.
    """

    def __init__(
        self, tick: int, record: Record, before: "Segment | None", timeline: Timeline
    ) -> None:
        self.tick, self.record, self.start = tick, record, float(tick)
        self._rate = timeline.tick_rate
        self._offset, self._fading_ticks, self._turn = (0.0, 0.0), 1.0, 0.0
        if before is not None:
            self._join(before, timeline)

    def position_at(self, tick: float) -> tuple[float, float]:
        (x, y), left = self._exact_at(tick), max(1 - (tick - self.start) / self._fading_ticks, 0)
        return x + self._offset[0] * left, y + self._offset[1] * left

    def facing_at(self, tick: float) -> float:
        left = max(1 - (tick - self.start) / (TURN_SECONDS * self._rate), 0)
        return math.remainder(facing_of(self.record) + self._turn * left, math.tau)

    def _exact_at(self, tick: float) -> tuple[float, float]:
        return carried_on(self.record, (tick - self.tick) / self._rate)

    def _join(self, before: "Segment", timeline: Timeline) -> None:
        tick, rate = self.tick, self._rate
        jump = math.dist(before._exact_at(tick), self._exact_at(tick)) - 2 / STEPS_PER_UNIT
        speeds = math.hypot(*before.record[4:6]) + math.hypot(*self.record[4:6])
        if (longest := timeline.teleport_distance) is None:
            ticks = max(tick - before.tick, STEPS_PER_TICK)
            longest = speeds * min(ticks / rate, MAX_LATENESS_SECONDS)
        if jump > longest:
            self.start = max(tick, before.start)
            return
        start = self.start = max(timeline.late_frames.get(tick, tick - 1), before.start)
        drawn, exact = before.position_at(start), self._exact_at(start)
        self._offset = drawn[0] - exact[0], drawn[1] - exact[1]
        self._turn = math.remainder(before.facing_at(start) - facing_of(self.record), math.tau)
        has_settled = math.dist(drawn, before._exact_at(start)) <= 2 / STEPS_PER_UNIT
        if not (has_settled and start == tick - 1 and jump <= STEPS_PER_TICK * speeds / rate):
            self._fading_ticks = max(CATCH_UP_SECONDS * rate, 1.0)
