"""Watches the regions' loads, and says when to move borders or change the number of regions."""

import logging
import math
from collections import deque
from collections.abc import Mapping
from statistics import fmean, median
from typing import NamedTuple

log = logging.getLogger(__name__)

WARM_UP_SECONDS = 1.5
"""After a change, a region's smoothed load still reflects the time before it."""

MEASURING_SECONDS = 3.0

READINGS = 16
"""A region's load is the median of this many readings, two a second, which ignores bursts."""

MAX_IMBALANCE = 1.07
"""Borders move when the busiest region's load is more than this many times the mean."""

NEGLIGIBLE_LOAD = 0.05
"""While the busiest region works less than this share of a tick, borders stay."""

FUTILE_ROUNDS = 3
MIN_GAIN = 0.02
"""A round of rebalancing that lowers the imbalance by less than this is futile."""

HIGH_LOAD, LOW_LOAD = 0.6, 0.3
"""Autoscaling adds regions above the high load, and removes one if the load then stays low."""


class Autoscale(NamedTuple):
    minimum: int
    maximum: int
    cooldown: float


class Balancer:
    def __init__(self, *, moves_borders: bool, autoscale: Autoscale | None) -> None:
        self.loads: dict[int, float] = {}
        self.crowded: int | None = None
        """A region that is overloaded, and that moving or splitting does not relieve."""
        self._readings: deque[Mapping[int, float]] = deque(maxlen=READINGS)
        self._moves_borders = moves_borders
        self._autoscale = autoscale
        self._changed_at = self._scaled_at = -math.inf
        self._best, self._futile_rounds = math.inf, 0
        self._load_before_split: tuple[int, float] | None = None

    @property
    def imbalance(self) -> float:
        mean = fmean(self.loads.values()) if self.loads else 0.0
        return max(self.loads.values()) / mean if mean else 1.0

    def note_change(self, now: float) -> None:
        self._changed_at, self.loads = now, {}
        self._readings.clear()

    def note_scaling(self, now: float) -> None:
        self._scaled_at, self._best, self._futile_rounds = now, math.inf, 0

    def observe(self, loads: Mapping[int, float], now: float) -> bool:
        """Return whether enough has been seen since the last change to act on."""
        if now - self._changed_at >= WARM_UP_SECONDS:
            self._readings.append(loads)
            self.loads = {
                region: median(reading[region] for reading in self._readings) for region in loads
            }
        return now - self._changed_at >= WARM_UP_SECONDS + MEASURING_SECONDS

    def wants_rebalance(self) -> bool:
        busiest, imbalance = max(self.loads.values()), self.imbalance
        if busiest < HIGH_LOAD:
            self.crowded = self._load_before_split = None
        if not self._moves_borders or busiest < NEGLIGIBLE_LOAD or imbalance <= MAX_IMBALANCE:
            self._best, self._futile_rounds = math.inf, 0
            return False
        if not self._is_steady():
            return False
        if self._futile_rounds >= FUTILE_ROUNDS:
            if abs(imbalance / self._best - 1) < 5 * MIN_GAIN:
                self._report_crowd()
                return False
            self._best = math.inf  # the crowd has moved
        self._futile_rounds = 0 if imbalance < self._best - MIN_GAIN else self._futile_rounds + 1
        self._best = (
            imbalance if self._futile_rounds == FUTILE_ROUNDS else min(self._best, imbalance)
        )
        return True

    def wanted_count(self, now: float) -> int:
        count, limits = len(self.loads), self._autoscale
        if limits is None:
            return count
        if not limits.minimum <= count <= limits.maximum:
            return min(max(count, limits.minimum), limits.maximum)
        if now - self._scaled_at < limits.cooldown:
            return count
        busiest = max(self.loads.values())
        if self._load_before_split is not None:
            count_then, load_then = self._load_before_split
            ideal_relief = 1 - count_then / count
            if abs(busiest / load_then - 1) < ideal_relief / 4:
                self._report_crowd()
                return count
        if busiest > HIGH_LOAD and self.crowded is None and count < limits.maximum:
            self._load_before_split = count, busiest
            needed = math.ceil(count * fmean(self.loads.values()) / HIGH_LOAD)
            return min(max(needed, count + 1), 2 * count, limits.maximum)
        if count > limits.minimum and busiest * count / (count - 1) < LOW_LOAD:
            return count - 1
        return count

    def _is_steady(self) -> bool:
        """Whether the same region stands out in three readings of four, as noise would not."""
        busiest, threshold = max(self.loads, key=self.loads.__getitem__), (1 + MAX_IMBALANCE) / 2
        over = [
            reading[busiest] > threshold * fmean(reading.values()) for reading in self._readings
        ]
        return fmean(over) >= 0.75

    def _report_crowd(self) -> None:
        region = max(self.loads, key=self.loads.__getitem__)
        if self.crowded is None and self.loads[region] >= HIGH_LOAD:
            self.crowded = region
            log.warning("region %d has a crowd that more borders do not relieve", region)
