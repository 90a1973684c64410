"""What a gateway counts."""

from collections import Counter
from dataclasses import dataclass, field

from shard.histogram import Histogram


@dataclass(slots=True)
class Stats:
    """The first five are current. The rest are totals since the start."""

    connections: int = 0
    clients: int = 0
    """The connections that have been welcomed."""
    queued_logins: int = 0
    """Those that wait for their turn to log in."""
    subscriptions: int = 0
    """Pairs of a client and a channel that it is in."""
    inspectors: int = 0
    frames: int = 0
    bytes: int = 0
    """The size of the frames sent."""
    dropped: int = 0
    """Frames that were stale, had no predecessor or were for a client that is not reading."""
    inputs: int = 0
    refusals: int = 0
    """Connections ended for a bad message, a limit or a login that was not admitted."""
    resyncs: int = 0
    """Snapshots asked for after a client's first."""
    affinity_redirects: int = 0
    """Players asked to move to a gateway that serves their part of the map."""
    descriptions: int = 0
    """Those of the game that clients have been sent."""
    lines: int = 0
    """Lines of channels, counted for each client that was sent one."""
    skipped_lines: Counter[str] = field(default_factory=Counter)
    """By cause: `late` and `flood` for all listeners at once, or `full_frame` for one."""
    goodbyes: Counter[str] = field(default_factory=Counter)
    """By code."""
    http_refusals: Counter[str] = field(default_factory=Counter)
    """By status. A failed health check is not one."""
    unanswered_refusals: Counter[str] = field(default_factory=Counter)
    """Sockets closed with no answer, by code: `too_many`, `timeout` or `bad_tls`."""
    latency: Histogram = field(default_factory=Histogram)
    """Seconds from an input to the frame that shows it applied, sampled one at a time."""
