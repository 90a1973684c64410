"""The layout of a frame: the message that tells one client about one tick.

A frame is the msgpack array

    [FRAME, tick, applied, snapshot, left, states, moves, changes, events, results, view, destroyed]

and is applied in that order.

    applied   the number of the client's last input that has taken effect
    snapshot  true if `states` is the whole view, so that whatever it leaves out has left
    left      [id, ...]
    states    [[id, MOTION as bin, kind, {property: value}], ...]: an entity that enters, or the
              whole state again of one that is in view
    moves     bin of MOVE records: entities whose motion changed
    changes   [[id, {property: value}], ...]
    events    [[id, name, {field: value}], ...]
    results   [[input number, error code or nil, value or error text], ...], which may repeat
    view      [[shape, radius, leave radius, camera]] in a snapshot or after a change, else []
    destroyed [id, ...]: those of `left` that were destroyed while in view
    pending   [id, ...], at the end of a snapshot under a byte budget and otherwise left out: those
              in view whose states follow later, so that a client keeps what it has of them

The player is in its own frames like any entity in view, and gets its owner-only properties as a
further entry of `changes`. Between records an entity keeps its velocity: at a later tick it is at
`position + velocity * (tick - tick of the record) / tick_rate`.
"""

import struct

FRAME, SURVEY = 0, 12
"""The tags of the messages to clients that a region writes."""

STEPS_PER_UNIT = 1024
"""Positions are rounded to this grid. Velocities are exact, so the error does not grow."""

MOTION = struct.Struct("<IIiff")
"""x, y and altitude in steps, then the velocity in units a second."""

MOVE = struct.Struct("<QIIiff")
"""An entity's id, then its MOTION."""
