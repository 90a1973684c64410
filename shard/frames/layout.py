"""The constants of a frame: the message that tells one client about one tick.

A frame is the msgpack array below. "Frames" in docs/reference/protocol.md defines each item.

    [FRAME, tick, applied, snapshot, left, states, moves, changes, events, results, view, destroyed]
"""

import struct

FRAME, SURVEY = 0, 12
"""The tags of the messages to clients that a region writes."""

EDITS_SINCE = 2
"""The first version of the protocol in which a property may be sent as edits."""

SET, DELETE, SPLICE = range(3)
"""The tags of edits."""

STEPS_PER_UNIT = 1024
"""Positions are rounded to this grid. Velocities are exact, so the error does not grow."""

MOTION = struct.Struct("<IIiffh")
"""x, y and altitude in steps, the velocity in units a second, and the facing."""

MOVE = struct.Struct("<QIIiffh")
"""An entity's id, then its MOTION."""

MOTION_1, MOVE_1 = struct.Struct(MOTION.format[:-1]), struct.Struct(MOVE.format[:-1])
"""Version 1 of the protocol has no facing."""
