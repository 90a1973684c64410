"""Notices that a region's ticks take longer than they may, and names what takes the time."""

import logging
import math
from collections import Counter

from shard.stats import STEPS, ShardStats

log = logging.getLogger("worldshard.shard")

WINDOW_SECONDS = 2.0
"""Work is averaged over this much game time."""

RECOVERED_LOAD = 0.8
"""An overload begins when work has filled two windows, and ends when it fills less than this."""

REPEAT_SECONDS = 60.0

SLOW_ENTITIES = 256

SLOW_RUN_TICKS = 2
"""One run of a handler that takes as long as so many ticks is logged."""

_HANDLER_PHASES = "enter and leave hooks", "commands", "mail", "timers"
"""All of their time is put down to handlers, since little else happens in them."""
_IN_HANDLERS = "handlers"

_ENGINE_STEPS = {
    "game": "moving and storing entities",
    "border": "telling its neighbours about entities",
    "ghosts": "updating ghosts",
    "views": "working out who sees whom",
    "frames": "encoding frames",
}


class OverloadMonitor:
    def __init__(self, stats: ShardStats, tick_seconds: float) -> None:
        self._stats, self._tick_seconds = stats, tick_seconds
        self._began: float | None = None
        self._ticks = self._over_budget_ticks = 0
        self._seconds: Counter[str] = Counter()
        """The totals when the window began, by handler and by step."""
        self._logged_at, self._is_full = -math.inf, False

    def end_tick(self, now: float) -> None:
        """The first tick is left out, since it loads the region."""
        if self._began is not None and now - self._began < WINDOW_SECONDS:
            return
        totals = self._totals()
        if self._began is not None:
            self._judge(totals - self._seconds, self._stats.ticks - self._ticks, now)
            self._log_slowest_run(now)
        self._stats.slow_seconds.clear()
        self._stats.slowest_run, self._over_budget_ticks = (0.0, ""), self._stats.over_budget_ticks
        self._began, self._ticks, self._seconds = now, self._stats.ticks, totals

    def _log_slowest_run(self, now: float) -> None:
        seconds, method = self._stats.slowest_run
        is_due = now - self._logged_at >= REPEAT_SECONDS
        if seconds >= SLOW_RUN_TICKS * self._tick_seconds and is_due:
            self._logged_at, tick = now, 1000 * self._tick_seconds
            log.warning("%s took %.0f ms, and a tick has %.0f", method, 1000 * seconds, tick)

    def _totals(self) -> Counter[str]:
        totals: dict[str, float] = self._stats.step_seconds
        for (cls, method), total in self._stats.method_totals.items():
            totals[f"{cls}.{method}"] = total.seconds
        totals[_IN_HANDLERS] = sum(self._stats.phase_seconds.get(p, 0) for p in _HANDLER_PHASES)
        return Counter(totals)

    def _judge(self, spent: Counter[str], ticks: int, now: float) -> None:
        stats = self._stats
        steps = {step: float(spent.pop(step, 0)) for step in STEPS}
        in_phases, work = spent.pop(_IN_HANDLERS, 0), sum(steps.values())
        in_handlers = min(max(spent.total(), in_phases), steps["game"]) if spent else 0.0
        steps["game"] -= in_handlers
        stats.handler_share = in_handlers / work if work else 0.0
        slowest = Counter(stats.slow_seconds).most_common(SLOW_ENTITIES) if work else []
        stats.slow_entities = {entity: seconds / work for entity, seconds in slowest}
        load = work / ticks / self._tick_seconds
        over_budget = stats.over_budget_ticks - self._over_budget_ticks
        has_backlog = work > 0 and over_budget > RECOVERED_LOAD * ticks
        was_full, self._is_full = self._is_full, load >= 1 or has_backlog
        has_room = load < RECOVERED_LOAD and not has_backlog
        if has_room if stats.overload else not (was_full and self._is_full):
            if stats.overload:
                log.info("the region keeps up again")
            stats.overload, stats.overload_causes = None, {}
            return
        scale = in_handlers / spent.total() if spent else 0.0
        costs = steps | {method: scale * seconds for method, seconds in spent.items()}
        cause = max(steps, key=steps.__getitem__)
        if spent and in_handlers >= steps[cause]:
            [(cause, _)] = spent.most_common(1)
        for named in stats.overload_causes:  # an alert needs the same one for a minute
            if costs.get(named, 0.0) >= costs[cause] / 2:
                cause = named
        share = min(costs[cause] / work, 1.0)
        limit = f" and has {1000 * self._tick_seconds:.0f}"
        if has_backlog and load < 1:
            limit = " and leaves work waiting for world.tick_budget"
        stats.overload = (
            f"a tick takes {1000 * work / ticks:.0f} ms{limit}, "
            f"and {share:.0%} of that is {_ENGINE_STEPS.get(cause, cause)}"
        )
        is_new = not stats.overload_causes
        if now - self._logged_at >= REPEAT_SECONDS or is_new:
            self._logged_at = now
            log.warning("the region is overloaded: %s", stats.overload)
        stats.overload_causes = {cause: share}
