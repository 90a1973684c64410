"""The frames that an iterator has not taken yet."""

from collections import deque
from dataclasses import replace

from gateway.client.view import Event, Frame

MAX_FRAMES = 256
MAX_FOLDED_EVENTS = 1024


class _Fold:
    """Consecutive frames as one. Its size is bounded by the views before and after them."""

    def __init__(self) -> None:
        self._merged = Frame(0, [], [], False, {}, [], [], skipped=-1)
        self._entered: dict[int, None] = {}
        self._events: deque[Event] = deque(maxlen=MAX_FOLDED_EVENTS)

    def add(self, frame: Frame) -> None:
        merged = self._merged
        merged.tick = frame.tick
        merged.skipped += 1
        merged.snapshot |= frame.snapshot
        merged.destroyed += (entity for entity in frame.destroyed if entity not in self._entered)
        for entity in frame.left:
            merged.changed.pop(entity, None)
            if entity in self._entered:
                del self._entered[entity]
            else:
                merged.left.append(entity)
        self._entered.update(dict.fromkeys(frame.entered))
        for entity, props in frame.changed.items():
            merged.changed.setdefault(entity, {}).update(props)
        self._events.extend(frame.events)

    def frame(self) -> Frame:
        return replace(self._merged, entered=list(self._entered), events=list(self._events))


class Backlog:
    """The newest frames are kept as they came, and all before them are folded into one."""

    def __init__(self, limit: int = MAX_FRAMES) -> None:
        self._limit = limit
        self._frames: deque[Frame] = deque()
        self._fold: _Fold | None = None

    def put(self, frame: Frame) -> None:
        self._frames.append(frame)
        if len(self._frames) > self._limit:
            self._fold = self._fold or _Fold()
            self._fold.add(self._frames.popleft())

    def take(self) -> Frame | None:
        if self._fold is not None:
            fold, self._fold = self._fold, None
            return fold.frame()
        return self._frames.popleft() if self._frames else None
