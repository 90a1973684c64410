"""The last frame of a session that its region has ended."""

from collections.abc import Iterable

from msgspec import Raw, msgpack

from shard.messages.play import CallInput, Input

NOT_RUN = "refused", "the session ended before this command ran"

_APPLIED, _RESULTS = 2, 9
"""Places in a frame, as `shard.frames.layout` fixes them."""


def with_unrun_calls_refused(last_frame: bytes, inputs: Iterable[Input]) -> bytes:
    """The frame's `applied` is final, so a call above it has not run and never will."""
    parts = msgpack.decode(last_frame, type=list[Raw])
    applied = msgpack.decode(parts[_APPLIED], type=int)
    refusals = [
        (i.number, *NOT_RUN) for i in inputs if isinstance(i, CallInput) and i.number > applied
    ]
    results = msgpack.decode(parts[_RESULTS], type=list[Raw])
    return msgpack.encode([*parts[:_RESULTS], [*results, *refusals], *parts[_RESULTS + 1 :]])
