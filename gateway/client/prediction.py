"""Turns a player's steering into steps, and shows the player where they will take it.

It has no clock: `now` is the caller's, in seconds.
"""

import math
from collections import deque
from collections.abc import Callable

from gateway.client.movement_rule import Point
from gateway.protocol.messages import SteerMessage
from shard.messages.steering import HALF_TURN, MAX_STEPS, NO_FACING, PROGRESS, STEP, steps_ahead

Step = tuple[int, int, int]
Rule = Callable[[Point, tuple[int, int], float], Point]
"""Given a place, a direction and a speed, returns the place after that step."""

EASE_SECONDS = 0.1
"""What is left of a correction falls to a third in about this time."""

LEAST_GAP_SECONDS = 1 / 60
"""Between two messages, so that a high tick rate stays within a gateway's limit.

It is doubled for a long message, which that limit counts as several.
"""

_STANDING: Step = 0, 0, NO_FACING


def step_of(dx: float, dy: float, facing: float | None) -> Step:
    if not all(map(math.isfinite, (dx, dy, facing or 0.0))):
        raise ValueError(f"a direction and a facing must be finite, not {(dx, dy, facing)}")
    longer = max(abs(dx), abs(dy)) or 1.0
    turn = NO_FACING if facing is None else math.remainder(facing, math.tau) / math.pi * HALF_TURN
    return round(dx / longer * HALF_TURN), round(dy / longer * HALF_TURN), round(turn)


class Prediction:
    def __init__(self, rule: Rule) -> None:
        self.tick_rate = 1.0
        self.is_allowed = False
        self.correction = 0.0
        """How far the last frame has moved the place that its steps lead to."""
        self._rule = rule
        self._wanted = self._last = _STANDING
        self._steps: deque[Step] = deque()
        """Those that no frame has shown as run. The last is numbered `_newest`."""
        self._newest, self._speed = 0, 0.0
        self._step_at = self._send_at = self._sent_at = -math.inf
        self._goal: Point | None = None
        """Where its steps lead. It is drawn on its way there from `_start`, over `_span`."""
        self._start, self._span = (0.0, 0.0), (0.0, 0.0)
        self._offset, self._offset_at = (0.0, 0.0), 0.0

    def steer(self, dx: float, dy: float, facing: float | None, now: float) -> None:
        """A new direction takes the next step early, so that it shows at once."""
        self._wanted = step_of(dx, dy, facing)
        turns = self._wanted[:2] != self._last[:2] and any(self._wanted[:2])
        if turns and self._has_room and now < self._step_at <= now + 1 / self.tick_rate:
            self._take_step(now)

    def advance(self, now: float) -> SteerMessage | None:
        """Take the steps that are due, and return a message if one is. Call it again at `due`."""
        if not any(self._last[:2]) or now - self._step_at > 0.25:  # it rested, or was held up
            self._step_at = max(self._step_at, now)
        while self._wants_step and self._has_room and self._step_at <= now:
            self._take_step(self._step_at)
        if not self._steps or now < self._send_at:
            return None
        # The next step would bring them along, so this is only for when there is none.
        self._sent_at, self._send_at = now, now + max(1.5 / self.tick_rate, self._least_gap)
        packed = b"".join(STEP.pack(*step) for step in self._steps)
        return SteerMessage(self._newest - len(self._steps) + 1, packed)

    @property
    def taken(self) -> int:
        """The number of the newest step."""
        return self._newest

    @property
    def done(self) -> int:
        """The number of the newest step that a frame has shown as run."""
        return self._newest - len(self._steps)

    @property
    def due(self) -> float:
        steps_at = self._step_at if self._wants_step and self._has_room else math.inf
        return min(steps_at, self._send_at if self._steps else math.inf)

    def take_progress(self, packed: bytes, now: float, *, jumps: bool) -> None:
        """Take a frame's item. With `jumps` the player is on another map, and nothing is eased."""
        if not packed:
            self.is_allowed, self._goal = False, None
            self._steps.clear()
            return
        done, x, y, self._speed, self.is_allowed = PROGRESS.unpack(packed)
        self._newest = max(self._newest, done)
        while len(self._steps) > self._newest - done:
            self._steps.popleft()
        goal: Point = x, y
        for step in self._steps if self.is_allowed else ():
            goal = self._rule(goal, step[:2], self._speed)
        old, drawn, self._goal = self._goal, self.position(now), goal
        self.correction = 0.0 if old is None or jumps else math.dist(old, goal)
        if old is None or drawn is None or jumps or self.correction > max(self._speed, 5.0):
            self._start, self._offset = goal, (0.0, 0.0)
        elif self.correction:
            self._start = self._start[0] + goal[0] - old[0], self._start[1] + goal[1] - old[1]
            x, y = self._on_way(now)
            self._offset, self._offset_at = (drawn[0] - x, drawn[1] - y), now

    def position(self, now: float) -> Point | None:
        """Where to draw it, or None if the world does not let it steer."""
        if self._goal is None:
            return None
        (x, y), left = self._on_way(now), math.exp(min(self._offset_at - now, 0) / EASE_SECONDS)
        return x + self._offset[0] * left, y + self._offset[1] * left

    @property
    def facing(self) -> float | None:
        """That of its steering, while some of that has yet to come back from the server."""
        dx, dy, turn = self._wanted
        if not self.is_allowed or not (self._steps or self._wants_step):
            return None
        if turn == NO_FACING:
            return math.atan2(dy, dx) if dx or dy else None
        return turn * math.pi / HALF_TURN

    @property
    def _wants_step(self) -> bool:
        return any(self._wanted[:2]) or self._wanted != self._last

    @property
    def _has_room(self) -> bool:
        return self.is_allowed and len(self._steps) < steps_ahead(self.tick_rate)

    @property
    def _least_gap(self) -> float:
        return LEAST_GAP_SECONDS * (2 if len(self._steps) > MAX_STEPS / 2 else 1)

    def _take_step(self, now: float) -> None:
        assert self._goal is not None
        self._step_at += 1 / self.tick_rate
        self._start, self._span = self._on_way(now), (now, self._step_at)
        self._goal = self._rule(self._goal, self._wanted[:2], self._speed)
        self._last, self._newest = self._wanted, self._newest + 1
        self._steps.append(self._wanted)
        self._send_at = self._sent_at + self._least_gap

    def _on_way(self, now: float) -> Point:
        assert self._goal is not None
        (x, y), (to_x, to_y), (began, ends) = self._start, self._goal, self._span
        share = 1.0 if now >= ends else max(now - began, 0.0) / (ends - began)
        return x + (to_x - x) * share, y + (to_y - y) * share
