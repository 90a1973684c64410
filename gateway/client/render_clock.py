"""Maps local time to the fractional tick to draw, from the times at which frames arrive.

It has no clock: `now` is the caller's, in seconds.
"""

import math
from collections import deque

ARRIVALS_KEPT = 40
MAX_JITTER_SECONDS = 0.25

MAX_LEAD_SECONDS = 0.5
"""How far the render tick may run past the newest frame."""

DRAWING_SECONDS = 0.5
"""A program that has not asked for the render tick for so long is not drawing."""


class RenderClock:
    def __init__(self, delay: float | None = None) -> None:
        """`delay` is how far it trails the frames. Without one, it goes by their jitter."""
        self._delay = delay
        self._rate, self._newest = 1.0, -1
        self._lags: deque[float] = deque(maxlen=ARRIVALS_KEPT)
        """For each recent frame, its time of arrival less its tick's time on the world's clock."""
        self._tick = self._read_at = -math.inf

    def reset(self, tick_rate: float) -> None:
        """Forget the delays of the previous connection."""
        self._rate = tick_rate
        self._lags.clear()

    def frame_arrived(self, tick: int, now: float) -> None:
        if tick <= self._newest:
            self._tick = self._read_at = -math.inf
        self._newest = tick
        self._lags.append(now - tick / self._rate)

    def read(self, now: float) -> float:
        """It runs a little fast or slow to catch up, and jumps only if it is far behind."""
        if not self._lags:
            return self.shown(now)
        lags, rate = sorted(self._lags), self._rate
        jitter = min(lags[int(0.9 * len(lags))] - lags[0], MAX_JITTER_SECONDS)
        trail = 1.5 + jitter * rate if self._delay is None else self._delay * rate
        tick = target = (now - lags[0]) * rate - trail
        elapsed = max(now - self._read_at, 0.0) * rate
        if elapsed <= rate and (behind := target - self._tick - elapsed) <= rate:
            tick = self._tick + elapsed * (1 + min(max(2 * behind / rate, -0.5), 0.5))
        self._read_at = max(now, self._read_at)
        self._tick = max(self._tick, min(tick, self._newest + MAX_LEAD_SECONDS * rate))
        return self._tick

    @property
    def last_read(self) -> float:
        """What `read` last gave, or minus infinity."""
        return self._tick

    def shown(self, now: float) -> float:
        """The tick that the program is looking at: the last that it drew, or else the newest."""
        return self._tick if now - self._read_at <= DRAWING_SECONDS else self._newest
