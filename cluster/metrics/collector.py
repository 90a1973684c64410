"""Turns the plain counts that machines keep into series when they are scraped.

A scrape takes no lock that a tick takes, and a series costs a tick only its counting.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from cluster.metrics.series import Series
from shard.histogram import Histogram


class StatsCollector(Collector):
    """Exposes attributes of the object that `stats` returns."""

    def __init__(
        self, stats: Callable[[], object], series: tuple[Series, ...], labels: Mapping[str, str]
    ) -> None:
        self._stats = stats
        self._series = series
        self._names, self._values = list(labels), list(labels.values())

    def collect(self) -> Iterator[Metric]:
        stats = self._stats()
        for series in self._series:
            name, value = f"worldshard_{series.name}", getattr(stats, series.stat)
            if isinstance(value, Histogram):
                yield self._histogram(name, series.help, value)
                continue
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            keys = (series.label,) if isinstance(series.label, str) else series.label or ()
            if isinstance(series.label, str):
                value = {(key,): part for key, part in _by_label(value, series.values).items()}
            family = kind(name, series.help, labels=[*self._names, *keys])
            for labels, part in value.items() if keys else [((), value)]:
                family.add_metric([*self._values, *map(str, labels)], part)
            yield family

    def _histogram(self, name: str, help_text: str, histogram: Histogram) -> Metric:
        family = HistogramMetricFamily(name, help_text, labels=self._names)
        edges = [*map(str, histogram.edges), "+Inf"]
        buckets = list(zip(edges, accumulate(histogram.counts.copy()), strict=True))
        family.add_metric(self._values, buckets, histogram.sum)
        return family


def _by_label(counts: Mapping[object, float], allowed: tuple[str, ...]) -> dict[str, float]:
    parts = dict.fromkeys([*map(str, allowed), "other"] if allowed else [], 0.0)
    for key, count in dict(counts).items():  # copied in one step, so no tick gets in between
        label = str(key) if not allowed or key in allowed else "other"
        parts[label] = parts.get(label, 0.0) + count
    return parts
