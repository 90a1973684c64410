"""Runs a seed and checks it."""

import hashlib
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from tests.storm.checker import violations
from tests.storm.storm import Storm
from tests.storm.trace import Trace


class Outcome(NamedTuple):
    timeline: list[str]
    counts: Counter[str]
    """How often each kind of fault really happened."""
    trace: Trace
    violations: dict[str, list[str]]

    @property
    def fingerprint(self):
        """A hash of the timeline and of every byte that a client got."""
        digest = hashlib.sha256("\n".join(self.timeline).encode())
        for session in self.trace.sessions:
            digest.update(session.received)
        return digest.hexdigest()[:16]


def run_seed(seed, store=None, kind=Storm):
    """Run on a new SQLite file, unless `store` names another empty store."""
    with tempfile.TemporaryDirectory(prefix="storm-") as folder:
        storm = kind(seed, store or Path(folder, "world.db")).run()
    timeline = [str(line) for line in storm.timeline]
    return Outcome(timeline, storm.counts, storm.trace, violations(storm.trace))
