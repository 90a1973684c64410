"""Steering, as clients, gateways and regions pack it. The protocol's page has the rule.

A *step* is one tick's worth of a player's steering. Each message of a client has all its steps that
no frame has shown as run, so any message may be lost, repeated or late.
"""

import math
import struct

import numpy as np

HALF_TURN = 32767
"""An angle of pi, on the wire."""

NO_FACING = -32768
"""In a step: face the way of the step."""

STEP = struct.Struct("<3h")
"""The x and y of a direction, whose length does not matter, and a facing."""

MAX_STEPS = 64
"""The most in one message, and the most that wait in a region."""

AHEAD_SECONDS = 1.5
"""How far a client may be ahead of its region, and how much of a delay the region makes up."""

MAX_STEP_NUMBER = 2**32 - 1

WALL_MARGIN = 1 / 256
"""In cells. A step ends this far short of a wall."""

STEPS_HEAD = np.dtype([(name, "<i8") for name in ("entity", "ticket", "first", "count")])
"""From a gateway to a region: whose the next `count` steps are, and the number of the first."""

PROGRESS = struct.Struct("<Iddd?")
"""To a client: its last step that has run, its x and y, its speed, and whether it may steer."""


def steps_ahead(tick_rate: float) -> int:
    return min(MAX_STEPS, math.ceil(AHEAD_SECONDS * tick_rate))
