"""A trace in memory, and the errors of reading one."""

from bisect import bisect_right
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple


class TraceError(ValueError):
    """A trace cannot be read. The message is one line that says where, why and what to do."""


class TraceOptionError(TraceError):
    """The fault is in the columns or the frame rate that were given, whatever the file holds."""


class BadLine(Exception):
    """Its arguments are a line number and the problem. `read_trace` adds the file's name."""


class Sample(NamedTuple):
    time: float
    """In seconds from the trace's first sample."""
    x: float
    y: float


@dataclass(frozen=True, slots=True)
class Track:
    """The path of one id: at least one sample, in order of time."""

    id: str
    samples: tuple[Sample, ...]

    @property
    def start(self) -> float:
        return self.samples[0].time

    def sample_after(self, time: float) -> Sample | None:
        index = self._index_after(time)
        return self.samples[index] if index < len(self.samples) else None

    def position_at(self, time: float) -> tuple[float, float]:
        """Interpolate between samples. The track is at rest before its start and after its end."""
        index = self._index_after(time)
        before = self.samples[max(index - 1, 0)]
        after = self.samples[min(index, len(self.samples) - 1)]
        share = 0.0 if after is before else (time - before.time) / (after.time - before.time)
        return before.x + (after.x - before.x) * share, before.y + (after.y - before.y) * share

    def _index_after(self, time: float) -> int:
        return bisect_right(self.samples, time, key=attrgetter("time"))


@dataclass(frozen=True, slots=True)
class Trace:
    tracks: tuple[Track, ...]
    """At least one, in order of their start."""

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """x0, y0, x1, y1."""
        xs = [sample.x for track in self.tracks for sample in track.samples]
        ys = [sample.y for track in self.tracks for sample in track.samples]
        return min(xs), min(ys), max(xs), max(ys)

    def fitted(self, width: float, height: float, margin: float = 0.02) -> "Trace":
        """Centre the trace on a map and scale it evenly, leaving `margin` of each side free."""
        x0, y0, x1, y1 = self.bounds
        room = [side / span for side, span in ((width, x1 - x0), (height, y1 - y0)) if span > 0]
        scale = min(room, default=1.0) * (1 - 2 * margin)
        middle_x, middle_y = (x0 + x1) / 2, (y0 + y1) / 2

        def place(sample: Sample) -> Sample:
            x, y = (sample.x - middle_x) * scale, (sample.y - middle_y) * scale
            return Sample(sample.time, width / 2 + x, height / 2 + y)

        return Trace(tuple(Track(t.id, tuple(map(place, t.samples))) for t in self.tracks))
