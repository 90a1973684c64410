"""An area that inspectors look at: one region draws its plan, and each reports its own traps."""

import math
from collections.abc import Collection

import numpy as np
from msgspec import Raw

from gateway.protocol import messages
from gateway.sessions.inspection.audience import Audience, Post
from shard.messages.survey import MAX_TRAPS, TRAP_BYTES, WANTED_SECONDS, Area, AreaReport


class WatchedArea(Audience):
    def __init__(self, area: Area, post: Post) -> None:
        super().__init__(post)
        self._item = *area.zone, area.layer, *area.bounds
        self._drawer: int | None = None
        """The region that is asked for the plan."""
        self._digest = b""
        self._reports: dict[int, tuple[float, AreaReport]] = {}
        """By region: its last, and when that came."""

    def digest_for(self, region: int) -> bytes | None:
        return self._digest if region == self._drawer else None

    def choose_drawer(self, regions: Collection[int]) -> None:
        """One that answers, and if possible has the layer's walls."""
        with_walls = [region for region, (_, report) in self._reports.items() if report.has_walls]
        if self._drawer not in (best := with_walls or self._reports or regions):
            self._drawer = min(best, default=None)

    def take(self, region: int, report: AreaReport, now: float) -> None:
        self._reports[region] = now, report
        if (plan := report.plan) and region == self._drawer:
            self._digest = plan.digest
            self.tell(messages.Plan(self._item, Raw(plan.walls), Raw(plan.rooms), plan.room_count))

    def advance(self, now: float) -> None:
        reports = self._reports.items()
        self._reports = {r: each for r, each in reports if now - each[0] < WANTED_SECONDS}
        if self._reports:
            latest = [report for _, (_, report) in sorted(self._reports.items())]
            count = sum(report.trap_count for report in latest)
            traps = np.frombuffer(b"".join(report.traps for report in latest), f"V{TRAP_BYTES}")
            sample = traps[:: math.ceil(len(traps) / MAX_TRAPS) or 1]
            self.tell(messages.Traps(self._item, sample.tobytes(), count))
