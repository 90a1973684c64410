"""What a run of bots saw."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

MAX_REASONS = 20


def percentile(counts: Counter[int], percent: float) -> int | None:
    rank = counts.total() * percent / 100
    for value, count in sorted(counts.items()):
        if (rank := rank - count) <= 0:
            return value
    return None


@dataclass(slots=True)
class BotReport:
    """Totals over all bots. It is kept current during the run."""

    bots: int = 0
    """How many the run is to start."""
    connected: int = 0
    """How many got their first frame."""
    online: int = 0
    """How many are playing now."""
    errors: int = 0
    error_reasons: Counter[str] = field(default_factory=Counter)
    started: float = field(default_factory=time.monotonic)
    seconds: float = 0.0
    client_seconds: float = 0.0
    """The time that the bots have spent playing, each counted from its first frame."""
    frames: int = 0
    bytes: int = 0
    """The size of the messages after each bot's first frame, without WebSocket's own headers."""
    missing_ticks: int = 0
    """Tick numbers that a bot got no frame for."""
    snapshots: int = 0
    """Snapshots after each bot's first."""
    resumes: int = 0
    enters: int = 0
    leaves: int = 0
    teleports: int = 0
    latencies: Counter[int] = field(default_factory=Counter)
    """How many moves took each number of milliseconds to show in a frame."""

    @property
    def frames_per_second(self) -> float:
        """The mean per client, weighted by how long each played."""
        return self.frames / self.client_seconds if self.client_seconds else 0.0

    @property
    def bytes_per_second(self) -> float:
        return self.bytes / self.client_seconds if self.client_seconds else 0.0

    def update_time(self) -> None:
        """Bring both counts of seconds up to now. Call it before `online` changes."""
        before, self.seconds = self.seconds, time.monotonic() - self.started
        self.client_seconds += self.online * (self.seconds - before)

    def add_error(self, reason: str, count: int = 1) -> None:
        if reason not in self.error_reasons and len(self.error_reasons) >= MAX_REASONS:
            reason = "other"
        self.errors += count
        self.error_reasons[reason] += count

    def as_dict(self) -> dict[str, Any]:
        return {
            "bots": self.bots,
            "connected": self.connected,
            "errors": self.errors,
            "error_reasons": dict(self.error_reasons.most_common()),
            "seconds": round(self.seconds, 2),
            "frames_per_second": round(self.frames_per_second, 2),
            "bytes_per_second": round(self.bytes_per_second, 1),
            "latency_p50_ms": percentile(self.latencies, 50),
            "latency_p99_ms": percentile(self.latencies, 99),
            "frames": self.frames,
            "missing_ticks": self.missing_ticks,
            "snapshots": self.snapshots,
            "resumes": self.resumes,
            "enters": self.enters,
            "leaves": self.leaves,
            "teleports": self.teleports,
        }
