"""Notes which game code is running, in a place that can be read if that code kills the process."""

from collections.abc import Iterable, MutableSequence
from enum import IntEnum
from typing import NamedTuple


class Cause(IntEnum):
    NONE = 0
    ENTITY = 1
    """Loading it, or one of its timers or hooks."""
    MAIL = 2
    INPUT = 3
    LOGIN = 4


class CodeRun(NamedTuple):
    """One run of game code, named by what set it off."""

    cause: int
    entity: int
    number: int = 0
    """The mail's number, the session's and the input's together, or a checksum of the login."""

    def __str__(self) -> str:
        return {
            Cause.MAIL: f"message {self.number} to entity {self.entity}",
            Cause.INPUT: f"input {self.number & 0xFFFFFFFF} of player {self.entity}",
            Cause.LOGIN: "a login",
        }.get(Cause(self.cause), f"entity {self.entity}")


SET_ASIDE = "it kept crashing its region, and has been set aside"


class CrashMarker:
    """Only the outermost cause counts: what a handler spawns is blamed on that handler."""

    def __init__(
        self, slots: MutableSequence[int] | None = None, set_aside: Iterable[CodeRun] = ()
    ) -> None:
        """`slots` has room for one `CodeRun`. Those that are `set_aside` are not run again."""
        self.slots = [0, 0, 0] if slots is None else slots
        self.set_aside = set(set_aside)
        self._depth = 0

    def enter(self, cause: int, entity: int, number: int = 0) -> bool:
        """Return whether it may be run. Call `leave` either way, unless the process is to die."""
        self._depth += 1
        if self._depth > 1:
            return True
        slots = self.slots
        slots[1], slots[2], slots[0] = entity, number, cause
        return not self.set_aside or (cause, entity, number) not in self.set_aside

    def leave(self) -> None:
        self._depth -= 1
        if not self._depth:
            self.slots[0] = Cause.NONE
