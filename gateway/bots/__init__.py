"""Real clients in large numbers, which walk at random or replay recorded movement."""

from gateway.bots.report import BotReport
from gateway.bots.swarm import run_bots
from gateway.bots.trace.reader import read_trace
from gateway.bots.trace.tracks import Trace, TraceError, TraceOptionError

__all__ = ["BotReport", "Trace", "TraceError", "TraceOptionError", "read_trace", "run_bots"]
