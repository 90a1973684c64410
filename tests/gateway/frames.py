"""Frames written from the layout with the plain msgpack library, as a region would send them."""

import msgpack
import numpy as np

from shard.frames.layout import FRAME, MOTION, MOVE, STEPS_PER_UNIT
from shard.messages.players import FRAME_HEAD, Frames


def steps(x, y):
    return round(x * STEPS_PER_UNIT), round(y * STEPS_PER_UNIT), 0


def state(entity, x=0.0, y=0.0, vx=0.0, vy=0.0, kind="Hero", **props):
    return [entity, MOTION.pack(*steps(x, y), vx, vy, 0), kind, props]


def move(entity, x, y, vx=0.0, vy=0.0):
    return MOVE.pack(entity, *steps(x, y), vx, vy, 0)


def frame(tick, *, applied=0, snapshot=False, moves=b"", **lists):
    names = "left", "states", "changes", "events", "results", "view", "destroyed"
    left, states, *rest = (lists.pop(name, []) for name in names)
    assert not lists
    return msgpack.packb([FRAME, tick, applied, snapshot, left, states, moves, *rest])


def batch(tick, rows, dismissals=()):
    """Each row is (entity, ticket, previous, applied, region, frame)."""
    ends = np.cumsum([len(row[5]) for row in rows])
    heads = np.array([(*row[:5], end) for row, end in zip(rows, ends, strict=True)], FRAME_HEAD)
    return Frames(tick, heads.tobytes(), b"".join(row[5] for row in rows), list(dismissals))
