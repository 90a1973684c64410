"""What a shard counts, for its driver to publish."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, cycle, repeat

from shard.histogram import Histogram

STEPS = ("game", "border", "ghosts", "views", "frames")

SLOW_SECONDS = 0.001
"""A run of a handler that takes longer is charged to its entity, for the balancer."""

TIMED_IN_FULL, STRIDE = 64, 7
_ONE_IN_A_STRIDE = [STRIDE * (n == STRIDE // 2) for n in range(STRIDE)]


@dataclass(slots=True)
class Timing:
    phase_began: float = 0.0
    profile_until: int = 0
    """Until it has run so many ticks, every handler is timed."""


@dataclass(slots=True)
class MethodTotal:
    calls: int = 0
    seconds: float = 0.0


@dataclass(slots=True)
class ShardStats:
    stopwatch: Callable[[], float] = float
    """Seconds, for timing only. The driver supplies it, since a shard has no clock."""

    # As of the last tick.
    entities: int = 0
    ghosts: int = 0
    players: int = 0
    """Players that have a connection."""
    mirrored_watchers: int = 0
    """Far-seeing watchers of other regions that this one sends ghosts for."""
    filling_views: int = 0
    """Players whose view has yet to fill in, since their snapshot did not fit into its tick."""
    instances: dict[str, int] = field(default_factory=dict)
    """By map: those that are open here."""
    set_aside: int = 0
    """Entities that it owns and does not run."""
    table_rows: int = 0
    """Of its services' tables, in memory."""
    loading_services: int = 0
    """Services that wait for the rows of their tables."""
    load: float = 0.0
    """The CPU time of a tick lately, as a share of its length. Its driver measures this."""
    clock_skew: float = 0.0
    """Seconds by which the store's answers have lately put the region's clock right."""
    overload: str | None = None
    """While its ticks take longer than they may: by how much, and why."""
    overload_causes: dict[str, float] = field(default_factory=dict)
    """Meanwhile: the handler or the step that takes the most time, with its share."""
    handler_share: float = 0.0
    """How much of its work has lately been handlers."""
    slow_entities: dict[int, float] = field(default_factory=dict)
    """Those whose handlers have lately been the slowest, each with its share of the work."""

    # Since the process started.
    ticks: int = 0
    skipped_ticks: int = 0
    over_budget_ticks: int = 0
    """Ticks that left game code waiting."""
    missed_deadlines: int = 0
    instances_opened: int = 0
    steering_steps: int = 0
    steering_stalls: int = 0
    rewinds: int = 0
    limited_rewinds: int = 0
    wall_edits: int = 0
    late_walls: int = 0
    handoffs_out: int = 0
    handoffs_in: int = 0
    enters: int = 0
    leaves: int = 0
    trap_passes: int = 0
    """Entities that went into a trap and out again between two ticks."""
    pile_ups: int = 0
    """Ticks on which pairs past the limit were withheld."""
    table_writes: int = 0
    """Rows of tables that were stored or deleted."""
    delayed_searches: int = 0
    """Searches for a path that had to wait, each counted once for every tick that it did."""
    dropped_messages: int = 0
    """Returned messages, replies and failed requests that no game code and no client took."""
    dropped_events: int = 0
    """Group events for a member that could not be shown them."""
    values_edited: int = 0
    values_sent_whole: int = 0
    published_lines: int = 0
    dropped_lines: int = 0
    """Lines of channels that were over the limit of a tick."""
    phase_seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """A phase is one of the STEPS, or else a part of the first."""
    handler_failures: Counter[str] = field(default_factory=Counter)
    """This and the next are by class."""
    interruptions: Counter[str] = field(default_factory=Counter)
    method_totals: dict[tuple[str, str], MethodTotal] = field(
        default_factory=lambda: defaultdict(MethodTotal)
    )
    """By class and method. It is exact only during a profile."""
    slow_seconds: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    """By entity: the time in slow runs of its handlers, since `OverloadMonitor` last looked."""
    slowest_run: tuple[float, str] = 0.0, ""
    """The seconds and the name of the slowest of those runs."""
    tick_duration: Histogram = field(default_factory=Histogram)
    commit_duration: Histogram = field(default_factory=Histogram)
    border_wait: Histogram = field(default_factory=Histogram)
    handoff_latency: Histogram = field(default_factory=Histogram)

    _timing: Timing = field(default_factory=Timing)

    @property
    def step_seconds(self) -> dict[str, float]:
        steps = dict.fromkeys(STEPS, 0.0)
        for phase, seconds in list(self.phase_seconds.items()):
            steps[phase if phase in steps else STEPS[0]] += seconds
        return steps

    @property
    def handler_calls(self) -> dict[str, float]:
        return self._by_class(lambda total: total.calls)

    @property
    def handler_seconds(self) -> dict[str, float]:
        return self._by_class(lambda total: total.seconds)

    def _by_class(self, part: Callable[[MethodTotal], float]) -> dict[str, float]:
        sums: dict[str, float] = defaultdict(int)
        for (cls, _), total in self.method_totals.copy().items():  # a scrape is on another thread
            sums[cls] += part(total)
        return sums

    @property
    def visible_pairs(self) -> int:
        return self.enters - self.leaves

    @property
    def handler_errors(self) -> int:
        return self.handler_failures.total()

    @property
    def phase_began(self) -> float:
        return self._timing.phase_began

    def begin_phase(self) -> None:
        self._timing.phase_began = self.stopwatch()

    def end_phase(self, phase: str) -> None:
        """This also begins the next."""
        timing, reading = self._timing, self.stopwatch()
        self.phase_seconds[phase] += reading - timing.phase_began
        timing.phase_began = reading

    def profile_for(self, ticks: int) -> None:
        self._timing.profile_until = max(self._timing.profile_until, self.ticks + ticks)

    def sampling_weights(self) -> Iterator[int]:
        """The weight of each of this tick's runs of game code. One of 0 is not timed."""
        if self.ticks < self._timing.profile_until:
            return repeat(1)
        return chain(repeat(1, TIMED_IN_FULL), cycle(_ONE_IN_A_STRIDE))

    def count_handler(
        self, cls: str, method: str, entity: int, weight: int, seconds: float
    ) -> None:
        if seconds > SLOW_SECONDS:
            self.slow_seconds[entity] += weight * seconds
            self.slowest_run = max(self.slowest_run, (seconds, f"{cls}.{method}"))
        total = self.method_totals[cls, method]
        total.calls += weight
        total.seconds += weight * seconds
