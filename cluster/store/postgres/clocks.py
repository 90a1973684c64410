"""Lets writers on different machines go by one clock, at first that of the run's first writer.

Each writer measures by how much the server's clock leads its own. The lease holds the server's lead
over the shared clock, so a writer that starts can work out its offset from the shared clock. The
lease's holder then keeps its offset, and the others follow its clock slowly. So world time does not
jump when the server's clock is set, or when a writer is replaced on another machine.
"""

import math
import time

WINDOW_SECONDS = 2.0
"""A delayed call overstates the lead, so the least of the last one or two windows counts."""

NOISE_SECONDS = 0.02
"""A smaller offset at the start may be an error of measurement, and is left to `SLEW`."""

SLEW = 0.001
"""The most that an offset changes in a second, which is far more than clocks drift."""

STEP_SECONDS, STEP_AFTER_SECONDS = 0.1, 10.0
"""An error that is larger than the first for as long as the second is corrected at once."""


class SharedClock:
    def __init__(self, *, follows: bool) -> None:
        self.offset = 0.0
        """What to add to this process's time."""
        self._follows, self._has_started = follows, False
        self._origin = time.time() - time.monotonic()
        self._error: float | None = None
        self._observed_at = self._agreed_at = -math.inf
        self.forget_server()

    def own_time(self) -> float:
        """As the process's own clock reads: Unix time, and monotonic."""
        return self._origin + time.monotonic()

    def forget_server(self) -> None:
        """A new connection may be to another."""
        self._leads, self._window_ends = [math.inf, math.inf], -math.inf

    @property
    def servers_lead(self) -> float | None:
        """Over the shared clock, if this writer can tell."""
        lead = min(self._leads)
        return lead - self.offset if self._has_started and lead < math.inf else None

    def start(self) -> bool:
        """Take the offset from what was observed. Return False if the lease has no lead yet."""
        if self._error is not None and abs(self._error) > NOISE_SECONDS:
            self.offset = self._error
        self._has_started = True
        return self._error is not None

    def observe(self, sent_at: float, server_time: float, stored_lead: float | None) -> None:
        if sent_at > self._window_ends:
            self._leads, self._window_ends = [self._leads[1], math.inf], sent_at + WINDOW_SECONDS
        self._leads[1] = min(self._leads[1], server_time - sent_at)
        passed, self._observed_at = min(sent_at - self._observed_at, WINDOW_SECONDS), sent_at
        if stored_lead is None:
            return
        self._error = error = min(self._leads) - stored_lead - self.offset
        if abs(error) <= STEP_SECONDS or not self._has_started or passed == WINDOW_SECONDS:
            self._agreed_at = sent_at
        if self._follows and self._has_started:
            most = math.inf if sent_at - self._agreed_at > STEP_AFTER_SECONDS else SLEW * passed
            self.offset += max(-most, min(most, error))
