"""Game time, and a region's estimate of world time: its own clock, slewed to the store's."""

import math

MAX_SLEW = 0.005
"""The most that one answer from the store sets the clock back, in seconds, unless it has leapt."""

MAX_LEAP = 0.25
"""How many seconds of ticks are skipped on the local clock's word alone. A tick that is committed
cannot be taken back, so a longer gap waits for the store to confirm it."""


class GameTime:
    """The current tick, with the time in seconds of that tick and of the ticks on either side."""

    __slots__ = ("_tick_rate", "after", "before", "now", "tick")

    def __init__(self, tick_rate: float, tick: int) -> None:
        self._tick_rate = tick_rate
        self.set_tick(tick)

    def set_tick(self, tick: int) -> None:
        self.tick = tick
        self.before, self.now, self.after = self.of(tick - 1), self.of(tick), self.of(tick + 1)

    def of(self, tick: int) -> float:
        return tick / self._tick_rate


class WorldClock:
    def __init__(self, tick_rate: float) -> None:
        self._tick_rate = tick_rate
        self._offset = -math.inf
        self._confirmed = self._last_asked = math.inf
        self._leapt = 0.0
        """The time skipped between ticks that may have been a jump of the local clock."""

    def observe(self, world_time: float, asked: float, answered: float) -> None:
        """Learn that the store read `world_time` between two readings of the local clock."""
        least, most = world_time - answered, world_time - asked
        self._offset = max(self._offset, least)
        self._leapt += max(asked + self._offset - self._last_asked - 1 / self._tick_rate, 0.0)
        setback = min(max(self._offset - most, 0.0), MAX_SLEW + self._leapt)
        self._offset -= setback
        self._confirmed, self._last_asked = world_time, asked + self._offset
        self._leapt = min(max(self._leapt - setback, 0.0), self._offset - least)

    def error(self, world_time: float, asked: float, answered: float) -> float:
        """The least error of this clock that such a reading of the store's shows, in seconds."""
        return max(world_time - answered - self._offset, self._offset - world_time + asked, 0.0)

    def tick_at(self, now: float) -> int:
        limit = self._confirmed + 1 / self._tick_rate + MAX_LEAP
        return math.floor(min(now + self._offset, limit) * self._tick_rate)

    def start_of(self, tick: int) -> float:
        """The local time at which `tick` is due."""
        return tick / self._tick_rate - self._offset
