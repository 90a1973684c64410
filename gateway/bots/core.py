"""A client core that is cheap enough for thousands of bots in one process."""

from typing import Any

from msgspec import Raw, Struct

from gateway.client.core import ClientCore, Frame
from gateway.protocol import ProtocolError
from gateway.protocol.messages import FrameMessage
from shard.frames.layout import FRAME


class _EntityId(Struct, array_like=True, gc=False):
    id: int


class FrameSummary(Struct, tag=FRAME, array_like=True, gc=False):
    """The start of a frame, with as little decoded as can be."""

    tick: int
    applied: int
    snapshot: bool
    left: tuple[int, ...]
    states: tuple[_EntityId, ...]
    moves: bytes
    changes: Raw
    events: Raw
    results: tuple[Raw, ...]


class BotCore(ClientCore):
    """Keeps the player itself, and of the others only their ids. `entities` stays empty."""

    def __init__(self, **login: Any) -> None:
        super().__init__(**login)
        self._ids: set[int] = set()
        self._own_key = b""

    def apply_summary(self, frame: FrameSummary) -> tuple[int, int] | None:
        """Return how many entered and left, or None if the frame needs `receive`."""
        entered = [state.id for state in frame.states] if frame.states else ()
        if (
            frame.tick != self._clock.tick + 1
            or frame.applied != self.applied
            or frame.snapshot
            or frame.results
            or self._own_id in entered
            or self._own_key in frame.moves
        ):
            return None
        self._clock.tick = frame.tick
        if not (entered or frame.left):
            return 0, 0
        ids, before = self._ids, len(self._ids)
        ids.difference_update(frame.left)
        between = len(ids)
        ids.update(entered)
        return len(ids) - between, before - between

    def _begin(self, own_id: int, tick_rate: float, version: int) -> None:
        super()._begin(own_id, tick_rate, version)
        self._own_key = own_id.to_bytes(8, "little")

    def _update_view(self, message: FrameMessage) -> Frame:
        tick = self._clock.tick = message.tick
        frame = Frame(tick, [], [], message.snapshot, {}, [], [])
        if message.left or message.snapshot:
            gone = self._ids.intersection(message.left)
            if message.snapshot:
                gone |= self._ids.difference([s[0] for s in message.states], message.pending)
            self._ids -= gone
            frame.left += gone
        for entity, motion, kind, props in message.states:
            if entity == self._own_id:
                self._apply_state((entity, *self._motion.unpack(motion)), kind, props, frame)
            elif entity not in self._ids:
                self._ids.add(entity)
                frame.entered.append(entity)
        if self.me is None:
            raise ProtocolError(f"frame {tick} does not hold the player itself")
        at = message.moves.find(self._own_key)
        while at > 0 and at % self._move.size:
            at = message.moves.find(self._own_key, at + 1)
        if at >= 0:
            self.me._motion, self.me._since = self._move.unpack_from(message.moves, at), tick
        return frame
