"""Real clients in numbers: walking at random, or replaying recorded movement."""

from gateway.bots.report import BotReport
from gateway.bots.swarm import run_bots
from gateway.bots.trace import Sample, Trace, TraceError, TraceOptionError, Track
from gateway.bots.trace_file import read_trace

__all__ = [
    "BotReport",
    "Sample",
    "Trace",
    "TraceError",
    "TraceOptionError",
    "Track",
    "read_trace",
    "run_bots",
]
