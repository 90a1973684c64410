"""What a shard counts, for its driver to publish."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, cycle, repeat

from shard.histogram import Histogram

STEPS = ("game", "border", "ghosts", "views", "frames")

TIMED_IN_FULL, STRIDE = 64, 7


def sampling_weights() -> Iterator[int]:
    """The weight in the statistics of each run of game code in a tick. One of 0 is not timed."""
    one_in_a_stride = (STRIDE * (n == STRIDE // 2) for n in range(STRIDE))
    return chain(repeat(1, TIMED_IN_FULL), cycle(one_in_a_stride))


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
    set_aside: int = 0
    """Entities that it owns and does not run."""
    load: float = 0.0
    """The CPU time of a tick lately, as a share of its length. Its driver measures this."""
    clock_skew: float = 0.0
    """Seconds by which the store's answers have lately put the region's clock right."""

    # Since the process started.
    ticks: int = 0
    skipped_ticks: int = 0
    missed_deadlines: int = 0
    handoffs_out: int = 0
    handoffs_in: int = 0
    enters: int = 0
    leaves: int = 0
    pile_ups: int = 0
    """Ticks on which pairs past the limit were withheld."""
    delayed_searches: int = 0
    """Searches for a path that had to wait, each counted once for every tick that it did."""
    dropped_messages: int = 0
    """Returned messages, replies and failed requests that no game code and no client took."""
    dropped_events: int = 0
    """Group events for a member that could not be shown them."""
    step_seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(STEPS, 0.0))
    handler_seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """This and the next two are by class."""
    handler_calls: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    handler_failures: Counter[str] = field(default_factory=Counter)
    tick_duration: Histogram = field(default_factory=Histogram)
    commit_duration: Histogram = field(default_factory=Histogram)
    border_wait: Histogram = field(default_factory=Histogram)
    handoff_latency: Histogram = field(default_factory=Histogram)

    @property
    def visible_pairs(self) -> int:
        return self.enters - self.leaves

    @property
    def handler_errors(self) -> int:
        return self.handler_failures.total()

    def lap(self, step: str, since: float) -> float:
        """Charge the time since a reading of the stopwatch to a step, and return a new reading."""
        reading = self.stopwatch()
        self.step_seconds[step] += reading - since
        return reading
